// What a study would be, shown before anything is stored.
import { pairView } from "../annotate/pair.js";
import { h } from "../shared/dom.js";
import { count, facts, figure, hint, systemList } from "./widgets.js";

export function previewOf(admin, form, preview) {
  const { warnings, pair, hours, cost } = preview;
  async function create() {
    await admin.ask("create", { form });
    admin.discard("create");
    admin.go("study", { name: form.name, part: "overview" });
  }
  return h(
    "section.card.stack.preview",
    h("h2", `Preview of ${form.name}`),
    h(
      "div.figures",
      figure("Items", count(preview.items)),
      figure("Ratings", count(preview.ratings)),
      figure("Raters needed", count(preview.raters_needed)),
      figure("Hours of rating", hours.toFixed(1)),
      cost !== null && figure("Cost in pay", count(Math.round(cost))),
    ),
    hint(preview.basis),
    preview.finds && h("p", preview.finds, h("span.hint", " This assumes that raters agree moderately.")),
    facts([["Systems", systemList(preview.systems)]]),
    warnings.map((warning) => h("p.warning", warning)),
    admin.form(".primary", "Create study", create, preview.generates && hint("It first waits for the model, to try each system. Generation then goes on by itself.")),
    h("h3", "As a rater will see it"),
    pairView(pair),
  );
}
