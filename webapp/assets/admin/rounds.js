// The Rounds view: how each round trained, and how it fares blind against its parent.
import { h } from "../shared/dom.js";
import { percent, plural } from "../shared/format.js";
import { colourAt, dotPlot, swatch } from "../shared/plots.js";
import { createStudy } from "./create.js";
import { curves, inPercent } from "./plots.js";
import { section, table } from "./tables.js";

export function roundsPage(admin, home, found) {
  const rounds = found.map((round) => ({
    ...round,
    colour: colourAt(round.number - 1),
    parent: round.parent === "none" ? "vanilla" : round.parent,
  }));
  const next = h(
    "p.hint",
    "To train a round, make a study that collects preferences, close it once it is rated, and run ",
    h("code", "graftlab train dpo"),
    ".",
  );
  if (!rounds.length) return section("Rounds", h("p", "There are no rounds yet."), next);

  function newStudy(round) {
    const stem = `${round.name} against ${round.parent}`.slice(0, 70).trim();
    let name = stem;
    for (let count = 2; home.studies.includes(name); count++) name = `${stem} (${count})`;
    const design = { kind: "preference", purpose: "evaluate", raters_per_pair: 3, items: "built-in" };
    return createStudy(admin, { name, round: round.number, ...design });
  }

  function row(round) {
    const held = round.held_out;
    const bounds = held && held.low !== null ? ` (${percent(held.low)} to ${percent(held.high)})` : "";
    const link = ({ name, state }) =>
      h("div", admin.button(".link", name, () => admin.open(name)), h(`span.badge.${state}`, state));
    return [
      [swatch(round.colour), round.name],
      round.parent,
      round.pairs,
      round.labels.map((label) => h("div.labels", label)),
      held ? `${percent(held.value)}${bounds} of ${plural(held.pairs, "pair")}` : "–",
      round.studies.map(link),
      home.default_systems && admin.button(".link", `Study against ${round.parent}`, () => newStudy(round)),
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
  const header = ["Round", "Parent", "Pairs", "Labels", "Held-out accuracy", "Blind studies", "Action"];
  return [
    section("Rounds", table(header, rounds.map(row)), next),
    section(
      "Training",
      h("div.plots", curves("Loss", lines("losses")), curves("Reward margin", lines("margins"))),
      h("p.hint", "A round's reference is its parent, so its loss starts at ln 2 and its margin at 0."),
    ),
    section(
      "Against the parent",
      dotPlot("Blind win rate, with its 95% interval", wins, "%"),
      h("p.hint", "A tie counts half. A study's result shows here once it is unblinded."),
    ),
  ];
}
