// A study's consent text, completion code and share of pairs, for raters from a crowd platform.
import { field, h } from "../shared/dom.js";
import { hint } from "./widgets.js";

// `follow` takes the stored settings. It leaves alone a field that is being changed, and Save sends only those.
export function crowdForm(admin, study) {
  const inputs = {
    consent: h("textarea", { rows: 4 }),
    code: h("input", { maxLength: 300 }),
    screen_out_code: h("input", { maxLength: 300 }),
    pairs: h("input", { type: "number", min: 1, placeholder: "No limit" }),
  };
  const stored = { consent: "", code: "", screen_out_code: "", pairs: "" };
  const isChanged = (key) => inputs[key].value !== stored[key];

  function follow({ consent, completion_code: code, screen_out_code, pairs_per_rater: pairs }) {
    for (const [key, value] of Object.entries({ consent, code, screen_out_code, pairs })) {
      if (!isChanged(key)) inputs[key].value = String(value ?? "");
      stored[key] = String(value ?? "");
    }
  }

  async function save() {
    const changed = Object.keys(inputs).filter(isChanged);
    const valueOf = (key) => (key === "pairs" ? inputs.pairs.valueAsNumber || 0 : inputs[key].value);
    await study.ask("crowd", Object.fromEntries(changed.map((key) => [key, valueOf(key)])));
    for (const key of changed) stored[key] = inputs[key].value;
    return "Saved.";
  }

  const element = admin.form(
    "",
    "Save",
    save,
    hint("Give the platform the open link. It reads the participant's id from PROLIFIC_PID, workerId, participantId or participant."),
    field("Consent text", inputs.consent, "Raters must agree to it first. Once one has, it cannot change."),
    h(
      "div.fields",
      field("Completion code", inputs.code, "Or an https:// address to return to. A rater gets it at the end."),
      field("Screen-out code", inputs.screen_out_code, "For a rater who misses a pass mark."),
      field("Pairs for each rater", inputs.pairs, "Attention checks count. Practice and skips do not."),
    ),
  );
  return { element, follow };
}
