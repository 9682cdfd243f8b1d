// Lines over training steps, one for each round.
import { h } from "./study_shared.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [480, 210, 40, 14, 10, 36];
const MOST_POINTS = 25;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(2));
  return element;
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

// Round numbers that take in 0 and all the values.
function ticks(values, least) {
  const [low, high] = [Math.min(0, ...values), Math.max(least, ...values)];
  const rough = Math.max((high - low) / 5, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

// Each line has a name, a colour, steps and values.
export function curves(title, lines) {
  const drawn = lines.filter(({ values }) => values.length > 0);
  const points = drawn.map(({ steps, values }) => thinned(steps, values));
  const [across, up] = [1, 0.01].map((least, axis) =>
    ticks(
      points.flat().map((point) => point[axis]),
      least,
    ),
  );
  const x = (step) => LEFT + (step / across.at(-1)) * (WIDTH - LEFT - RIGHT);
  const y = (value) => TOP + ((up.at(-1) - value) / (up.at(-1) - up[0])) * (HEIGHT - TOP - BOTTOM);
  const label = (text, atX, atY, anchor) => svg("text", { x: atX, y: atY, "text-anchor": anchor }, text);
  const line = ({ name, colour }, index) => {
    // The first point twice, so that a single step still shows.
    const path = [points[index][0], ...points[index]].map(([step, value]) => `${x(step)},${y(value)}`);
    return svg("polyline", { points: path.join(" "), stroke: colour }, svg("title", {}, name));
  };
  const plot = svg(
    "svg",
    { class: "curves", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    up.map((tick) => [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick) }),
      label(tick, LEFT - 6, y(tick) + 4, "end"),
    ]),
    across.map((tick) => label(tick, x(tick), HEIGHT - 20, "middle")),
    label("step", (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 4, "middle"),
    drawn.map(line),
  );
  return h("figure", h("figcaption", title), plot);
}
