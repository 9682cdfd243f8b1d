// The Probe tab: a sweep of the attention bias, on the Compare tab's canvas or one of its own.
import { fill, finder, h, say } from "../shared/dom.js";
import { memory } from "../shared/memory.js";
import { compared, describeSide, farTooLong, fillPicker, liveRuns } from "../shared/runs.js";
import { differenceMap, sweepFigure } from "./figures.js";

const same = (one, other) => one.prompt === other.prompt && one.canvas === other.canvas;

export function mount(root, gradio) {
  const [find, { alphas, max_characters: limit }] = [finder(root), JSON.parse(gradio.props.value)];
  const [picker, slider] = [find(".picker"), find(".replay input")];
  const kept = memory("probe", "sessionStorage");
  // `taken` is what last came from Compare. The form follows Compare until it is edited here.
  let { form, taken, results } = kept.get() ?? { form: { ...compared, adapter: null }, taken: { ...compared }, results: null };
  // `starting` is the form of a sweep that has no point yet. Until it has, the old results stay.
  let [starting, undoable, engine] = [null, null, null];
  const adapterOf = ({ adapter }) => adapter ?? engine?.adapter ?? engine?.vanilla;

  function edit(changes) {
    form = { ...form, ...changes };
    for (const [name, field] of [["prompt", find(".prompt")], ["canvas", find(".notation")]]) {
      if (field.value !== form[name]) field.value = form[name];
    }
    find(".take").hidden = same(form, compared);
    find(".undo").hidden = !undoable;
    const stale = Boolean(results) && !(same(results.form, form) && adapterOf(results.form) === adapterOf(form));
    find(".results").classList.toggle("stale", stale);
    find(".outdated").hidden = !stale || Boolean(starting);
  }

  function draw() {
    find(".results").hidden = !(results && engine);
    if (find(".results").offsetParent === null) return;
    const { points } = results;
    slider.max = points.length - 1;
    const point = points[slider.valueAsNumber];
    find(".replay output").textContent = `α = ${point.alpha}`;
    const sides = point.texts.map((text, index) => ({ text, ...describeSide(index ? adapterOf(results.form) : engine.vanilla, engine) }));
    const names = sides.map(({ title }) => title);
    fill(find(".sweep"), sweepFigure(points, names, alphas, find(".sweep").clientWidth));
    fill(find(".map-title"), `${names[1] ?? "Graft"} minus ${names[0]}, by layer and step`);
    fill(find(".map"), point.difference ? differenceMap(point, points, names) : "The map needs a Graft adapter.");
    const answer = ({ title, about, text }) => h("section.side", h("h3", title), h("p.hint", about), h("div.answer", { dir: "auto" }, text));
    fill(find(".texts"), sides.map(answer));
  }

  const onFault = ({ error }) => say(find(".run-problem"), error);
  const runs = liveRuns(root, gradio, {
    onFault,
    onUpdate({ points, step }) {
      if (points.length > (starting ? 0 : results.points.length)) {
        const opening = starting;
        [results, starting] = [{ form: opening ?? results.form, points }, null];
        edit({});
        draw();
        if (opening) runs.reveal();
      }
      const over = points.length === alphas.length;
      runs.note(over ? "" : `α = ${alphas[points.length]}, step ${step}…`);
      return over;
    },
    onStop() {
      starting = null;
      edit({});
    },
    onEngine(status) {
      engine = status;
      fillPicker(picker, Object.keys(engine.adapters), adapterOf(form));
      edit({});
      draw();
    },
  });

  function typed(changes) {
    undoable = null;
    say(find(".run-problem"), null);
    edit(changes);
  }

  find(".prompt").oninput = ({ target }) => typed({ prompt: target.value });
  find(".notation").oninput = ({ target }) => typed({ canvas: target.value });
  picker.onchange = () => typed({ adapter: picker.value });
  slider.oninput = draw;
  find(".take").onclick = () => {
    undoable = { prompt: form.prompt, canvas: form.canvas };
    edit((taken = { ...compared }));
    find(".undo").focus();
  };
  find(".undo").onclick = () => {
    typed(undoable);
    find(".take").focus();
  };
  find(".run").onclick = () => {
    const { prompt, canvas, adapter } = form;
    const tooLong = farTooLong({ prompt, canvas }, limit);
    if (tooLong) return onFault(tooLong);
    runs.start({ prompt, canvas, sides: [null, adapter] });
    starting = form;
    edit({});
  };

  // The tab has a width only while it is open, so this also tells when it opens.
  let width = 0;
  new ResizeObserver(() => {
    const [before, now] = [width, (width = root.clientWidth)];
    if (now && !before) edit(same(form, taken) ? (taken = { ...compared }) : {});
    if (now && now !== before) requestAnimationFrame(draw);
  }).observe(root);
  addEventListener("pagehide", () => kept.set({ form, taken, results }));
}
