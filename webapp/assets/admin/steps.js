// The steps of a study's life. Each asks first if it cannot be undone, wherever its button stands.
import { plural } from "../shared/format.js";
import { count } from "./widgets.js";

function unfinished({ generated, items, ratings, ratings_wanted: wanted, pairs_held: held }) {
  return [
    ratings < wanted && `Rating is unfinished: ${count(ratings)} of ${plural(wanted, "rating")} are in.`,
    generated < items && `Only ${count(generated)} of ${plural(items, "item")} have their outputs.`,
    held > 0 && `Held back, and seen by no rater: ${plural(held, "pair")}.`,
  ];
}

const STEPS = {
  resume: { label: "Resume generating", call: ["resume"] },
  stop: { label: "Stop generating", call: ["stop"] },
  adjudicate: {
    label: "Add a rater to undecided pairs",
    call: ["adjudicate"],
    warn: (status) => [`${plural(status.undecided, "pair")} will each want one more rating, from someone new to the pair.`],
  },
  close: {
    label: "Close study",
    call: ["close", { closed: true }],
    warn: (status) =>
      unfinished(status).some(Boolean) && [...unfinished(status), "Rating and generation stop at once. You can reopen the study."],
  },
  reopen: { label: "Reopen", call: ["close", { closed: false }] },
  unblind: {
    label: "Unblind",
    call: ["unblind"],
    warn: (status) => [...unfinished(status), "Unblinding shows which system is which, and ends rating for good."],
    after: (admin, study) => study.open("results"),
  },
  train: {
    label: "Train a round",
    call: ["train"],
    fields: (study) => study.trainingSettings?.(),
    warn: ({ preferences: { usable, advice } }) => [
      `The round trains on ${plural(usable, "preference")}. ${advice}`,
      "It loads a second copy of the model, and slows generation until it ends. Rating goes on.",
    ],
    after: (admin, study) => study.open("overview"),
  },
  archive: {
    label: "Archive",
    call: ["archive", { archived: true }],
    warn: (status) => status.state === "open" && [...unfinished(status), "Archiving closes the study, so rating stops at once."],
  },
  unarchive: { label: "Take out of the archive", call: ["archive", { archived: false }] },
  delete: {
    label: "Delete",
    call: ["delete"],
    warn: () => ["The study, its outputs and its raters' links go for good."],
    after: (admin, study) => (admin.discard("study", study.name), admin.go("studies")),
  },
};

// This only fills in the form, whose preview comes before anything is generated.
export function testRound(admin, round) {
  admin.discard("create");
  admin.go("create", { round });
}

// A step that is not listed above is the name of a part to go to.
export function stepButton(admin, study, step, selector = "", label = null) {
  if (step === "test") return admin.button(selector, label, () => testRound(admin, study.status.round));
  if (!STEPS[step]) return admin.button(selector, label, () => study.open(step));
  const { call: [action, fixed], fields, warn, after } = STEPS[step];
  label ??= STEPS[step].label;
  return admin.button(selector, label, async () => {
    const warnings = warn?.(await admin.readSlow("status", { name: study.name }));
    if (warnings && !(await admin.confirm(`${study.name}: ${label.toLowerCase()}?`, warnings, label))) return;
    await study.ask(action, fields?.(study) ?? fixed);
    after?.(admin, study);
  });
}
