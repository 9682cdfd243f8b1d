// What concerns the whole home: backups, restoring one, and importing an exported study.
import { field, h } from "../shared/dom.js";
import { live } from "./live.js";
import { about, folded, hint, section, table, when } from "./widgets.js";

export const downloadBackup = (admin, selector) =>
  admin.download(selector, "Download a backup", "download-backup", {}, "graftlab-backup.db");
export const BACKUP_NOTE =
  "A backup is one file with every study, rating and round. It holds raters' names and says which system is which, so keep it private.";

export function backupsView(admin) {
  async function restore(name, send) {
    const effects = [
      "It replaces every study and rating on this server, and ratings made since the backup no longer count.",
      "What it replaces is kept under “Backups on the server”, from where you can put it back.",
    ];
    if (!(await admin.confirm(`Restore ${name}?`, effects, "Restore"))) return "";
    const studies = await send();
    return `Restored. Studies: ${studies.join(", ") || "none"}.`;
  }

  const backup = h("input", { type: "file", required: true });
  const restoreUpload = () => {
    const [file] = backup.files;
    return restore(file.name, () => admin.ask("restore", { file_name: file.name }, { file }));
  };

  const exported = h("input", { type: "file", required: true, accept: ".zip" });
  const newName = h("input", { maxLength: 80, placeholder: "Its own name" });
  async function importStudy() {
    const [[file], typed] = [exported.files, newName.value.trim()];
    const name = await admin.ask("import", { file_name: file.name, ...(typed && { name: typed }) }, { file });
    exported.value = newName.value = "";
    admin.go("study", { name, part: "overview" });
  }

  const keptRow = ({ name, at, size, reason }) => [
    when(at),
    reason,
    `${(size / 2 ** 20).toFixed(1)} MB`,
    h(
      "div.actions",
      about(name, admin.download(".link", "Download", "download-backup", { kept: name }, name)),
      about(name, admin.button(".link", "Restore", () => restore(`the backup of ${when(at)}`, () => admin.ask("restore-kept", { kept: name })))),
    ),
  ];
  const kept = live(
    () => admin.read("backups"),
    (found) => (found.length ? table(["Made", "Why", "Size", "Actions"], found.map(keptRow), ".cards") : hint("There are none.")),
  );

  const backUp = async () => `Backed up to ${await admin.ask("backup")}`;
  const element = h(
    "div.stack",
    section("Back up", hint(BACKUP_NOTE), h("div.row", downloadBackup(admin, ".primary"), admin.button("", "Back up on the server", backUp))),
    section(
      "Import a study",
      hint("This adds one study from an export, and changes no other. An export holds no links, so raters need new ones."),
      admin.form("", "Import", importStudy, h("div.fields", field("Exported study (.zip)", exported), field("New name (optional)", newName))),
    ),
    section("Restore a backup", admin.form("", "Restore", restoreUpload, h("div.fields", field("Backup file (.db)", backup)))),
    folded("Backups on the server", kept),
  );
  return { element };
}
