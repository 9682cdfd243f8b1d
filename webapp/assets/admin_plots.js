// A report's figures as dots with their 95% intervals.
import { h } from "./study_shared.js";

const COLOURS = ["#2f86eb", "#e8710a", "#12a06a", "#9a5cf0", "#d6457f", "#8a8f98"];
export const colourAt = (index) => COLOURS[index % COLOURS.length];

// An estimate's shares, on the scale of a dot plot.
export function inPercent({ value, low, high }) {
  const scaled = (share) => (share === null ? null : 100 * share);
  return { value: scaled(value), low: scaled(low), high: scaled(high) };
}

// Each row has a label, a value and its bounds, on a scale from 0 to 100.
export function dotPlot(title, rows, unit) {
  const at = (element, from, to = from) => {
    Object.assign(element.style, { left: `${from}%`, width: to > from ? `${to - from}%` : "" });
    return element;
  };
  const row = ({ group, label, colour, value, low, high }, index) => {
    const track = h("div.track", low !== null && at(h("span.interval"), low, high), at(h("span.dot"), value));
    track.style.color = colour;
    const heading = group !== rows[index - 1]?.group && h("h4", group);
    return [heading, h("span.name", label), track, h("span.value", value.toFixed(1) + unit)];
  };
  const axis = h(
    "div.axis",
    [0, 25, 50, 75, 100].map((tick) => at(h("span", `${tick}${unit}`), tick)),
  );
  return (
    rows.length > 0 &&
    h("figure", h("figcaption", h("h3", title)), h("div.plot", rows.map(row), h("span"), axis))
  );
}

export function plots(report, panel) {
  const colourOf = (system) => colourAt(report.systems.indexOf(system));
  const groupOf = ({ level, dimension }) => (dimension === "Overall" ? `Overall (${level})` : level);
  const totals = panel.scores
    .filter(({ dimension }) => ["total", "Overall"].includes(dimension))
    .map((score) => ({
      ...score,
      group: groupOf(score),
      label: score.system,
      colour: colourOf(score.system),
    }))
    .sort((one, other) => one.group.localeCompare(other.group));
  const wins = panel.win_rates.map(({ first, second, level, ...rate }) => ({
    group: `${first} against ${second}`,
    label: level,
    colour: colourOf(first),
    ...inPercent(rate),
  }));
  return h(
    "div.plots",
    dotPlot(`Total score (${panel.name})`, totals, ""),
    dotPlot(`Win rate of the first system (${panel.name})`, wins, "%"),
  );
}
