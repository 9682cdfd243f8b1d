// A study's overview: how far it is, the steps that can be taken now, and how it was set up.
import { h } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { addForm } from "./add.js";
import { stepButton } from "./steps.js";
import { trainingCard } from "./training.js";
import { facts, folded, hint, meter, section, systemList, table, when } from "./widgets.js";

export function overviewPart(admin, study) {
  function progress(status) {
    const { job, generated, items, steps } = status;
    const doing = job.model === "ready" ? "Generating. Raters can begin meanwhile." : `The model is ${job.model}.`;
    return section(
      "Progress",
      h(
        "div.fields",
        meter("Ratings", status.ratings, status.ratings_wanted),
        meter(status.design === "single" ? "Outputs done" : "Pairs done", status.pairs_done, status.pairs),
        meter("Items with outputs", generated, items),
      ),
      job.running && hint(steps.includes("stop") ? doing : "Generation stops once the batch under way is done."),
      job.error && generated < items && h("p.warning", job.error),
      status.outputs_unmarked > 0 &&
        hint(`${plural(status.outputs_unmarked, "output")} came without [[ANCHOR]], so raters see no anchor's place in those pairs.`),
      status.pairs_dropped > 0 && hint(`Dropped, as held or as nearly identical: ${plural(status.pairs_dropped, "pair")}.`),
      h("div.row", steps.filter((step) => step !== status.next.step).map((step) => stepButton(admin, study, step))),
    );
  }

  const setup = (found) => section("Setup", facts([["Systems", systemList(found.systems)], ...found.facts]));

  const log = ({ log }) => table(["When", "What"], log.map(({ at, action }) => [when(at), h("div.text", action)]).reverse());
  return [
    study.status.purpose === "collect" && trainingCard(admin, study),
    study.statusRegion((status) => status, progress),
    study.region("setup", setup),
    study.shownIf(({ state }) => state === "open", folded("Add items, systems or raters", addForm(admin, study))),
    folded("Log", study.region("overview", log)),
  ];
}
