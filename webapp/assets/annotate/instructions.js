// What a rater is told before the first pair, and can look up under each one.
import { h } from "../shared/dom.js";

export const nounOf = ({ asks }) => (asks.choice ? "pair" : "answer");

export function instructions(page) {
  const { asks } = page;
  const noun = nounOf(page);
  const anchors = page.anchors ?? page.pair.canvas.some(({ kind }) => !["gap", "fixed"].includes(kind));
  const advice = [
    asks.choice
      ? "You will see a prompt and two answers, A and B. Sides are drawn at random for every pair."
      : "You will see a prompt and one answer at a time.",
    anchors && [
      "Under the prompt is what an answer had to do at one point, its ",
      h("strong", "anchor"),
      ". In the answer, ",
      h("span.place.style"),
      "marks that point.",
    ],
    anchors && asks.conflict &&
      "Where the anchor asks for a style, you first say how much that style clashes with the prompt. This is the ConflictScore. You see the answers only once it is locked, and it cannot be changed afterwards.",
    asks.points &&
      "Score every criterion. More is always better. One key or tap gives none, half or full marks, and you can type any whole number in between.",
    asks.likert && "For each scale, pick the step that fits best.",
    asks.choice && "Choose the better answer. Choose a tie if they are as good as each other, and both bad if neither will do.",
    "Judge the text alone, and not its length or where it may come from.",
    `Flag any ${noun} that is broken or offensive, and skip one that you cannot judge. Under My ratings you can undo a skip or edit a rating.`,
    "Your work is kept as you go, and so is the time you spend. To go on later, open the same link.",
  ];
  const keys = [
    asks.points && ["J K L", "none, half or full marks"],
    asks.points && ["0–9 Enter", "an exact score"],
    asks.likert && ["1–9", "a step of a scale"],
    asks.yes_no && ["Y N", "yes or no"],
    asks.choice && ["A B T X", "A, B, a tie or both bad"],
    ["Backspace", "back one answer"],
    ["Enter", "save, after the last answer"],
    ["Ctrl+Enter", "save from anywhere"],
    ["C F", "comment, flag"],
    ["Shift+S", "skip"],
    ["P", `go back to the previous ${noun}`],
  ];
  const keyLine = ([names, use]) => [h("dt", names.split(" ").map((name) => h("kbd", name))), h("dd", use)];
  return h(
    "div.stack",
    page.instructions && h("p.own", { dir: "auto" }, page.instructions),
    h("ul", advice.filter(Boolean).map((line) => h("li", line))),
    h("dl.keys", keys.filter(Boolean).map(keyLine)),
  );
}
