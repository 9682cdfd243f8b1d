// Everything that a visitor has entered, as one value, and as the fragment of an address.
// In the fragment, a reload keeps it and no log sees it.
import { NEW_GAP } from "./parts.js";

const SIDES = ["left", "right"];

// A span's `start` and `stop` count UTF-16 units. A side of null is the server's default for it.
export const blankForm = () => ({
  mode: "write",
  write: { prompt: "", canvas: `{${2 * NEW_GAP}}` },
  rewrite: { prompt: "", text: "", start: 0, stop: 0, kind: "", anchor: "" },
  settings: {},
  sides: [null, null],
});

export function fromExample(mode, { prompt, canvas, text, span, kind, anchor }) {
  if (mode === "write") return { prompt, canvas };
  return { prompt, text, start: text.indexOf(span), stop: text.indexOf(span) + span.length, kind, anchor };
}

export function toFragment(form, more = {}) {
  const sides = SIDES.map((side, index) => [side, form.sides[index]]).filter(([, name]) => name);
  const fields = { ...form[form.mode], settings: JSON.stringify(form.settings), ...more };
  return `#${new URLSearchParams([...Object.entries(fields), ...sides])}`;
}

// Null where the fragment holds no form. `changes` are the fields of a form that it sets.
export function fromFragment(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const mode = fields.has("canvas") ? "write" : fields.has("text") && "rewrite";
  if (!mode) return null;
  const read = ([name, blank]) => [name, blank === 0 ? Math.max(0, parseInt(fields.get(name)) || 0) : (fields.get(name) ?? "")];
  let [settings, problem] = [{}, null];
  try {
    settings = { ...JSON.parse(fields.get("settings") ?? "{}") };
  } catch {
    problem = "The settings in this link are cut short, so the defaults apply.";
  }
  const typed = Object.fromEntries(Object.entries(blankForm()[mode]).map(read));
  const changes = { mode, [mode]: typed, settings, sides: SIDES.map((side) => fields.get(side)) };
  return { changes, problem, madeWith: fields.get("engine"), runs: fields.has("run") && !problem };
}
