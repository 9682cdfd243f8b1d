// What the Compare and Probe tabs share: the engine's status line, and one run at a time.
const LOST = "The server cannot be reached. What you typed is kept; try again when it is back.";
const note = (text) => (find(".note").textContent = text);
let engine = { state: "loading" };

// Text that is far over the limit is not even sent. The server counts the rest exactly.
function farTooLong(fields) {
  const name = ["prompt", "canvas"].find((field) => fields[field]?.length > 2 * MAX_CHARACTERS);
  return name && { error: `The ${name} is over the limit of ${MAX_CHARACTERS.toLocaleString("en")} characters. Shorten it.` };
}

// `tab` has onUpdate, which tells whether the run is over, onFault, onStop and onEngine.
function liveRuns(tab) {
  let run = null;

  function setRun(id) {
    run = id;
    find(".stop").disabled = !id;
  }

  function stop() {
    if (!run) return;
    server.stop_run({ run });
    setRun(null);
    tab.onStop?.();
    note("Stopped.");
  }

  function start(request) {
    stop();
    if (farTooLong(request)) return fail(farTooLong(request));
    setRun(`${Date.now()}-${Math.random()}`);
    say(find(".run-problem"), null);
    note(engine.state === "ready" ? "Starting…" : "Waiting for the model…");
    trigger("start_run", { run, ...request });
  }

  function fail(fault) {
    setRun(null);
    note("");
    tab.onStop?.();
    tab.onFault(fault);
  }

  async function refresh() {
    const status = await server.engine_status({}).catch(() => undefined);
    if (!status && run) fail({ error: LOST });
    if (!status || JSON.stringify(status) === JSON.stringify(engine)) return;
    engine = status;
    showEngine();
    if (engine.state === "ready") tab.onEngine();
  }

  // Polls while the model loads, and during a run, whose stream ends silently if the server does.
  async function watchEngine() {
    if (run || !["ready", "failed"].includes(engine.state)) await refresh();
    setTimeout(watchEngine, engine.state === "ready" ? 3000 : 500);
  }

  document.addEventListener("graftlab:update", ({ detail }) => {
    if (!run || detail.run !== run) return;
    if (detail.error) fail(detail);
    else if (detail.waiting) note(detail.waiting);
    else if (tab.onUpdate(detail)) setRun(null);
  });
  find(".stop").onclick = stop;
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find(".run").click();
    else if (event.key === "Escape") stop();
  });
  // A round that was trained meanwhile is in the list by the time that it opens.
  for (const picker of element.querySelectorAll(".picker")) picker.onfocus = picker.onpointerenter = refresh;
  watchEngine();
  return { start, stop };
}

function showEngine() {
  const megabytes = (bytes) => Math.round(bytes / 1e6).toLocaleString();
  const device = engine.device === "cpu" ? "CPU" : "GPU";
  const lines = {
    downloading: () => `Downloading ${engine.model}, once: ${megabytes(engine.received)} of ${megabytes(engine.total)} MB`,
    failed: () => engine.error,
    ready: () => `Model ${engine.model} · adapter ${engine.adapter ?? "none"} · ${engine.precision} on the ${device}`,
  };
  const text = lines[engine.state]?.() ?? `Loading ${engine.model}…`;
  if (find(".running").textContent !== text) find(".running").textContent = text;
  find(".running").classList.toggle("problem", engine.state === "failed");
  const bar = find("progress");
  bar.hidden = ["ready", "failed"].includes(engine.state);
  if (engine.state === "downloading") bar.value = engine.received / engine.total;
  else bar.removeAttribute("value");
}

function fillPicker(picker, names, chosen) {
  const listed = [...picker.options].map((option) => option.value);
  if (JSON.stringify(listed) !== JSON.stringify(names)) {
    picker.replaceChildren(...names.map((value) => make("option", { value }, value === "none" ? "no adapter" : value)));
  }
  picker.value = chosen ?? "";
}
