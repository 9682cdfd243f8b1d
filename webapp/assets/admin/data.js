// A study's data: taking it out, bringing ratings in, and renaming, archiving or deleting it.
import { field, h } from "../shared/dom.js";
import { BACKUP_NOTE, downloadBackup } from "./backups.js";
import { stepButton } from "./steps.js";
import { uploads } from "./uploads.js";
import { hint, section } from "./widgets.js";

export function dataPart(admin, study) {
  const exports = (state) =>
    section(
      "Download",
      h(
        "div.row",
        study.download(".primary", "Export as CSV", "export", { format: "csv" }, "-csv.zip"),
        study.download("", "Export as JSON Lines", "export", { format: "jsonl" }, "-jsonl.zip"),
        state === "unblinded" && study.download("", "Dataset to publish", "export", { format: "csv", release: true }, "-dataset.zip"),
        downloadBackup(admin, ""),
      ),
      hint(
        "An export is a zip with a sheet of ratings, the preferences, and the tables to import it again. ",
        state === "unblinded" ? "The dataset adds a card, the raters' instructions and a citation." : "Until you unblind, it names no system.",
      ),
      hint(BACKUP_NOTE),
    );

  const keeping = ({ archived, can_delete: canDelete }) => [
    h("div.row", stepButton(admin, study, archived ? "unarchive" : "archive"), canDelete && stepButton(admin, study, "delete")),
    hint("Archiving closes the study and folds it away in the list. Only a study without ratings can be deleted."),
  ];

  const newName = h("input", { required: true, maxLength: 80, value: study.name });
  async function rename() {
    const name = newName.value.trim();
    if (name === study.name) return "";
    await study.ask("rename", { new_name: name });
    admin.discard("study", study.name);
    admin.go("study", { name, part: "data" });
  }

  return [
    study.statusRegion(({ state }) => state, exports),
    section("Import ratings made elsewhere", importForm(admin, study)),
    section(
      "Rename, archive or delete",
      admin.form("", "Rename", rename, h("div.fields", field("Name", newName, "Raters' links keep working."))),
      study.statusRegion(({ archived, can_delete }) => ({ archived, can_delete }), keeping),
    ),
  ];
}

function importForm(admin, study) {
  const file = h("input", { type: "file", required: true });
  const taskFile = h("input", { type: "file" });
  const columns = h("input", { placeholder: "rater=Worker, item=Question" });
  const scripted = h("input", { type: "checkbox" });
  async function send() {
    const [[ratings], [tasks]] = await uploads(file, taskFile);
    const fields = { ratings, tasks, columns: columns.value, scripted: scripted.checked };
    const found = await study.ask("import-ratings", { ...fields, dry_run: true });
    if (!(await admin.confirm(`Import ${ratings.name}?`, found, "Import"))) return "";
    const done = await study.ask("import-ratings", fields);
    file.value = taskFile.value = "";
    return done.at(-1);
  }
  return admin.form(
    "",
    "Import ratings",
    send,
    h(
      "div.fields",
      field("File of ratings", file, "A spreadsheet, or an export of MTurk, Label Studio, Potato or Qualtrics."),
      field("File of tasks (optional)", taskFile, "What the platform was given, if its export does not repeat it."),
      field("Its column names (optional)", columns, "Only where they are not recognised."),
    ),
    h("label.check", scripted, "A script made these ratings, not people"),
  );
}
