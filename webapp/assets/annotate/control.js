// The buttons for one answer to one question, and for points a box for an exact number.
import { h, keyCap, say } from "../shared/dom.js";

const KEYS = { A: "A", B: "B", tie: "T", both_bad: "X" };

function keyOf({ kind, points, options }, { value }) {
  if (kind === "yes_no") return value ? "Y" : "N";
  if (kind === "likert") return points <= 9 ? String(value) : null;
  if (kind !== "points") return KEYS[value];
  const values = options.map((option) => option.value);
  const [half] = values.slice(1, -1).sort((a, b) => Math.abs(2 * a - points) - Math.abs(2 * b - points));
  return { [half]: "K", [values[0]]: "J", [points]: "L" }[value];
}

// `answered` is called when a button or its key gives the answer, so that the form can move on.
export function control(question, { field, label, side = "" }, draft, answered) {
  const { kind, least, points, options } = question;
  const numeric = kind === "points" || kind === "likert";
  const keys = options.map((option) => keyOf(question, option));
  const buttons = options.map((option, index) => {
    const key = keys[index] !== String(option.value) || !numeric ? keys[index] : null;
    const onclick = () => {
      if (exact) exact.value = "";
      draft.set(field, option.value);
      answered(self);
    };
    const content = [numeric && h("b", option.value), " ", option.label && h("span", option.label)];
    return h("button.option", { tabIndex: -1, onclick }, content, key && keyCap(key));
  });
  const exact =
    (kind === "points" || (kind === "likert" && points > 9)) &&
    h("input.exact", {
      tabIndex: -1,
      inputMode: "numeric",
      autocomplete: "off",
      placeholder: `${least}–${points}`,
      ariaLabel: `${label}, exact score`,
      onfocus: () => exact.select(),
      oninput: () => draft.set(field, typed()),
    });
  const note = h("p.note", { role: "alert", hidden: true });
  const element = h(
    `div.control.${kind}`,
    { role: "group", ariaLabel: label, tabIndex: 0 },
    side && h("span.side", { ariaHidden: "true" }, side),
    h("div.options", buttons),
    exact,
    note,
  );

  function typed() {
    const text = exact.value.normalize("NFKC").trim();
    return /^\d+$/.test(text) && least <= Number(text) && Number(text) <= points ? Number(text) : null;
  }

  const self = {
    element,
    field,
    label,
    question,
    ruled: false,
    // A rule's zero is only shown. The rater's own score stays under it, and returns when the rule is lifted.
    value: () => (self.ruled ? 0 : draft.get(field)),
    isAsked: () => !self.ruled && !question.optional,
    isMissing: () => self.isAsked() && self.value() === null,
    wordFor: (value) => (numeric ? value : options.find((option) => option.value === value)?.label) ?? "nothing",

    // `rule` names the question whose answer makes this score 0, if one does.
    refresh(rule) {
      self.ruled = Boolean(rule);
      element.tabIndex = rule ? -1 : 0;
      buttons.forEach((button, index) => {
        button.disabled = self.ruled;
        button.ariaPressed = String(options[index].value === self.value());
      });
      if (exact) {
        exact.disabled = self.ruled;
        if (typed() !== self.value()) exact.value = self.value() ?? "";
      }
      const wrong = Boolean(exact && exact.value.trim() && typed() === null);
      if (exact) exact.ariaInvalid = String(wrong);
      note.classList.toggle("wrong", wrong);
      const saved = draft.saved(field);
      const changed = saved !== null && saved !== self.value() && `Saved: ${self.wordFor(saved)}`;
      const ruled = rule && `This is 0 because of “${rule}”.`;
      say(note, wrong ? `Give a whole number from ${least} to ${points}.` : ruled || changed || "");
    },

    // What a key does here, if anything.
    actionFor(key) {
      const button = buttons[keys.indexOf(key.toUpperCase())];
      if (self.ruled) return null;
      if (button) return () => button.click();
      if (!exact || !/^\d$/.test(key) || document.activeElement === exact) return null;
      return () => {
        exact.focus({ preventScroll: true });
        exact.value = key;
        exact.setSelectionRange(1, 1);
        draft.set(field, typed());
      };
    },
  };
  return self;
}
