const SIDES = { vanilla: "Vanilla", graft: "Graft" };

function draw(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const sidesOf = (point) => Object.keys(SIDES).filter((side) => point[side] !== null);

function sweepPlot(points) {
  const x = (alpha) => 44 + (420 * alpha) / ALPHAS.at(-1);
  const y = (mass) => 270 - 260 * mass;
  const label = (text, left, top, anchor) => draw("text", { x: left, y: top, "text-anchor": anchor }, text);
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((mass) => [
    draw("line", { x1: x(0), x2: x(ALPHAS.at(-1)), y1: y(mass), y2: y(mass) }),
    label(mass.toFixed(2), x(0) - 8, y(mass) + 4, "end"),
  ]);
  const ticks = ALPHAS.map((alpha) => label(`α = ${alpha}`, x(alpha), 292, "middle"));
  const lines = sidesOf(points[0]).map((side, index) =>
    draw(
      "g",
      { class: side },
      draw("polyline", { points: points.map((point) => `${x(point.alpha)},${y(point[side])}`).join(" ") }),
      ...points.map((point) => draw("circle", { cx: x(point.alpha), cy: y(point[side]), r: 4 })),
      label(`● ${SIDES[side]}`, x(0) + 10, 32 + 18 * index, "start"),
    ),
  );
  const plot = { viewBox: "0 0 490 300", role: "img", "aria-label": "A line plot of the table below" };
  return [draw("svg", plot, ...grid, ...ticks, ...lines), sweepTable(points)];
}

function table(corner, columns, rows) {
  const head = make("tr", {}, ...[corner, ...columns].map((text) => make("th", { scope: "col" }, text)));
  const body = rows.map(([name, cells]) => make("tr", {}, make("th", { scope: "row" }, name), ...cells));
  return make("table", {}, head, ...body);
}

function sweepTable(points) {
  const cells = (side) => points.map((point) => make("td", {}, point[side].toFixed(3)));
  const rows = sidesOf(points[0]).map((side) => [SIDES[side], cells(side)]);
  return table("α", points.map((point) => `${point.alpha}`), rows);
}

function differenceMap(difference) {
  const largest = Math.max(1e-9, ...difference.flat().map(Math.abs));
  const cell = (value) => {
    const tint = `color-mix(in srgb, ${value > 0 ? "#e8710a" : "#2f86eb"} ${(70 * Math.abs(value)) / largest}%, transparent)`;
    const text = (100 * value).toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 });
    return make("td", { style: `background: ${tint}` }, text);
  };
  const steps = difference[0].map((_, index, all) => `${(100 * index) / (all.length - 1)}%`);
  return table("Layer", steps, difference.map((row, layer) => [`${layer + 1}`, row.map(cell)]).reverse());
}
