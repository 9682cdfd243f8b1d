// The form that makes a study.
import { field, formOf, h, submitButton } from "../shared/dom.js";

const MAX_UPLOAD_MB = 45;

function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

export async function createStudy(admin, form) {
  admin.say("Checking the study. This waits for the model, if it is still loading.", "plain");
  const notices = await admin.ask("create", { form });
  await admin.open(form.name);
  admin.say(notices.join("\n"), "plain");
}

export function newStudyForm(admin, { saved, default_systems: defaults }) {
  const select = (labels) => h("select", Object.entries(labels).map(([value, label]) => new Option(label, value)));
  const file = (multiple = false) => h("input", { type: "file", multiple });
  const inputs = {
    name: h("input", { required: true, maxLength: 80 }),
    kind: select({ rubric: "Full rubric", preference: "Preference only" }),
    purpose: select({ evaluate: "Evaluate (test items)", collect: "Collect preferences (training items)" }),
    raters: h("input", { type: "number", required: true, min: 1, value: 3 }),
    items: select({
      "built-in": "Built in, model-written",
      ...(saved.length && { saved: "Saved from the Compare tab" }),
      file: "A file",
    }),
    itemFile: file(),
    limit: h("input", { type: "number", min: 1, placeholder: "All" }),
    systems: h("textarea.code", { rows: 3, disabled: !defaults, value: defaults?.evaluate.join("\n") ?? "" }),
    outputs: file(true),
    instructions: h("textarea", { rows: 3 }),
    practice: file(),
    checks: file(),
  };
  const itemFile = field("Item file", inputs.itemFile, "JSON Lines with id, prompt and canvas.");
  const savedList = h("ul", saved.map(savedLine));
  const showSource = () => {
    itemFile.hidden = !(inputs.itemFile.required = inputs.items.value === "file");
    savedList.hidden = inputs.items.value !== "saved";
  };
  inputs.items.onchange = showSource;
  showSource();
  inputs.purpose.onchange = () => {
    const untouched = Object.values(defaults ?? {}).some(
      (systems) => systems.join("\n") === inputs.systems.value,
    );
    if (untouched) inputs.systems.value = defaults[inputs.purpose.value].join("\n");
  };

  function savedLine(item) {
    const forget = async () => (await admin.ask("forget", { key: item.id }), line.remove());
    const line = h("li", item.prompt, " ", h("code", item.canvas), " ", admin.button(".link", "Remove", forget));
    return line;
  }

  const create = admin.act(async () => {
    const files = Object.values(inputs).flatMap((input) => ("files" in input ? [...(input.files ?? [])] : []));
    if (files.reduce((sum, { size }) => sum + size, 0) > MAX_UPLOAD_MB * 2 ** 20) {
      throw new Error(`The files are over ${MAX_UPLOAD_MB} MB together. Use graftlab study create.`);
    }
    const one = (input) => (input.files.length ? upload(input.files[0]) : null);
    const form = {
      name: inputs.name.value.trim(),
      kind: inputs.kind.value,
      purpose: inputs.purpose.value,
      raters_per_pair: inputs.raters.valueAsNumber,
      instructions: inputs.instructions.value,
      items: inputs.items.value === "file" ? await one(inputs.itemFile) : inputs.items.value,
      limit: inputs.limit.valueAsNumber || null,
      systems: inputs.systems.value.split("\n").filter((line) => line.trim()),
      outputs: await Promise.all([...inputs.outputs.files].map(upload)),
      practice: await one(inputs.practice),
      checks: await one(inputs.checks),
    };
    await createStudy(admin, form);
  });

  const exercises = "JSON Lines: items with a, b and answer.";
  return formOf(
    ".card.stack",
    create,
    h("h2", "New study"),
    h(
      "div.fields",
      field("Name", inputs.name, "Raters never see it."),
      field("Rating", inputs.kind),
      field("Purpose", inputs.purpose),
      field("Raters for each pair", inputs.raters),
    ),
    h("div.fields", field("Items", inputs.items), itemFile, field("How many items", inputs.limit)),
    savedList,
    h(
      "div.fields",
      field(
        "Systems to generate with",
        inputs.systems,
        defaults
          ? "One a line, such as round-1, cool:temperature=0.2 or mine:adapter=FOLDER."
          : "This server generates no studies.",
      ),
      field(
        "Outputs made elsewhere",
        inputs.outputs,
        "A file for each system, named after it: JSON Lines with id and text, and [[ANCHOR]] at each anchor.",
      ),
    ),
    field("Your instructions to raters (optional)", inputs.instructions),
    h(
      "div.fields",
      field("Practice pairs (optional)", inputs.practice, exercises),
      field("Attention checks (optional)", inputs.checks, exercises),
    ),
    h("div.row", submitButton("Create study")),
  );
}
