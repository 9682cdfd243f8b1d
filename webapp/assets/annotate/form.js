// The form for one pair: its task, its two outputs, and the fields to fill in.
import { h, keyCap } from "../shared/dom.js";

const SIDES = ["A", "B"];
const CHOICES = {
  A: ["A is better", "A"],
  B: ["B is better", "B"],
  tie: ["Tie", "T"],
  both_bad: ["Both bad", "X"],
};
const ANCHORS = {
  literal: "Keep word for word",
  include: "After the anchor, include",
  style: "From the anchor on, be",
  discourse: "At the anchor",
  fixed: "Given text",
};
const META = "meta_commentary";

export const choiceName = (choice) => CHOICES[choice][0];

export function task(pair) {
  const demands = pair.canvas.filter((part) => part.kind !== "gap" && part.texts.join("").trim());
  const quoted = (part) =>
    ["style", "discourse"].includes(part.kind) ? part.texts : part.texts.map((text) => `“${text}”`);
  const line = (label, ...content) => [h("dt", label), h("dd", { dir: "auto" }, content)];
  return h(
    "dl.task",
    line("Prompt", h("strong", pair.prompt)),
    pair.reference_front && line("A sample opening", pair.reference_front),
    demands.map((part) =>
      line(ANCHORS[part.kind], h(`span.demand.${part.kind}`, quoted(part).join(" and "))),
    ),
  );
}

export function outputs(pair) {
  const part = ({ kind, text }) =>
    kind === "text"
      ? text
      : [h(`span.place.${kind}`, { role: "img", ariaLabel: "anchor" }), text && h(`mark.${kind}`, text)];
  const side = (name) =>
    h(
      "section.output",
      { ariaLabel: `Output ${name}` },
      h("h3", name),
      h("p", { dir: "auto" }, pair.outputs[name].map(part)),
    );
  return h("div.outputs", SIDES.map(side));
}

// A field for one score. Its buttons are for the mouse; from the keyboard one types the number.
function scoreField(criterion, scores, label, changed) {
  const { key, points, guide } = criterion;
  const input = h("input.score", {
    inputMode: "numeric",
    autocomplete: "off",
    ariaLabel: label,
    value: scores[key] ?? "",
  });
  const set = (text) => {
    input.value = text;
    read();
  };
  const steps = guide.split("·").map((step) => String(parseInt(step)));
  const shortcuts = steps.map((step) => h("button.step", { tabIndex: -1, onclick: () => set(step) }, step));
  const showStep = () =>
    shortcuts.forEach((step) => (step.ariaPressed = String(step.textContent === String(scores[key]))));
  input.onfocus = () => input.select();
  input.oninput = read;
  function read() {
    const text = input.value.normalize("NFKC").trim();
    const valid = /^\d+$/.test(text) && Number(text) <= points;
    if (valid) scores[key] = Number(text);
    else delete scores[key];
    input.ariaInvalid = String(!valid && text !== "");
    showStep();
    changed();
  }
  showStep();
  const element = h("div.scoring", h("span.steps", shortcuts), input, h("span.hint", `/${points}`));
  const lock = (locked) => {
    if (locked === input.disabled) return;
    for (const control of [input, ...shortcuts]) control.disabled = locked;
    // A zero that the rule gave is not the rater's own, so it goes when the rule does.
    set(locked ? "0" : "");
  };
  return {
    element,
    input,
    lock,
    problem: () => !(key in scores) && `${label} needs a whole number from 0 to ${points}.`,
  };
}

const described = ({ name, description, guide }) =>
  h("div.about", h("strong", name), " ", description, guide && h("div.hint", guide));

function firstProblem(fields) {
  const field = fields.find((field) => field.problem());
  field?.input.focus();
  return field?.problem();
}

export function conflictForm(pair, draft) {
  const fields = pair.criteria.map((criterion) =>
    scoreField(criterion, draft.entry.conflict, criterion.name, draft.changed),
  );
  const rows = pair.criteria.map((criterion, index) =>
    h("div.criterion.single", described(criterion), fields[index].element),
  );
  const element = h(
    "div.stack",
    h("h3", "First: how much does this style clash with the task?"),
    h(
      "p.hint",
      "This is the ConflictScore. You see the two answers once you lock it, and it cannot be changed afterwards.",
    ),
    h("div.criteria", rows),
  );
  return { element, problem: () => firstProblem(fields) };
}

