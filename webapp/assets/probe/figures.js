// The sweep's plot with its table, and the map. Both give Anchor Mass in per cent.
import { h } from "../shared/dom.js";
import { PLOT_MARGIN, colourAt, heatMap, linePlot, swatch } from "../shared/plots.js";

// Each α has an equal share of the width, in the plot and in the table under it.
export function sweepFigure(points, names, alphas, width) {
  const lines = names.map((name, index) => ({
    name,
    colour: colourAt(index),
    points: points.map((point) => [point.alpha, 100 * [point.vanilla, point.graft][index]]),
    dashed: index === 0,
    dots: true,
  }));
  const half = (alphas[1] - alphas[0]) / 2;
  const across = { title: "Attention bias α", ticks: alphas, range: [alphas[0] - half, alphas.at(-1) + half] };
  const up = { title: "Anchor Mass", ticks: [0, 25, 50, 75, 100], unit: "%" };
  const head = h("tr.unseen", ["α", ...alphas].map((text) => h("th", { scope: "col" }, text)));
  const row = ({ name, points: values }) =>
    h("tr", h("th", { scope: "row" }, name), alphas.map((_, at) => h("td", values[at] && `${values[at][1].toFixed(1)}%`)));
  return [
    h("div.legend", lines.map(({ name, colour }) => h("span", swatch(colour), name))),
    linePlot("A line plot of the table below", lines, { across, up, width, height: 240, right: 0 }),
    h("table.grid", h("colgroup", h("col", { style: `width: ${PLOT_MARGIN}px` })), h("tbody", head, lines.map(row))),
  ];
}

export function differenceMap(point, points, names) {
  // A few extreme cells would wash out all the rest, so they lie beyond the scale's end.
  const sizes = points.flatMap(({ difference }) => difference.flat().map(Math.abs)).sort((one, other) => one - other);
  const largest = sizes[Math.floor(0.95 * sizes.length)];
  const rows = point.difference.map((row, layer) => [layer + 1, row.map((value) => 100 * value)]).reverse();
  const digits = { minimumFractionDigits: 1, maximumFractionDigits: 1 };
  return heatMap(rows, {
    up: "Layer",
    across: "Share of the steps done",
    columns: point.difference[0].map((_, index, all) => `${(100 * index) / (all.length - 1)}%`),
    limit: Math.max(1, Math.ceil(100 * largest)),
    write: (value) => value.toLocaleString("en", { signDisplay: "exceptZero", ...digits }).replace("-", "−"),
    ends: names.map((name) => `${name} looks more`),
  });
}
