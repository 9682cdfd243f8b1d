const [picker, slider] = [find(".picker"), find(".replay input")];
let points = [];
let adapter = null;

function show() {
  find(".results").hidden = !points.length;
  if (!points.length) return;
  slider.max = points.length - 1;
  const point = points[slider.valueAsNumber];
  find(".replay output").textContent = `α = ${point.alpha}`;
  find(".sweep").replaceChildren(...sweepPlot(points));
  find(".map").replaceChildren(point.difference ? differenceMap(point.difference) : "The map needs an adapter.");
  const answer = (side, index) =>
    make("section", { class: "side" }, make("h3", {}, SIDES[side]), make("div", { class: "answer", dir: "auto" }, point.texts[index]));
  find(".texts").replaceChildren(...sidesOf(point).map(answer));
}

const runs = liveRuns({
  onUpdate(update) {
    if (update.points.length !== points.length) {
      points = update.points;
      show();
    }
    const over = points.length === ALPHAS.length;
    note(over ? "" : `α = ${ALPHAS[points.length]}, step ${update.step}…`);
    return over;
  },
  onFault: ({ error }) => say(find(".run-problem"), error),
  onEngine: () => fillPicker(picker, Object.keys(engine.adapters), adapter ?? engine.adapter ?? "none"),
});

find(".notation").value = "{10}<literal>Bees dance to share directions.</literal>{10}";
picker.onchange = () => (adapter = picker.value);
slider.oninput = show;
find(".run").onclick = () => {
  points = [];
  show();
  runs.start({ prompt: find(".prompt").value, canvas: find(".notation").value, sides: [null, adapter] });
};
