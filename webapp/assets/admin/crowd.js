// A study's consent text, completion code and share of pairs, for raters from a crowd platform.
import { field, formOf, h, submitButton } from "../shared/dom.js";
import { folded } from "./tables.js";

export function crowdSection(admin, { ask, refresh }, settings) {
  const consent = h("textarea", { rows: 4, value: settings.consent });
  const code = h("input", { maxLength: 300, value: settings.completion_code ?? "" });
  const pairs = h("input", {
    type: "number",
    min: 1,
    placeholder: "No limit",
    value: settings.pairs_per_rater ?? "",
  });
  const save = admin.act(async () => {
    await ask("crowd", { consent: consent.value, code: code.value, pairs: pairs.valueAsNumber || 0 });
    await refresh();
    admin.say("Saved.", "plain");
  });
  return folded(
    "Consent and crowd platforms",
    formOf(
      ".stack",
      save,
      h(
        "p.hint",
        "Give the platform the open link. It reads the participant's id from PROLIFIC_PID, workerId, participantId or participant.",
      ),
      field("Consent text", consent, "Raters must agree to it first. Once one has, it cannot change."),
      h(
        "div.fields",
        field("Completion code", code, "Or an https:// address to return to. A rater gets it at the end."),
        field("Pairs for each rater", pairs, "Attention checks count. Practice and skips do not."),
      ),
      h("div.row", submitButton("Save")),
    ),
  );
}
