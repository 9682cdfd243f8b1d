// The Compare tab: one form, the answers that it last gave, and a way back from whatever replaces them.
import { fill, finder, h, say } from "../shared/dom.js";
import { memory } from "../shared/memory.js";
import { answerTo, compared, describeSide, farTooLong, fillPicker, liveRuns, openTab } from "../shared/runs.js";
import { answerPanels } from "./answers.js";
import { canvasEditor } from "./editor.js";
import { blankForm, fromExample, fromFragment, toFragment } from "./form.js";
import { ANCHORS } from "./parts.js";
import { lastSentence, spanEditor, toCharacters, toUnits, wholeWords } from "./rewrite.js";
import { settingsPanel } from "./settings.js";

const UNDO_DEPTH = 50;
// A rater who passes through to another tab should not make the server load the checker.
const WARM_UP_AFTER_MS = 1500;

export function mount(root, gradio) {
  const [find, setup, { server }] = [finder(root), JSON.parse(gradio.props.value), gradio];
  const [prompt, notation] = [find(".prompt"), find(".notation")];
  const sections = [...root.querySelectorAll(".side")];
  // Gradio reloads the page when a lost server returns, so all of this outlasts a reload.
  const kept = memory("compare", "sessionStorage");
  const before = kept.get();
  const undoable = [];
  const first = (mode) => fromExample(mode, setup.examples[mode][0]);
  // `form` is replaced and never changed in place, so that results and the undo list can hold it.
  let { form, results } = before ?? { form: { ...blankForm(), write: first("write"), rewrite: first("rewrite") }, results: null };
  // `starting` holds the results of a run that has sent nothing yet. Until it does, the old ones stay.
  let [engine, starting, madeWith, unreadable] = [null, null, null, false];

  const answers = answerPanels(root, rewriteAnswer);
  const settings = settingsPanel(find(".settings"), setup.settings, (chosen, erases) => edit({ settings: chosen }, erases));
  const editor = canvasEditor(find(".strip"), find(".adders"), setup, (canvas, erases) => {
    editTyped({ canvas: (notation.value = canvas) }, erases || unreadable);
    readCanvas(false);
  });
  const spans = spanEditor(find(".for-rewrite"), setup.names, (changes, replaced) => {
    // An example's prompt would mislead the model about another text.
    const stale = replaced && setup.examples.rewrite.some((example) => example.prompt === prompt.value);
    editTyped({ ...changes, ...(stale && { prompt: (prompt.value = "") }) }, replaced);
  });
  const runs = liveRuns(root, gradio, { onUpdate, onFault, onEngine, onStop });

  const adaptersOf = ({ sides }) => [sides[0] ?? engine?.vanilla, sides[1] ?? engine?.adapter];
  const editTyped = (changes, erases) => edit({ [form.mode]: { ...form[form.mode], ...changes } }, erases);

  // With every setting, so that it gives the same answers whatever the defaults are by then.
  const linkOf = (of, more) => toFragment({ ...of, settings: settings.inEffect(of.settings) }, more);
  const keyOf = (of) => linkOf({ ...of, sides: adaptersOf(of) });
  const isStale = () => Boolean(results) && keyOf(results.form) !== keyOf(form);

  function edit(changes, erases = false) {
    if (erases) undoable.splice(0, undoable.push({ form, results }) - UNDO_DEPTH);
    form = { ...form, ...changes };
    if (!farTooLong(form[form.mode], setup.max_characters)) history.replaceState(null, "", toFragment(form));
    if (form.mode === "write") Object.assign(compared, form.write);
    // What was said of the form before is no longer true of it.
    madeWith = null;
    if (!starting) runs.note("");
    for (const said of root.querySelectorAll(".address, .run-problem, .span-problem, .setting-problem")) said.hidden = true;
    showResults();
  }

  // An edit that does not come from the fields, so that they must be drawn again.
  function replace(changes, erases = true) {
    edit(changes, erases);
    showForm();
  }

  function showForm() {
    root.dataset.mode = form.mode;
    for (const mode of root.querySelectorAll(".modes button")) mode.ariaPressed = String(mode.value === form.mode);
    fill(find(".examples"), h("span.hint", "Examples"), setup.examples[form.mode].map(exampleButton));
    prompt.value = form[form.mode].prompt;
    prompt.placeholder = form.mode === "write" ? "Ask a question, or give an instruction" : setup.default_prompt;
    notation.value = form.write.canvas;
    spans.show(form.rewrite);
    settings.show(form.settings);
    readCanvas(true);
    showSides();
  }

  function showResults() {
    find(".undo").disabled = !undoable.length;
    find(".sides").classList.toggle("stale", isStale());
    find(".outdated").hidden = !isStale() || Boolean(starting);
  }

  function setResults(next) {
    answers.show((results = next));
    showResults();
  }

  function showSides() {
    if (!engine) return;
    adaptersOf(form).forEach((name, index) => {
      const [section, { title, about }] = [sections[index], describeSide(name, engine)];
      section.querySelector("h3").textContent = section.ariaLabel = title;
      const lacking = engine.adapter_error ?? "There is no adapter for this model, so only the left side runs.";
      section.querySelector(".about").textContent = name ? about : lacking;
      fillPicker(section.querySelector(".picker"), Object.keys(engine.adapters), name);
    });
  }

  // An unfinished canvas still has chips, and draws no error before Compare is pressed.
  async function readCanvas(redraw) {
    const { canvas } = form.write;
    const answer = farTooLong({ canvas }, setup.max_characters) ?? (await answerTo(server.read_canvas({ canvas })));
    if (canvas !== form.write.canvas) return;
    unreadable = redraw && !answer.parts;
    if (find(".canvas-problem").dataset.of !== canvas || answer.error) say(find(".canvas-problem"), answer.error);
    say(find(".canvas-warning"), answer.warning);
    if (redraw && answer.parts) editor.show(answer.parts);
    find(".strip").classList.toggle("stale", unreadable);
  }

  // A form's prompt and canvas, or a fault.
  async function itemOf(of) {
    const tooLong = farTooLong(of[of.mode], setup.max_characters);
    if (tooLong || of.mode === "write") return tooLong ?? of.write;
    const { text, start, stop } = of.rewrite;
    if (start >= stop) return { error: "Select the words to rewrite in the text above.", input: find(".source textarea") };
    return answerTo(server.span_item({ ...of.rewrite, start: toCharacters(text, start), stop: toCharacters(text, stop) }));
  }

  async function compare() {
    const asked = form;
    const item = settings.fault() ?? (await itemOf(asked));
    if (asked !== form) return;
    if (item.error) return onFault(item);
    const { seed, ...values } = settings.inEffect(form.settings);
    runs.start({ ...item, seed, settings: values, sides: form.sides });
    starting = { form, prompt: item.prompt, seed, stopped: false };
    Object.assign(compared, item);
    showResults();
  }

  function onUpdate({ sides, checks }) {
    const opening = starting;
    starting = null;
    setResults(Object.assign(opening ?? results, { sides, checks }));
    const moved = madeWith && engine && madeWith !== fingerprint(form);
    runs.note([...sides[0].notices, moved ? `This link was made with ${madeWith}, so the answers may differ.` : ""].join(" "));
    if (opening) runs.reveal();
    return Boolean(checks);
  }

  function onStop() {
    if (!starting && results) results.stopped = true;
    starting = null;
    setResults(results);
  }

  function onFault({ error, position, input }) {
    if (position !== undefined && form.mode === "write") {
      say(find(".canvas-problem"), error);
      find(".canvas-problem").dataset.of = notation.value;
      notation.focus();
      return notation.setSelectionRange(toUnits(notation.value, position), toUnits(notation.value, position + 1));
    }
    const inSettings = find(".settings").contains(input ?? null);
    if (inSettings) find(".settings").open = true;
    say(find(inSettings ? ".setting-problem" : input ? ".span-problem" : ".run-problem"), error);
    if (input) input.focus();
    else find(".run-problem").scrollIntoView({ block: "nearest" });
  }

  function onEngine(status) {
    engine = status;
    settings.setPreset(engine.preset);
    find(".caveat").hidden = !("starter" in engine.adapters);
    find(".advice").hidden = !engine.untrained;
    find(".advice summary").textContent = `Train a Graft adapter for ${engine.untrained}`;
    find(".advice pre").textContent = engine.commands;
    showSides();
    showResults();
    setTimeout(() => root.offsetParent && answerTo(server.warm_up_checks({})), WARM_UP_AFTER_MS);
  }

  function fingerprint(of) {
    const hashes = adaptersOf(of).map((name) => engine.adapters[name]?.slice(0, 8) ?? "none");
    return `${engine.model}, adapters ${hashes.join(" and ")}, ${engine.precision}`;
  }

  function exampleButton(example) {
    const onclick = () => {
      const index = setup.examples[form.mode].indexOf(example);
      replace({ [form.mode]: fromExample(form.mode, example) });
      root.querySelectorAll(".examples button")[index].focus({ preventScroll: true });
      compare();
    };
    const kind = ANCHORS[example.kind]?.name ?? "No anchor";
    return h(`button.pill.${example.kind || "fixed"}`, { onclick }, h("strong", example.label), " ", h("span.hint", kind.toLowerCase()));
  }

  function rewriteAnswer(text, selected) {
    const span = selected ? wholeWords(text, selected[0], selected[1]) : lastSentence(text);
    runs.stop();
    replace({ mode: "rewrite", rewrite: { ...blankForm().rewrite, prompt: results.prompt, text, ...span } });
    setResults(null);
    find(".anchor-kind").focus({ preventScroll: true });
    find(".for-rewrite").scrollIntoView({ block: "nearest" });
  }

  function openLink(link, erases) {
    runs.stop();
    replace(link.changes, erases);
    madeWith = link.madeWith;
    if (isStale()) setResults(null);
    if (link.problem) say(find(".run-problem"), link.problem);
    if (link.runs) compare();
  }

  find(".run").onclick = compare;
  find(".reseed").onclick = () => {
    const { seed } = settings.inEffect(form.settings);
    replace({ settings: { ...form.settings, seed: Number.isSafeInteger(seed + 1) ? seed + 1 : 0 } });
    compare();
  };
  find(".clear").onclick = () => {
    runs.stop();
    replace({ [form.mode]: blankForm()[form.mode] });
    setResults(null);
  };
  find(".undo").onclick = () => {
    runs.stop();
    const earlier = undoable.pop();
    if (!undoable.length) find(".clear").focus();
    replace(earlier.form, false);
    setResults(earlier.results);
  };
  find(".as-canvas").onclick = async () => {
    const item = await itemOf(form);
    if (item.error) return onFault(item);
    replace({ mode: "write", write: item });
    find(".modes button").focus();
  };
  find(".share").onclick = async () => {
    const [link, shown] = [find(".address"), results?.form ?? form];
    // Without the query, which may hold a secret.
    link.value = location.origin + location.pathname + linkOf(shown, { ...(engine && { engine: fingerprint(shown) }), run: 1 });
    link.hidden = false;
    link.select();
    const which = isStale() ? " It gives the answers shown, without your later changes." : "";
    try {
      await navigator.clipboard.writeText(link.value);
      runs.note(`Link copied.${which}`);
    } catch {
      runs.note(`Copy the link below.${which}`);
    }
  };
  find(".save").onclick = async () => {
    const asked = form;
    const item = await itemOf(asked);
    const answer = item.error ? item : await answerTo(server.save_item(item));
    if (asked !== form) return;
    if (answer.error) onFault(answer);
    else runs.note("Saved. A study generates its own answers for it.");
  };
  for (const mode of root.querySelectorAll(".modes button")) mode.onclick = () => replace({ mode: mode.value }, false);
  sections.forEach((section, index) => {
    section.querySelector(".picker").onchange = ({ target }) => {
      // The answers on show would stand under another adapter's name.
      runs.stop();
      edit({ sides: form.sides.with(index, target.value) }, Boolean(results));
      setResults(null);
      showSides();
    };
  });
  prompt.oninput = () => editTyped({ prompt: prompt.value });
  notation.oninput = () => {
    editTyped({ canvas: notation.value });
    readCanvas(true);
  };
  addEventListener("hashchange", () => fromFragment(location.hash) && openLink(fromFragment(location.hash), true));
  addEventListener("pagehide", () => {
    const inProbe = Boolean(document.getElementById("probe")?.offsetParent);
    kept.set({ form, compared, inProbe, results: results && { ...results, stopped: true } });
  });

  Object.assign(compared, before?.compared ?? form.write);
  setResults(results);
  // A reload has the kept form in its address, and must leave a message about the last run in place.
  const link = location.hash !== toFragment(form) && fromFragment(location.hash);
  if (link) openLink(link, Boolean(before));
  else showForm();
  if (!link && before?.inProbe) openTab("Probe");
}