export function ratingForm(pair, dimensions, draft) {
  const { entry } = draft;
  const fields = { A: {}, B: {} };
  const totals = { A: h("span"), B: h("span") };
  const everyField = [];

  function applyRules() {
    for (const side of SIDES) {
      const scores = entry.scores[side];
      for (const rule of pair.rules) fields[side][rule.zeroes].lock(scores[rule.when] === rule.equals);
      const given = pair.criteria.filter(({ key }) => key in scores);
      totals[side].textContent = given.length
        ? `${side}: ${given.reduce((sum, { key }) => sum + scores[key], 0)} / 100`
        : "";
    }
  }

  function changed() {
    applyRules();
    draft.changed();
  }

  function metaBox(side) {
    entry.scores[side][META] ??= 0;
    const onchange = (event) => {
      entry.scores[side][META] = Number(event.target.checked);
      changed();
    };
    const box = h("input", { type: "checkbox", checked: entry.scores[side][META] === 1, onchange });
    return h("label.check", box, `${side} comments on itself`);
  }

  const rows = pair.criteria.map((criterion) => {
    const [left, right] = SIDES.map((side) => {
      const field = scoreField(
        criterion,
        entry.scores[side],
        `${side}: ${criterion.key} ${criterion.name}`,
        changed,
      );
      everyField.push((fields[side][criterion.key] = field));
      const capped = pair.rules.some((rule) => rule.when === META && rule.zeroes === criterion.key);
      return h(`div.side-${side}`, field.element, capped && metaBox(side));
    });
    const dimension = criterion.key.slice(0, 2);
    const heading = criterion.key.endsWith("a") && h("h4", `${dimension} · ${dimensions[dimension]}`);
    return [heading, h("div.criterion", described(criterion), left, right)];
  });
  applyRules();

  const radios = Object.entries(CHOICES).map(([choice, [label, key]]) => {
    const onchange = () => {
      entry.choice = choice;
      draft.changed();
    };
    const input = h("input", { type: "radio", name: "choice", checked: entry.choice === choice, onchange, ariaKeyShortcuts: key });
    return h("label.choice", input, label, keyCap(key));
  });

  const element = h(
    "div.stack",
    rows.length > 0 && h("div.criteria", rows, h("div.totals", totals.A, totals.B)),
    h("div.choices", { role: "radiogroup", ariaLabel: "Your choice" }, radios),
  );
  const unchosen = () => !entry.choice && (radios[0].control.focus(), "Choose A, B, a tie or both bad.");
  return { element, problem: () => firstProblem(everyField) || unchosen() };
}

export function remarks({ entry, changed }) {
  const bind = (name, property) => (event) => {
    entry[name] = event.target[property];
    changed();
  };
  const comment = h("textarea", {
    rows: 1,
    maxLength: 5000,
    ariaLabel: "Comment",
    ariaKeyShortcuts: "C",
    placeholder: "Comment, if you have one (C)",
    value: entry.comment,
    oninput: bind("comment", "value"),
  });
  const flag = h("input", { type: "checkbox", checked: entry.flagged, onchange: bind("flagged", "checked"), ariaKeyShortcuts: "F" });
  return h("div.row", comment, h("label.check", flag, "Flag a problem", keyCap("F")));
}

export function instructions(page) {
  const keys = [
    ["Enter", "next score; after the choice, save"],
    ["A B T X", "choose A, B, a tie or both bad"],
    ["C F", "comment, flag"],
    ["Ctrl+Enter", "save from anywhere"],
    ["Shift+S", "skip the pair"],
    ["P", "go back to your previous rating"],
  ];
  const advice = [
    [
      "You will see a prompt, what the answer had to do at its ",
      h("strong", "anchor"),
      ", and two answers, A and B. ",
      h("span.place.style"),
      "marks the anchor's place.",
    ],
    page.kind === "rubric" &&
      "Score both answers on every criterion. Any whole number in range will do; the listed points are guides.",
    "Choose the better answer. Choose a tie if they are as good as each other, and both bad if neither will do.",
    "Sides are drawn at random for every pair. Judge the text alone, not its length or where it may come from.",
    "Flag a pair that is broken or offensive, and skip one that you cannot judge. You can go back and edit a rating.",
    "Your work is kept as you go, and so is the time you spend. To go on later, open the same link.",
  ];
  const keyLine = ([names, use]) => [h("dt", names.split(" ").map((name) => h("kbd", name))), h("dd", use)];
  return h(
    "div.stack",
    page.instructions && h("p.own", { dir: "auto" }, page.instructions),
    h("ul", advice.filter(Boolean).map((line) => h("li", line))),
    h("dl.keys", keys.map(keyLine)),
  );
}
