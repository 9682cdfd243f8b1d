// The Admin tab: unlocking, choosing a study, and the calls that its parts share.
import { call } from "../shared/calls.js";
import { bodyWithNotice, button, fill, h, oneFieldForm } from "../shared/dom.js";
import { memory } from "../shared/memory.js";
import { newStudyForm } from "./create.js";
import { roundsPage } from "./rounds.js";
import { studyPage } from "./study.js";

const STORAGE_POLL_MS = 15_000;

export function mount(root) {
  const { body, say } = bodyWithNotice(root);
  const storage = h("p", { role: "note" });
  const [kept, chosen] = [memory("admin"), memory("admin-study", "sessionStorage")];
  let secret = kept.get();

  const admin = {
    ask: (action, fields, options) => call(`admin/${action}`, secret, fields, options),
    say,
    // Wraps a handler: it cannot run twice at once, and its failure is shown.
    act(work) {
      let running = false;
      return async (...given) => {
        if (running || given[0]?.detail > 1) return;
        running = root.ariaBusy = true;
        admin.say("");
        try {
          await work(...given);
        } catch (error) {
          if (error.denied) lock();
          admin.say(error.message);
        }
        running = root.ariaBusy = body.inert = false;
      };
    },
    button: (selector, label, work) => button(selector, label, admin.act(work)),
    // A study's name, "" for the form that makes one, or null for the newest.
    async open(name) {
      body.inert = true; // A change made on the old page would be missing from the new one.
      const home = await admin.ask("home");
      kept.set(secret);
      await showStorage();
      if (name !== "" && !home.studies.includes(name)) name = home.studies.at(-1) ?? "";
      chosen.set(name);
      fill(
        body,
        toolbar(home.studies, name),
        storage,
        name ? await studyPage(admin, name) : newStudyForm(admin, home),
      );
    },
    async openRounds() {
      const [home, rounds] = await Promise.all([admin.ask("home"), admin.ask("rounds")]);
      fill(body, toolbar(home.studies, null), storage, roundsPage(admin, home, rounds));
    },
  };

  async function showStorage() {
    const { safe, text } = (await admin.ask("storage")) ?? { safe: true, text: "" };
    [storage.className, storage.textContent] = [safe ? "hint" : "warning", text];
  }
  setInterval(() => storage.offsetParent && showStorage().catch(() => {}), STORAGE_POLL_MS);

  // `name` is "" on the form for a new study, and null on the Rounds view.
  function toolbar(studies, name) {
    const options = studies.map((study) => new Option(study, study, false, study === name));
    const onchange = admin.act((event) => admin.open(event.target.value));
    const backUp = async () => {
      admin.say(`Backed up to ${await admin.ask("backup")}`, "plain");
      await showStorage();
    };
    return h(
      "header.bar",
      studies.length > 0 && h("select", { ariaLabel: "Study", onchange }, !name && new Option("Choose a study", ""), options),
      name !== "" && admin.button("", "New study", () => admin.open("")),
      name !== null && admin.button("", "Rounds", admin.openRounds),
      h("span.who"),
      admin.button(".quiet", "Refresh", () => (name === null ? admin.openRounds() : admin.open(name))),
      admin.button(".quiet", "Back up", backUp),
      button(".quiet", "Lock", lock),
    );
  }

  function lock() {
    kept.clear();
    const unlock = admin.act((typed) => ((secret = typed), admin.open(chosen.get())));
    const where = [
      "It is shown in the terminal that runs the server, and kept in the file ",
      h("code", "admin-secret"),
      " in the home folder, unless ",
      h("code", "GRAFTLAB_ADMIN_SECRET"),
      " sets it.",
    ];
    const form = oneFieldForm("Admin secret", { type: "password", autocomplete: "off" }, "Unlock", unlock);
    fill(
      body,
      h("section.card.narrow.stack", h("h2", "This tab needs the server's secret"), h("p", where), form),
    );
  }

  if (secret) admin.act(() => admin.open(chosen.get()))();
  else lock();
}
