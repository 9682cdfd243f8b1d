// The form for a new study. Only its preview has the button that stores one, and any change removes the preview.
import { field, fill, formOf, h, submitButton } from "../shared/dom.js";
import { live } from "./live.js";
import { previewOf } from "./preview.js";
import { linesOf, uploads } from "./uploads.js";
import { folded, hint, section } from "./widgets.js";

const DESIGNS = {
  "all-pairs": ["Every two systems", "Each output meets every other. It suits two or three systems."],
  baseline: ["Each against the first", "The first system is the baseline, and the others do not meet."],
  sampled: ["A sample of the pairs", "A balanced draw for each item. It ranks many systems at a fixed cost."],
  single: ["One output at a time", "Raters score each output alone, and make no choice."],
};
const RUBRICS = { paper: "The paper's, for anchors", likert: "Answer quality, on Likert scales", file: "My own file" };

// The server's messages name the flags of the command line. Each is a field here.
const FIELDS_OF_FLAGS = {
  meetings: "Times a rater may meet an item",
  design: "Design",
  "pairs-per-item": "Pairs for each item",
  kind: "Raters give",
  rubric: "Rubric",
  purpose: "Purpose",
  columns: "Column names",
  sample: "How many items",
  stratify: "Stratified by",
};
const inFormWords = (text) =>
  text.replace(/--([a-z-]+)(?: (all|single|sampled|rubric|preference|likert|collect|evaluate)\b)?/g, (whole, flag, value) =>
    Object.hasOwn(FIELDS_OF_FLAGS, flag) ? `“${FIELDS_OF_FLAGS[flag]}”${value ? ` set to ${value}` : ""}` : whole,
  );

const select = (labels) => h("select", Object.entries(labels).map(([value, label]) => new Option(label, value)));
const number = (properties) => h("input", { type: "number", min: 1, ...properties });
const file = (properties = {}) => h("input", { type: "file", ...properties });
const sample = (fileName) => h("a", { href: new URL(`samples/${fileName}`, import.meta.url).href, download: fileName }, fileName);

export function newStudyView(admin) {
  let form, wished;
  // The form is built once, from the first answer, so that no later one wipes it.
  const options = live(
    () => admin.read("home"),
    (home) => {
      form ??= studyForm(admin, home, wished);
      form.follow(home);
      if (!holder.firstChild) fill(holder, form.element);
    },
  );
  const holder = h("div.stack");
  return { element: h("div.stack", options, holder), show: (wish) => (wished = wish.round ?? wished) };
}

