// How the Admin tab acts: each button and form runs once at a time, shows its failure, and then
// brings the page up to date.
import { call } from "../shared/calls.js";
import { button, fill, formOf, h } from "../shared/dom.js";
import { refreshAll } from "./live.js";

const QUICK_SECONDS = 30;
const SLOW_SECONDS = 600;

// `onDenied` is called once the server refuses the secret.
export function controls(root, { secret, say, onDenied }) {
  let [working, changes, polling] = [0, 0, false];

  async function request(action, fields = {}, options = {}) {
    try {
      return await call(`admin/${action}`, secret(), fields, options);
    } catch (error) {
      if (error.denied) onDenied(error);
      throw error;
    }
  }

  const read = (action, fields) => request(action, fields, { seconds: QUICK_SECONDS });
  // For a call that may change something, after which every region loads again.
  const ask = (action, fields, options) => request(action, fields, options).finally(() => changes++);

  // Without a version, each region tries for itself, and says what is wrong.
  async function refresh(inBackground = false) {
    if (!secret() || (inBackground && polling)) return;
    polling = true;
    const version = await read("version").catch(Date.now);
    polling = false;
    await refreshAll(root, `${version} ${changes}`, inBackground);
  }

  // `work` may return news for `tell`.
  function act(work, tell = say) {
    let running = false;
    return async (...given) => {
      if (running || given[0]?.detail > 1) return;
      running = true;
      root.ariaBusy = String(++working > 0);
      say("");
      tell("");
      try {
        const news = await work(...given);
        tell(typeof news === "string" ? news : "", "plain");
      } catch (error) {
        tell(error.message, "problem");
      }
      running = false;
      await refresh();
      root.ariaBusy = String(--working > 0);
    };
  }

  async function save(action, fields, fileName) {
    say(`Preparing ${fileName}…`, "plain");
    const href = URL.createObjectURL(await request(action, fields, { read: "blob" }));
    h("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  // Resolves with the value of the button that closed it, or "". `actions` are [value, label, selector].
  function dialog(size, title, content, actions) {
    const close = ([value, label, style = ""]) => button(style, label, () => box.close(value));
    const box = h(
      "dialog",
      { ariaLabel: title, className: size },
      h("header", h("h2", title)),
      h("div.stack", content),
      h("footer.row", actions.map(close)),
    );
    root.append(box);
    box.showModal();
    return new Promise((resolve) => (box.onclose = () => (box.remove(), resolve(box.returnValue))));
  }

  return {
    ask,
    act,
    dialog,
    refresh,
    read,
    readSlow: (action, fields) => request(action, fields, { seconds: SLOW_SECONDS }),
    button: (selector, label, work) => button(selector, label, act(work)),

    // Cancel comes first, so that it has the focus and a stray Enter does no harm.
    async confirm(question, consequences, yes) {
      const lines = [consequences].flat().map((line) => line && h("p", line));
      return Boolean(await dialog("", question, lines, [["", "Cancel"], ["yes", yes, ".primary"]]));
    },

    // Its outcome stays under it.
    form(selector, submit, work, ...content) {
      const outcome = h("div.stack", { role: "status" });
      const tell = (text, kind) => fill(outcome, text && h(`p.outcome.${kind}`, text));
      const send = act(() => (tell("Working…", "plain"), work()), tell);
      return formOf(".stack", send, content, h("div.row", h(`button${selector}`, { type: "submit" }, submit)), outcome);
    },

    save,
    download: (selector, label, action, fields, fileName) => button(selector, label, act(() => save(action, fields, fileName))),
  };
}
