// What the Compare and Probe tabs share: the engine's status, and one run at a time.
import { fill, findAll, finder, h, say } from "./dom.js";
import { memory } from "./memory.js";

const LOST = "The server cannot be reached. What you typed is kept: try again when it is back.";
const CUT_SHORT = "The last run was cut short by a lost connection or a reload. Your work is kept: run it again.";

// The Compare tab's prompt and canvas, which the Probe tab starts from.
export const compared = { prompt: "", canvas: "" };

// Text that is far over the limit is not even sent. The server counts the rest exactly.
export function farTooLong(fields, limit) {
  const name = Object.keys(fields).find((field) => fields[field]?.length > 2 * limit);
  return name && { error: `The ${name} is over the limit of ${limit.toLocaleString("en")} characters. Shorten it.` };
}

// Gradio's calls resolve to nothing when they fail.
export const answerTo = async (call) => (await call.catch(() => null)) ?? { error: LOST };

// `tab` has onUpdate, which tells whether the run is over, onFault, onStop and onEngine.
export function liveRuns(root, { server, startRun }, tab) {
  const find = finder(root);
  const note = (text) => (find(".note").textContent = text);
  // Gradio reloads the page when a lost server returns, so the message must outlast that.
  const unfinished = memory(`${root.id}-unfinished`, "sessionStorage");
  let engine = null;
  let run = null;

  function setRun(id) {
    run = id;
    unfinished.set(Boolean(id));
    // A disabled button would drop the focus.
    if (!id && document.activeElement === find(".stop")) find(".run").focus({ preventScroll: true });
    find(".stop").disabled = !id;
  }

  function stop() {
    if (!run) return;
    answerTo(server.stop_run({ run }));
    setRun(null);
    tab.onStop();
    note("Stopped.");
  }

  function start(request) {
    stop();
    setRun(`${Date.now()}-${Math.random()}`);
    say(find(".run-problem"), null);
    note(engine?.state === "ready" ? "Starting…" : "Waiting for the model…");
    startRun({ run, ...request });
    reveal();
  }

  function fail(fault) {
    setRun(null);
    unfinished.set(fault.error === LOST);
    note("");
    tab.onStop();
    tab.onFault(fault);
  }

  // On a phone the results start below the screen.
  const reveal = () => find(".outcome").scrollIntoView({ block: "nearest" });

  async function refresh() {
    const latest = await answerTo(server.engine_status({}));
    if (!latest.state && run) fail(latest);
    if (!latest.state || JSON.stringify(latest) === JSON.stringify(engine)) return;
    engine = latest;
    showEngine(find, engine);
    if (engine.state === "ready") tab.onEngine(engine);
  }

  // Polls while the model loads, and during a run, whose stream ends silently if the server does.
  async function watchEngine() {
    if (run || !["ready", "failed"].includes(engine?.state)) await refresh();
    setTimeout(watchEngine, engine?.state === "ready" ? 3000 : 500);
  }

  document.addEventListener("graftlab:update", (/** @type {CustomEvent} */ { detail }) => {
    const update = JSON.parse(detail || "{}");
    if (!run || update.run !== run) return;
    if (update.error) fail(update);
    else if (update.waiting) note(update.waiting);
    else if (tab.onUpdate(update)) setRun(null);
  });
  find(".stop").onclick = stop;
  // On the window, so that the keys work wherever the focus is.
  addEventListener("keydown", (event) => {
    if (root.offsetParent === null || event.isComposing) return;
    if (event.key === "Escape") stop();
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    find(".run").click();
  });
  // A round that was trained meanwhile is in the list by the time that it opens.
  for (const picker of root.querySelectorAll(".picker")) picker.onfocus = picker.onpointerenter = refresh;
  if (unfinished.get()) say(find(".run-problem"), CUT_SHORT);
  unfinished.clear();
  watchEngine();
  return { start, stop, note, reveal };
}

function showEngine(find, engine) {
  const megabytes = (bytes) => Math.round(bytes / 1e6).toLocaleString("en");
  const device = engine.device === "cpu" ? "CPU" : "GPU";
  const lines = {
    downloading: () => `Downloading ${engine.model}, once: ${megabytes(engine.received)} of ${megabytes(engine.total)} MB`,
    failed: () => engine.error,
    ready: () => "",
  };
  say(find(".loading"), lines[engine.state]?.() ?? `Loading ${engine.model}…`);
  find(".loading").classList.toggle("problem", engine.state === "failed");
  say(find(".engine-notice"), engine.notice);
  const ready = engine.state === "ready";
  say(find(".running"), ready ? `Model ${engine.model} · adapter ${engine.adapter ?? "none"} · ${engine.precision} on the ${device}` : "");
  const bar = find("progress");
  bar.hidden = ready || engine.state === "failed";
  if (engine.state === "downloading") bar.value = engine.received / engine.total;
  else bar.removeAttribute("value");
}

export function fillPicker(picker, names, chosen) {
  const listed = [...picker.options].map((option) => option.value);
  if (JSON.stringify(listed) !== JSON.stringify(names)) {
    fill(picker, names.map((value) => h("option", { value }, value === "none" ? "no adapter" : value)));
  }
  picker.value = chosen ?? "";
}

// A side is headed by what its adapter is, so that an untrained model is never called Graft.
export function describeSide(name, engine) {
  if (!name) return { title: "No Graft adapter", about: "" };
  if (engine.controls.includes(name)) {
    return { title: "Vanilla", about: "An instruction-tuned control: taught to answer, with no anchor training." };
  }
  if (name === "none") {
    const title = engine.vanilla === "none" ? "Vanilla" : "Bare backbone";
    return { title, about: "The bare backbone, as it was published, with no anchor training." };
  }
  if (name === "starter-sft") return { title: "Graft-SFT", about: "The same backbone, after the first stage of anchor training." };
  return { title: "Graft", about: "The same backbone, trained to follow anchors." };
}

export function openTab(title) {
  const tabs = findAll(document, "[role=tab], .overflow-dropdown button");
  tabs.find((tab) => tab.textContent.trim() === title)?.click();
}
