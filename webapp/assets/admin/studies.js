// The list of studies, with archived ones folded away.
import { h } from "../shared/dom.js";
import { live } from "./live.js";
import { badge, count, folded, section, table } from "./widgets.js";

export function studiesView(admin) {
  const row = ({ name, state, ratings, ratings_wanted: wanted, next }) => [
    h("div.text", admin.button(".link", name, () => admin.go("study", { name }))),
    badge(state),
    [`${count(ratings)} of ${count(wanted)}`, h("progress", { value: ratings, max: wanted || 1, ariaLabel: `Ratings of ${name}` })],
    h("div.text", next.text),
  ];
  const list = (studies) => table(["Study", "State", "Ratings", "Next"], studies.map(row).reverse(), ".cards");
  function draw(studies) {
    const [present, archived] = [false, true].map((wanted) => studies.filter((study) => study.archived === wanted));
    return [
      section("Studies", present.length ? list(present) : h("p", "There are none here. Choose New study to make one.")),
      archived.length > 0 && folded("Archived", list(archived)),
    ];
  }
  return { element: live(() => admin.readSlow("studies"), draw) };
}
