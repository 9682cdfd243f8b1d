// A collect study's preferences, the round that trains on them, and the blind study that tests it.
import { copyField, field, h } from "../shared/dom.js";
import { colourAt } from "../shared/plots.js";
import { live } from "./live.js";
import { curves } from "./plots.js";
import { stepButton } from "./steps.js";
import { copyButton, count, figure, hint } from "./widgets.js";

const STAGES = { loading: "Loading the model", training: "Training", checking: "Comparing the round with its parent" };

export function trainingCard(admin, study) {
  const limits = {
    max_steps: h("input", { type: "number", min: 1, placeholder: "By the number of pairs" }),
    check_items: h("input", { type: "number", min: 0, placeholder: "The usual number" }),
  };
  study.trainingSettings = () =>
    Object.fromEntries(Object.entries(limits).map(([key, input]) => [key, input.value ? input.valueAsNumber : null]));
  const settings = h(
    "details",
    h("summary", "Training settings"),
    h(
      "div.fields",
      field("Most steps", limits.max_steps),
      field("Prompts for the check", limits.check_items, "The round and its parent answer them, to show whether it learned. 0 skips this."),
    ),
  );

  function preferences({ preferences: { usable, left_out: leftOut, advice }, training, next, can_train: canTrain }) {
    const reasons = Object.entries(leftOut).map(([reason, pairs]) => `${reason} (${count(pairs)})`);
    return [
      figure("Usable preferences", count(usable)),
      reasons.length > 0 && hint(`Pairs left out: ${reasons.join(", ")}.`),
      advice && h("p", advice),
      canTrain && next.step !== "train" && h("div.row", stepButton(admin, study, "train")),
      training.elsewhere && [
        h("p", training.elsewhere, training.commands.length > 1 ? " Download a backup, and where you can train, run:" : " In a terminal, run:"),
        training.commands.map((command) => h("div.row", copyField(command, "Command"), copyButton("Copy", command))),
      ],
    ];
  }

  // It is cheap, and changes with every step.
  const job = live(() => admin.read("training"), (found) => found?.study === study.name && jobView(admin, found), Date.now);
  job.classList.add("silent");
  return h(
    "section.card.stack",
    h("h2", "Preferences and training"),
    study.statusRegion(({ preferences, training, next, can_train }) => ({ preferences, training, next, can_train }), preferences),
    study.shownIf(({ training }) => !training.elsewhere, settings),
    job,
  );
}

export function jobView(admin, job) {
  const { state, stage = "loading", step, steps, logged_steps: logged = [], losses = [] } = job;
  const loss = losses.length > 0 && curves("Loss", [{ name: "loss", colour: colourAt(0), steps: logged, values: losses }]);
  if (state === "failed") return h("p.warning", `Training failed. ${job.message}`);
  if (state === "stopped") return hint("Training was stopped, and no round was kept.");
  if (state === "done") return [h("h3", `${job.round} is trained`), h("p.text", job.message), loss];
  const stop = async () => {
    const effect = job.round ? `${job.round} is kept, without its check.` : "No round is kept. The preferences stay usable.";
    if (await admin.confirm("Stop training?", effect, "Stop training")) await admin.ask("stop-training");
  };
  const counted = stage === "training" && steps > 0;
  const doing = state === "stopping" ? "Stopping" : (STAGES[stage] ?? "Finishing");
  return [
    h(
      "div.row.spread",
      h("strong", counted ? `${doing}: step ${step} of at most ${steps}` : `${doing}…`),
      state === "running" && admin.button("", "Stop training", stop),
    ),
    h("progress", { ariaLabel: "Training", ...(counted && { value: step, max: steps }) }),
    loss,
    hint("It runs in a process of its own. Rating goes on, and you can close this page."),
  ];
}
