// How far a study's raters agree: one sentence and one plot, with the tables folded away.
import { h } from "../shared/dom.js";
import { colourAt, dotPlot } from "../shared/plots.js";
import { codesIn, foldedTable, hint } from "./widgets.js";

const [TENTATIVE, RELIABLE] = [0.667, 0.8];

export function agreementPart(admin, study) {
  function draw({ sentence, points, tables }) {
    const rows = points.map((point) => ({ ...point, value: point.alpha, colour: colourAt(0) }));
    const ticks = points.some(({ alpha, low }) => (low ?? alpha) < 0) ? [-1, -0.5, 0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1];
    const download = (label, format, ending) => study.download("", label, "agreement-file", { format }, `-agreement${ending}`);
    return [
      tables.length > 0 &&
        h("div.row", h("span.hint", "Download the tables as"), download("Markdown", "markdown", ".md"), download("LaTeX", "latex", ".tex"), download("JSON", "json", ".json")),
      h(
        "section.card.stack",
        h("p.verdict", sentence),
        rows.length > 0 && [
          dotPlot("Krippendorff's alpha", rows, "", { ticks, marks: [TENTATIVE, RELIABLE], digits: 2 }),
          hint(
            `Alpha is 1 where raters always agree, and 0 where they agree no more than by chance. The dashed lines are at ${TENTATIVE}, ` +
              `from which conclusions are tentative, and ${RELIABLE}, from which they are reliable. A bar is a 95% interval, shown where there are enough items.`,
          ),
          codesIn(rows.map(({ label }) => label)),
        ],
      ),
      tables.length > 0 && h("div.folds", tables.map(foldedTable)),
    ];
  }
  return study.region("agreement-summary", draw);
}
