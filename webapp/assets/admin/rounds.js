// The Rounds view: how each round trained, and how it fares blind against its parent.
import { h } from "../shared/dom.js";
import { percent, plural } from "../shared/format.js";
import { colourAt, dotPlot, swatch } from "../shared/plots.js";
import { live } from "./live.js";
import { curves, inPercent } from "./plots.js";
import { testRound } from "./steps.js";
import { jobView } from "./training.js";
import { badge, hint, section, table } from "./widgets.js";

export function roundsView(admin) {
  const load = () => Promise.all([admin.read("home"), admin.readSlow("rounds")]);
  const running = (job) => ["running", "stopping"].includes(job?.state) && section(`Training on ${job.study}`, jobView(admin, job));
  const job = live(() => admin.read("training"), running, Date.now);
  job.classList.add("silent");
  return { element: h("div.stack", job, live(load, ([home, rounds]) => draw(admin, home, rounds))) };
}

// What the check after training found, with some of the answers that it rests on.
function check({ name, parent, verdict, samples }) {
  const answer = (who, text) => h("div", h("h4", who), h("p.text", text));
  const sample = (one) => [h("strong", one.prompt), h("div.samples", answer(parent, one.parent), answer(name, one.trained))];
  return section(
    `Did ${name} learn?`,
    verdict.map((line) => h(line.startsWith("Warning") ? "p.warning" : "p", line)),
    samples.length > 0 && h("details", h("summary", "Answers side by side"), h("div.stack", samples.map(sample))),
  );
}

function draw(admin, home, found) {
  const rounds = found.map((round) => ({
    ...round,
    colour: colourAt(round.number - 1),
    parent: round.parent === "none" ? "vanilla" : round.parent,
  }));
  const next = hint("To train a round, make a study that collects preferences. Its overview has the button once some are in.");
  if (!rounds.length) return section("Rounds", h("p", "There are no rounds yet."), next);

  function row(round) {
    const held = round.held_out;
    const bounds = held && held.low !== null ? ` (${percent(held.low)} to ${percent(held.high)})` : "";
    const link = ({ name, state }) =>
      h("div", admin.button(".link", name, () => admin.go("study", { name })), badge(state));
    return [
      [swatch(round.colour), round.name],
      round.parent,
      round.pairs,
      round.labels.map((label) => h("div", label)),
      held ? `${percent(held.value)}${bounds} of ${plural(held.pairs, "pair")}` : "–",
      round.studies.map(link),
      h("div.actions", home.default_systems && admin.button(".link", `Study against ${round.parent}`, () => testRound(admin, round))),
    ];
  }

  const lines = (key) => rounds.map((round) => ({ ...round, steps: round.logged_steps, values: round[key] }));
  const wins = rounds.flatMap(({ name, parent, colour, studies }) =>
    studies.flatMap((study) =>
      study.win_rates.map((rate) => ({
        group: `${name} against ${parent}`,
        label: `${studies.length > 1 ? `${study.name}: ` : ""}${rate.panel}, ${plural(rate.items, "item")}`,
        colour,
        ...inPercent(rate),
      })),
    ),
  );
  const header = ["Round", "Parent", "Pairs", "Labels", "Held-out accuracy", "Blind studies", "Actions"];
  return [
    section("Rounds", table(header, rounds.map(row), ".cards"), next),
    rounds.filter(({ verdict }) => verdict.length > 0).map(check).reverse(),
    section(
      "Training",
      h("div.plots", curves("Loss", lines("losses")), curves("Reward margin", lines("margins"))),
      h("p.hint", "A round's reference is its parent, so its loss starts at ln 2 and its margin at 0."),
    ),
    section(
      "Against the parent",
      dotPlot("Blind win rate, with its 95% interval", wins, "%", { marks: [50] }),
      h("p.hint", "A tie counts half. A study's result shows here once it is unblinded."),
    ),
  ];
}