// `round` has the number, name and parent of a round to test, and the study that trained it.
function studyForm(admin, home, round) {
  const defaults = home.default_systems;
  const inputs = {
    name: h("input", { required: true, maxLength: 80, value: round ? `${round.name} against ${round.parent}`.slice(0, 80) : "" }),
    purpose: select({ evaluate: "Evaluate systems", ...(!round && { collect: "Collect preferences to train on" }) }),
    items: select({ "built-in": "Built in, model-written", file: "My own file", saved: "Saved from the Compare tab" }),
    itemFile: file({ required: true }),
    count: number({ placeholder: "All" }),
    choice: select({ first: "The first ones", sample: "A random sample" }),
    stratify: h("input", { value: "level" }),
    source: select({
      ...(round && { round: `${round.name} against ${round.parent}` }),
      ...(defaults && { generate: "Generate on this server" }),
      upload: "Upload their outputs",
      ...(defaults && { both: "Generate some, and upload others" }),
    }),
    systems: h("textarea.code", { required: true, rows: 3, value: defaults?.evaluate.join("\n") ?? "" }),
    outputs: file({ multiple: true, required: true }),
    kind: select({ ...(round?.study && { "": `As in ${round.study}` }), rubric: "Scores and a choice", preference: "A choice only" }),
    rubric: select({ ...(round?.study && { "as-collected": `As in ${round.study}` }), ...RUBRICS }),
    rubricFile: file({ required: true }),
    design: select(Object.fromEntries(Object.entries(DESIGNS).map(([key, [label]]) => [key, label]))),
    pairs: number({ placeholder: "Half the systems" }),
    raters: number({ required: true, value: 3 }),
    meetings: h("input", { pattern: "\\d+|all" }),
    instructions: h("textarea", { rows: 3 }),
    practice: file(),
    practicePass: h("input", { pattern: "\\d+%?", placeholder: "None" }),
    checks: file(),
    checkPass: h("input", { pattern: "\\d+%?", placeholder: "None" }),
    columns: h("input", { placeholder: "prompt=Question, text=Answer" }),
    pay: number({ min: 0, step: "any", value: home.hourly_pay }),
  };

  // A field that does not apply is hidden and disabled, and `given` leaves it out.
  const conditions = [];
  const onlyIf = (test, element) => (conditions.push([test, element]), element);
  const is = (key, ...values) => () => values.includes(inputs[key].value);
  const given = (key) => (inputs[key].disabled ? null : inputs[key].value.trim() || null);
  const designHint = h("span");
  function showWhatApplies() {
    for (const [test, element] of conditions) {
      element.hidden = !test();
      for (const input of element.querySelectorAll("input, textarea, select")) input.disabled = element.hidden;
    }
    designHint.textContent = DESIGNS[inputs.design.value][1];
    inputs.meetings.placeholder = inputs.design.value === "single" ? "all" : "1";
  }
  inputs.purpose.oninput = () => {
    const untouched = Object.values(defaults ?? {}).some((systems) => systems.join("\n") === inputs.systems.value);
    if (untouched) inputs.systems.value = defaults[inputs.purpose.value].join("\n");
  };
  // Whoever uploads outputs has items of their own, as a rule.
  inputs.source.oninput = () => is("source", "upload")() && is("items", "built-in")() && (inputs.items.value = "file");

  async function read() {
    const files = await uploads(inputs.itemFile, inputs.rubricFile, inputs.practice, inputs.checks, inputs.outputs);
    const [[items], [rubric], [practice], [checks], outputs] = files;
    return {
      name: given("name"),
      purpose: given("purpose"),
      items: items ?? given("items"),
      [given("choice") === "sample" ? "sample" : "limit"]: given("count"),
      stratify: (given("stratify") ?? "").split(",").map((text) => text.trim()).filter(Boolean),
      round: is("source", "round")() ? round.number : null,
      systems: given("systems") ? linesOf(inputs.systems) : [],
      outputs,
      kind: inputs.kind.disabled ? "rubric" : given("kind"),
      rubric: rubric ?? given("rubric"),
      design: given("design"),
      pairs_per_item: given("pairs"),
      raters_per_pair: given("raters"),
      meetings: given("meetings"),
      instructions: inputs.instructions.value,
      practice,
      practice_pass: given("practicePass"),
      checks,
      check_pass: given("checkPass"),
      columns: given("columns") ?? "",
    };
  }

  const outcome = h("div.stack", { role: "status" });
  let edits = 0;
  const dropPreview = () => (edits++, fill(outcome));
  const preview = admin.act(
    async () => {
      fill(outcome, hint("Working…"));
      const [at, form] = [edits, await read()];
      const found = await admin.readSlow("preview", { form, hourly_pay: given("pay") });
      if (at !== edits) return;
      fill(outcome, previewOf(admin, form, { ...found, warnings: found.warnings.map(inFormWords) }));
      outcome.scrollIntoView({ block: "start" });
    },
    (text) => text && fill(outcome, h("p.outcome.problem", inFormWords(text))),
  );

  const savedList = onlyIf(is("items", "saved"), h("div"));
  function follow({ saved }) {
    const line = ({ id, prompt, canvas }) =>
      h("li", prompt, " ", h("code", canvas), " ", admin.button(".link", "Remove", () => admin.ask("forget", { key: id })));
    fill(savedList, saved.length ? h("ul", saved.map(line)) : hint("Nothing is saved yet. Press Save in the Compare tab."));
    if (is("items", "saved")()) dropPreview();
  }

  const sampleRubric = admin.download(".link", "rubric.toml", "rubric", { rubric: "likert" }, "rubric.toml");
  const fields = (...content) => h("div.fields", content);
  const passMark = (of, label, input) =>
    onlyIf(() => inputs[of].files.length > 0, field(label, input, "How many must be right, such as 2 or 80%. A rater who fails is stopped."));
  const form = formOf(
    ".stack",
    preview,
    section("New study", fields(field("Name", inputs.name, "Raters never see it."), field("Purpose", inputs.purpose))),
    section(
      "Systems",
      fields(
        field("Where their outputs come from", inputs.source),
        onlyIf(
          is("source", "generate", "both"),
          field("Systems to generate with", inputs.systems, "One a line, such as round-1, cool:temperature=0.2 or graft:seeds=3."),
        ),
        onlyIf(
          is("source", "upload", "both"),
          field("Output files", inputs.outputs, [
            "One for each system, named after it, with the columns id and text. Samples: ",
            [sample("concise.csv"), " and ", sample("vivid.csv"), "."],
          ]),
        ),
      ),
    ),
    section(
      "Items",
      fields(
        field("Items", inputs.items),
        onlyIf(
          is("items", "file"),
          field("Item file", inputs.itemFile, [`${home.file_kinds}, with a prompt column. Sample: `, sample("items.csv"), "."]),
        ),
        field("How many items", inputs.count),
        onlyIf(() => inputs.count.value, field("Which ones", inputs.choice)),
        onlyIf(() => given("choice") === "sample", field("Stratified by", inputs.stratify, "The level, or columns of your file.")),
      ),
      savedList,
    ),
    section(
      "Rating",
      fields(
        field("Design", inputs.design, designHint),
        onlyIf(is("design", "sampled"), field("Pairs for each item", inputs.pairs)),
        onlyIf(() => !is("design", "single")(), field("Raters give", inputs.kind)),
        field("Raters for each pair", inputs.raters),
      ),
      fields(
        field("Rubric", inputs.rubric),
        onlyIf(is("rubric", "file"), field("Rubric file", inputs.rubricFile, ["Your own criteria and scales. Sample: ", sampleRubric, "."])),
        field("Times a rater may meet an item", inputs.meetings, "A number, or all. With more, fewer raters are needed."),
        field("Pay for an hour", inputs.pay, "Only to estimate the cost."),
      ),
    ),
    folded(
      "Instructions, practice and attention checks",
      field("Your instructions to raters", inputs.instructions),
      fields(
        field("Practice pairs", inputs.practice, ["Items with the columns a, b and answer. Sample: ", sample("practice.csv"), "."]),
        passMark("practice", "Pass mark for practice", inputs.practicePass),
      ),
      fields(
        field("Attention checks", inputs.checks, "A file of the same form. They are mixed in with the study's pairs."),
        passMark("checks", "Pass mark for the checks", inputs.checkPass),
      ),
    ),
    folded("Column names", field("Columns that your files name otherwise", inputs.columns, "Write ours=yours, with commas between them.")),
    h("div.row", submitButton("Preview"), h("span.hint", "Nothing is stored until you have seen the preview.")),
  );
  form.oninput = () => (showWhatApplies(), dropPreview());
  // A browser cannot point at a field that is folded away.
  form.addEventListener("invalid", ({ target }) => /** @type {any} */ (target).closest("details")?.setAttribute("open", ""), true);
  if (!defaults) inputs.items.value = "file";
  showWhatApplies();
  if (round) setTimeout(preview);
  return { element: h("div.stack", form, outcome), follow };
}
