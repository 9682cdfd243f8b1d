// The one way in which the pages draw figures: lines, dots with intervals, and heat maps.
import { h } from "./dom.js";

const COLOURS = ["#2f86eb", "#e8710a", "#12a06a", "#9a5cf0", "#d6457f", "#8a8f98"];
export const colourAt = (index) => COLOURS[index % COLOURS.length];

const [RIGHT, TOP, BOTTOM] = [14, 10, 36];
export const PLOT_MARGIN = 56;

// Round numbers that take in 0 and all the values.
export function roundTicks(values, least) {
  const [low, high] = [Math.min(0, ...values), Math.max(least, ...values)];
  const rough = Math.max((high - low) / 5, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

// An axis has a title and ticks, and may have a range and a unit. A line has a name, a colour
// and points, and may be `dashed` or have `dots`.
export function linePlot(title, lines, { across, up, width = 480, height = 210, right = RIGHT }) {
  const scale = ({ ticks, range = [ticks[0], ticks.at(-1)] }, from, to) => (value) =>
    from + ((value - range[0]) / (range[1] - range[0])) * (to - from);
  const [x, y] = [scale(across, PLOT_MARGIN, width - right), scale(up, height - BOTTOM, TOP)];
  const label = (text, atX, atY, anchor, more) => h("text", { x: atX, y: atY, "text-anchor": anchor, ...more }, text);
  const line = ({ name, colour, points, dashed, dots }) => {
    // The first point twice, so that a single one still shows.
    const path = [points[0], ...points].map(([one, other]) => `${x(one)},${y(other)}`).join(" ");
    return [
      h("polyline", { points: path, stroke: colour, "stroke-dasharray": dashed ? "6 5" : "none" }, h("title", name)),
      dots && points.map(([one, other]) => h("circle", { cx: x(one), cy: y(other), r: 4, fill: colour })),
    ];
  };
  return h(
    "svg.curves",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    up.ticks.map((tick) => [
      h("line", { x1: PLOT_MARGIN, x2: width - right, y1: y(tick), y2: y(tick) }),
      label(`${tick}${up.unit ?? ""}`, PLOT_MARGIN - 6, y(tick) + 4, "end"),
    ]),
    across.ticks.map((tick) => label(tick, x(tick), height - 20, "middle")),
    label(across.title, (PLOT_MARGIN + width - right) / 2, height - 4, "middle"),
    up.title && label(up.title, (BOTTOM - TOP - height) / 2, 11, "middle", { transform: "rotate(-90)" }),
    lines.map(line),
  );
}

export const swatch = (colour) => h("span.swatch", { style: `background: ${colour}` });

// Each row has a label, a value and its bounds. The ticks are evenly spaced, and `marks` are dashed lines.
export function dotPlot(title, rows, unit, { ticks = [0, 25, 50, 75, 100], marks = [], digits = 1 } = {}) {
  const place = (value) => 100 * Math.min(1, Math.max(0, (value - ticks[0]) / (ticks.at(-1) - ticks[0])));
  const at = (element, from, to = from) => {
    Object.assign(element.style, { left: `${place(from)}%`, width: to > from ? `${place(to) - place(from)}%` : "" });
    return element;
  };
  const write = (value) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "") + unit;
  const row = ({ group, label, colour, value, low, high }, index) => {
    const track = h(
      "div.track",
      low !== null && { title: `95% interval: ${write(low)} to ${write(high)}` },
      marks.map((mark) => at(h("span.mark"), mark)),
      low !== null && at(h("span.interval"), low, high),
      at(h("span.dot"), value),
    );
    Object.assign(track.style, { color: colour, backgroundSize: `${100 / (ticks.length - 1)}%` });
    const heading = group && group !== rows[index - 1]?.group && h("h4", group);
    return [heading, h("span.name", label), track, h("span.value", write(value))];
  };
  const axis = h("div.axis", ticks.map((tick) => at(h("span", `${tick}${unit}`), tick)));
  return (
    rows.length > 0 &&
    h("figure", h("figcaption", h("h3", title)), h("div.plot", rows.map(row), h("span"), axis))
  );
}

// Rows of a name and values. Colour is full from plus or minus `limit`, and `write` gives a value's text.
export function heatMap(rows, { columns, across, up, limit, write, ends }) {
  const tint = (value) =>
    `color-mix(in srgb, ${colourAt(value > 0 ? 1 : 0)} ${70 * Math.min(1, Math.abs(value) / limit)}%, transparent)`;
  const cell = (value) => h("td", { style: `background: ${tint(value)}` }, write(value));
  const head = [
    h("tr", h("th"), h("th", { colSpan: columns.length, scope: "colgroup" }, across)),
    h("tr", [up, ...columns].map((text) => h("th", { scope: "col" }, text))),
  ];
  const body = rows.map(([name, values]) => h("tr", h("th", { scope: "row" }, name), values.map(cell)));
  const ramp = `background: linear-gradient(90deg, ${tint(-limit)}, transparent, ${tint(limit)})`;
  const legend = h(
    "div.ramp",
    h("div", { style: ramp }, [-limit, 0, limit].map((value) => h("span", write(value)))),
    h("div.hint", ends.map((text) => h("span", text))),
  );
  return [legend, h("table.grid", h("thead", head), h("tbody", body))];
}
