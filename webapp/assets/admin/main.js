// The Admin tab: unlocking, choosing a study, and the calls that its parts share.
import { call } from "../shared/calls.js";
import { button, fill, h, oneFieldForm } from "../shared/dom.js";
import { memory } from "../shared/memory.js";
import { newStudyForm } from "./create.js";
import { roundsPage } from "./rounds.js";
import { studyPage } from "./study.js";

const STORAGE_POLL_MS = 15_000;

export function mount(root) {
  const [body, notice] = [h("div.stack"), h("p.notice", { role: "status" })];
  const storage = h("p", { role: "note" });
  const [kept, chosen] = [memory("admin"), memory("admin-study", "sessionStorage")];
  let secret = kept.get();
  fill(root, body, notice);

  const admin = {
    ask: (action, fields, options) => call(`admin/${action}`, secret, fields, options),
    say(text, kind = "problem") {
      [notice.textContent, notice.className] = [text, `notice ${kind}`];
    },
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
        running = root.ariaBusy = false;
      };
    },
    // A study's name, "" for the form that makes one, or null for the newest.
    async open(name) {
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
    const options = studies.map((study) => h("option", { value: study, selected: study === name }, study));
    const onchange = admin.act((event) => admin.open(event.target.value));
    const backUp = async () => {
      admin.say(`Backed up to ${await admin.ask("backup")}`, "plain");
      await showStorage();
    };
    return h(
      "header.bar",
      studies.length > 0 &&
        h(
          "select",
          { ariaLabel: "Study", onchange },
          !name && h("option", { value: "" }, "Choose a study"),
          options,
        ),
      name !== "" &&
        button(
          "",
          "New study",
          admin.act(() => admin.open("")),
        ),
      name !== null && button("", "Rounds", admin.act(admin.openRounds)),
      h("span.who"),
      button(
        ".quiet",
        "Refresh",
        admin.act(() => (name === null ? admin.openRounds() : admin.open(name))),
      ),
      button(".quiet", "Back up", admin.act(backUp)),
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
