// A report's figures and a round's training, as plots.
import { h } from "../shared/dom.js";
import { colourAt, dotPlot, linePlot, roundTicks } from "../shared/plots.js";

const MOST_POINTS = 25;

// An estimate's shares, on the scale of a dot plot.
export function inPercent({ value, low, high }) {
  const scaled = (share) => (share === null ? null : 100 * share);
  return { value: scaled(value), low: scaled(low), high: scaled(high) };
}

const coloursOf = (report) => (system) => colourAt(report.systems.indexOf(system));

// A user's rubric has a scale of its own.
const ticksFor = (rows) => roundTicks(rows.map(({ value, high }) => high ?? value), 1);

export function rankingPlot(report, panel) {
  const rows = panel.ranking.map((rank, index) => ({ ...rank, label: `${index + 1}. ${rank.system}`, colour: coloursOf(report)(rank.system) }));
  if (panel.ranked_by === "total") return dotPlot("Ranking", rows, "", { ticks: ticksFor(rows) });
  return dotPlot("Ranking", rows.map((row) => ({ ...row, ...inPercent(row) })), "%", { marks: [50], digits: 0 });
}

export function scorePlots(report, panel) {
  const colourOf = coloursOf(report);
  const groupOf = ({ level, dimension }) => (dimension === "Overall" ? `Overall (${level})` : (level ?? ""));
  const totals = panel.scores
    .filter(({ dimension }) => ["total", "Overall"].includes(dimension))
    .map((score) => ({
      ...score,
      group: groupOf(score),
      label: score.system,
      colour: colourOf(score.system),
    }))
    .sort((one, other) => one.group.localeCompare(other.group));
  const wins = panel.win_rates.map((rate) => ({
    group: `${rate.first} against ${rate.second}`,
    label: rate.level,
    colour: colourOf(rate.first),
    ...inPercent(rate),
  }));
  return [
    dotPlot(`Total score (${panel.name})`, totals, "", { ticks: ticksFor(totals) }),
    dotPlot(`Win rate of the first system (${panel.name})`, wins, "%", { marks: [50] }),
  ];
}

// One step's batch is noisy, so after the first step a point is the mean of a run of steps.
function thinned(steps, values) {
  const size = Math.ceil((steps.length - 1) / MOST_POINTS);
  const points = [[steps[0], values[0]]];
  for (let first = 1; first < steps.length; first += size) {
    const run = values.slice(first, first + size);
    points.push([steps[first + run.length - 1], run.reduce((sum, value) => sum + value) / run.length]);
  }
  return points;
}

// Each round has a name, a colour, steps and values.
export function curves(title, rounds) {
  const lines = rounds
    .filter(({ values }) => values.length > 0)
    .map((round) => ({ ...round, points: thinned(round.steps, round.values) }));
  const along = (axis) => lines.flatMap(({ points }) => points.map((point) => point[axis]));
  const [across, up] = [{ title: "step", ticks: roundTicks(along(0), 1) }, { ticks: roundTicks(along(1), 0.01) }];
  return h("figure", h("figcaption", title), linePlot(title, lines, { across, up }));
}
