// Looking back: the feedback on a practice pair, and the list of one's ratings.
import { button, h } from "../shared/dom.js";
import { CHOICE, rowsOf } from "./form.js";
import { buttonRow, card } from "./joining.js";
import { pairView } from "./pair.js";

const choiceName = (choice) => CHOICE.options.find(({ value }) => value === choice)?.label;

export function feedbackScreen({ pair, feedback }, goOn) {
  const { answer, why, scores } = feedback;
  const { choice } = pair.saved;
  const verdict = choice === answer ? "That is the expected choice" : "The expected choice was another";
  return h(
    "div.rating.unfolded",
    h("div.reading", pairView(pair, { questions: false })),
    h(
      "section.card.stack",
      h("h2", answer ? verdict : "How this practice answer was meant to be rated"),
      answer && h("p", `You chose “${choiceName(choice)}”. Expected: “${choiceName(answer)}”.`),
      h("p", { dir: "auto" }, why),
      scores && scoreTable(pair, scores),
      buttonRow(".primary", "Continue", goOn, "Enter"),
    ),
  );
}

function scoreTable(pair, expected) {
  const line = ({ key, kind }, { field, label }) => {
    const side = field.split(".")[1];
    const [mine, theirs] = [pair.saved.scores[side]?.[key], expected[side]?.[key]];
    if (theirs === undefined) return null;
    const word = (value) => (kind === "yes_no" ? ["No", "Yes"][value] : String(value));
    return h(mine === theirs ? "tr" : "tr.differs", h("th", { scope: "row" }, label), h("td", word(mine)), h("td", word(theirs)));
  };
  return h(
    "table.scores",
    h("thead", h("tr", ["Score", "Yours", "Expected"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", rowsOf(pair).map(({ question, answers }) => answers.map((answer) => line(question, answer)))),
  );
}

export function historyScreen({ rated, skipped = [] }, revisit, goOn) {
  const line = ({ key, prompt, choice, totals, flagged, unsaved }) => {
    const sums = Object.entries(totals ?? {});
    const facts = [
      choiceName(choice),
      ...sums.map(([side, total]) => `${sums.length > 1 ? side : "Total"} ${total}`),
      flagged && "Flagged",
      unsaved && "Has unsaved changes",
    ];
    return h("li", button(".link", prompt, () => revisit(key)), h("p.hint", facts.filter(Boolean).join(" · ")));
  };
  return card(
    "My ratings",
    buttonRow("", "Back to rating", goOn, "Escape"),
    rated.length ? h("ol.history", { reversed: true }, rated.map(line)) : h("p", "You have not rated anything yet."),
    skipped.length > 0 && [
      h("h3", "Skipped"),
      h("p.hint", "To undo a skip, open it and save a rating."),
      h("ul.history", skipped.map(line)),
    ],
  );
}
