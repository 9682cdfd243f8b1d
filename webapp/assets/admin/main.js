// The Admin tab: its lock, and the way from one view to another.
import { bodyWithNotice, button, fill, findAll, h, oneFieldForm } from "../shared/dom.js";
import { memory } from "../shared/memory.js";
import { backupsView } from "./backups.js";
import { controls } from "./controls.js";
import { newStudyView } from "./create.js";
import { forgetLinks } from "./links.js";
import { live } from "./live.js";
import { roundsView } from "./rounds.js";
import { studiesView } from "./studies.js";
import { studyView } from "./study.js";

const POLL_MS = 3000;
const VIEWS = {
  studies: ["Studies", studiesView],
  create: ["New study", newStudyView],
  rounds: ["Rounds", roundsView],
  backups: ["Backup and import", backupsView],
};

export function mount(root) {
  const { body, say } = bodyWithNotice(root);
  const [kept, place] = [memory("admin"), memory("admin-place", "sessionStorage")];
  // Only Unlock stores the secret, so no other tab can undo Lock.
  let secret = kept.get();
  const views = new Map(); // Each is built once, so that what was typed in it is still there.
  const stage = h("div.stack");

  const admin = {
    ...controls(root, { secret: () => secret ?? "", say, onDenied: (error) => secret && (lock(), say(error.message)) }),
    // `view` is one of VIEWS or "study". `wish` goes to the view's `show`.
    go(view, wish = {}) {
      if (!secret) return;
      const key = view === "study" ? `study ${wish.name}` : view;
      if (!views.has(key)) views.set(key, view === "study" ? studyView(admin, wish.name) : VIEWS[view][1](admin));
      const { element, show } = views.get(key);
      if (stage.firstChild !== element) fill(stage, element);
      show?.(wish);
      place.set([view, view === "study" ? { name: wish.name, part: wish.part } : {}]);
      for (const own of links) own.link.ariaCurrent = own.view === (view === "study" ? "studies" : view) ? "page" : null;
      if (root.getBoundingClientRect().top < 0) root.scrollIntoView();
    },
    // For a view whose study is gone, or whose form has done its job.
    discard: (view, name) => views.delete(name ? `${view} ${name}` : view),
  };

  const links = Object.entries(VIEWS).map(([view, [label]]) => ({ view, link: admin.button(".quiet", label, () => admin.go(view)) }));
  const storage = live(
    () => admin.read("storage"),
    (found) => found && h(found.safe ? "p.hint" : "p.warning", { role: "note" }, found.text),
    () => Math.floor(Date.now() / 15_000),
  );
  storage.classList.add("silent");

  const enter = admin.act(async () => {
    const bar = h("nav.bar.views", { ariaLabel: "Admin" }, links.map(({ link }) => link), h("span.who"), button(".quiet", "Lock", lock));
    const isEmpty = !place.get() && (await admin.read("home").catch(() => null))?.studies.length === 0;
    if (!secret) return;
    fill(body, bar, storage, stage);
    admin.go(...(place.get() ?? [isEmpty ? "create" : "studies"]));
  });

  function showLock() {
    secret = null;
    views.clear();
    forgetLinks();
    fill(stage);
    findAll(root, "dialog").forEach((dialog) => dialog.close());
    const unlock = admin.act(async (typed) => {
      await controls(root, { secret: () => typed, say, onDenied() {} }).read("home");
      kept.set((secret = typed));
      await enter();
    });
    const where = [
      "It is shown in the terminal that runs the server, and kept in the file ",
      h("code", "admin-secret"),
      " in the home folder, unless ",
      h("code", "GRAFTLAB_ADMIN_SECRET"),
      " sets it.",
    ];
    const form = oneFieldForm("Admin secret", { type: "password", autocomplete: "off" }, "Unlock", unlock);
    fill(body, h("section.card.narrow.stack", h("h2", "This tab needs the server's secret"), h("p", where), form));
  }

  function lock() {
    kept.clear();
    showLock();
  }

  const poll = () => !document.hidden && root.offsetParent && admin.refresh(true);
  setInterval(poll, POLL_MS);
  document.addEventListener("visibilitychange", poll);
  root.addEventListener("toggle", poll, true);
  kept.watch(() => kept.get() || showLock());
  root.querySelector(".notice").onclick = () => say("");
  if (secret) enter();
  else showLock();
}
