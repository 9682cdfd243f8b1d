// The form that gives a running study more items, systems or raters.
import { field, h } from "../shared/dom.js";
import { linesOf, uploads } from "./uploads.js";

export function addForm(admin, study) {
  const inputs = {
    items: h("input", { type: "file" }),
    count: h("input", { type: "number", min: 1, placeholder: "All of the file" }),
    outputs: h("input", { type: "file", multiple: true }),
    systems: h("textarea.code", { rows: 2 }),
    raters: h("input", { type: "number", min: 1 }),
    columns: h("input", { placeholder: "prompt=Question" }),
  };

  async function add() {
    const [[items], outputs] = await uploads(inputs.items, inputs.outputs);
    const form = {
      items,
      limit: inputs.count.valueAsNumber || null,
      outputs,
      systems: linesOf(inputs.systems),
      raters_per_pair: inputs.raters.valueAsNumber || null,
      columns: inputs.columns.value,
    };
    const effects = await admin.readSlow("add", { name: study.name, form, dry_run: true });
    if (!(await admin.confirm(`Add to ${study.name}?`, [...effects, "What is added cannot be taken out again."], "Add"))) return "";
    const [summary] = await study.ask("add", { form });
    for (const input of Object.values(inputs)) input.value = "";
    return `Done. ${summary}`;
  }

  return admin.form(
    "",
    "Add",
    add,
    h(
      "div.fields",
      field("More items", inputs.items, "Uploaded systems also need their outputs for these."),
      field("How many more items", inputs.count, "Without a file, they are built-in ones."),
      field("Output files", inputs.outputs, "Each is named after its system, which may be a new one."),
    ),
    h(
      "div.fields",
      study.shownIf((status) => status.can_generate, field("More systems to generate with", inputs.systems, "One a line, as for a new study.")),
      field("New number of raters for each pair", inputs.raters),
      field("Column names (optional)", inputs.columns),
    ),
  );
}
