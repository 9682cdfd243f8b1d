// One item in a dialog: each of its pairs as raters saw it, with every rating.
import { pairView } from "../annotate/pair.js";
import { h } from "../shared/dom.js";
import { badge, hint, table } from "./widgets.js";

export const itemLink = (admin, study, item) => admin.button(".link", item, () => showItem(admin, study, item));

// The first line is the main thing, and the rest is its detail.
function headed(text) {
  const [first, ...rest] = text.split("\n");
  return h("div.text", first, rest.map((line) => h("div.hint", line)));
}

function pairWithRatings({ view, names, state, header, ratings }) {
  const row = ({ rater, marks, cells, comment }) => [
    [h("strong", rater), marks.map((mark) => badge(mark, "excluded"))],
    ...cells.map(headed),
    h("div.text", comment),
  ];
  return h(
    "section.stack.rated",
    state && h("p.warning", state),
    pairView(view, { names }),
    ratings.length ? table(["Rater", ...header, "Comment"], ratings.map(row), ".cards") : hint("Nobody has rated this yet."),
  );
}

export async function showItem(admin, study, item) {
  const { blind, pairs, more } = await admin.read("item", { name: study.name, item_key: item });
  const content = [
    blind && hint("The study is blind: which output is A says nothing of its system, and differs from item to item."),
    pairs.length ? pairs.map(pairWithRatings) : h("p", "This item has no outputs yet."),
    more > 0 && hint(`The export has its ${more} other pairs.`),
  ];
  admin.dialog("wide", `Item ${item}`, content, [["", "Close"]]);
}
