// A pair as a rater reads it: the prompt, what the anchor asks, and the answers. It takes no input.
import { findAll, h } from "../shared/dom.js";

const ANCHORS = {
  literal: "Keep word for word",
  include: "After the anchor, include",
  style: "From the anchor on, be",
  discourse: "At the anchor",
  fixed: "Given text",
};
// How far down its box the anchor should stand, so that the part in question shows beside it.
const ANCHOR_AT = { before: 0.85, anchor: 0.4, after: 0.1, whole: 0.4 };

// `names` takes the place of the headings A and B. With `questions`, those of the pair are listed.
export function pairView(pair, { names = null, questions = true } = {}) {
  const sides = Object.keys(pair.outputs ?? {});
  const heading = (side, index) => names?.[index] ?? (sides.length > 1 ? side : "Answer");
  const output = (side, index) =>
    h(
      "section.output",
      { ariaLabel: `Output ${heading(side, index)}` },
      h("h3", heading(side, index)),
      h("p", { dir: "auto" }, answer(pair.outputs[side], pair.canvas)),
    );
  return h(
    "div.pair-view",
    task(pair),
    sides.length > 0 && h("div.outputs", sides.map(output)),
    questions && questionList(pair),
  );
}

// Highlight the part of each answer that a question is about, and scroll to it.
export function showPart(view, about) {
  if (view.dataset.about === about) return;
  view.dataset.about = about;
  scrollToPart(view);
}

export function scrollToPart(view) {
  const { about } = view.dataset;
  for (const box of findAll(view, ".output p")) {
    const place = box.querySelector(".place") ?? box.querySelector("mark");
    if (!place) continue;
    const mark = place.nextElementSibling?.matches("mark") ? place.nextElementSibling : place;
    const line = parseFloat(getComputedStyle(box).lineHeight);
    const top = about === "after" ? mark.offsetTop + mark.offsetHeight - line : place.offsetTop;
    box.scrollTop = top - (box.clientHeight - line) * ANCHOR_AT[about];
  }
}

export const described = ({ name, description, example }) => [
  h("p", { dir: "auto" }, h("strong", name), description && `: ${description}`),
  example && h("p.hint", { dir: "auto" }, `Example: ${example}`),
];

function task(pair) {
  const demands = pair.canvas.filter((part) => part.kind !== "gap" && part.texts.join("").trim());
  const quoted = (part) =>
    ["style", "discourse"].includes(part.kind) ? part.texts : part.texts.map((text) => `“${text}”`);
  const line = (label, content) => h("div", h("dt", label), h("dd", { dir: "auto" }, content));
  return h(
    "dl.task",
    line("Prompt", h("strong", pair.prompt)),
    pair.reference_front && line("A sample opening", pair.reference_front),
    demands.map((part) => line(ANCHORS[part.kind], h(`span.demand.${part.kind}`, quoted(part).join(" and ")))),
  );
}

// The parts alternate: text, anchor, text.
function answer(parts, canvas) {
  const anchored = parts.length > 1;
  // With no anchor's place to go by, the required text is found by its words.
  const sought = canvas.filter(({ kind }) => kind === "include" || (kind === "literal" && !anchored));
  return parts.map(({ kind, text }, index) => {
    if (kind !== "text")
      return [h(`span.place.${kind}`, { role: "img", ariaLabel: "anchor" }), text && h(`mark.${kind}`, text)];
    const zones = [index < parts.length - 1 && "before", index > 0 && "after"].filter(Boolean);
    return text && h(["span.text", ...zones].join("."), withMarks(text, sought));
  });
}

function withMarks(text, demands) {
  const phrases = demands.flatMap(({ kind, texts }) => texts.map((phrase) => ({ kind, phrase: phrase.trim() })));
  return phrases
    .filter(({ phrase }) => phrase)
    .reduce(
      (pieces, { kind, phrase }) =>
        pieces.flatMap((piece) =>
          typeof piece === "string"
            ? piece.split(phrase).flatMap((rest, index) => (index ? [h(`mark.${kind}`, phrase), rest] : [rest]))
            : [piece],
        ),
      [text],
    );
}

function questionList({ criteria = [], questions = [], aspects = [] }) {
  const scale = ({ options }) => options.map(({ value, label }) => `${Number.isInteger(value) ? value : ""} ${label}`.trim());
  const asked = [...criteria, ...questions, ...aspects];
  const line = (question) => h("li", described(question), h("p.hint", scale(question).join(" · ")));
  return asked.length > 0 && h("details", h("summary", `What raters are asked (${asked.length})`), h("ol", asked.map(line)));
}
