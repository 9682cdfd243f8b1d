const LOST = "The server cannot be reached. What you typed is kept; try again when it is back.";
const [prompt, notation] = [find(".prompt"), find(".notation")];
const note = (text) => (find(".note").textContent = text);
let engine = { state: "loading" };
let run = null;
let linkedEngine = null;

const outputs = outputPanels([...element.querySelectorAll(".side")], find(".replay"));
const settings = settingsPanel(find(".settings"), remember);
const editor = canvasEditor(find(".strip"), find(".adders"), (text) => {
  notation.value = text;
  checkCanvas(false);
  remember();
});

// The form lives in the address's fragment, so that a reload keeps it and no log sees it.
function address(values, extra = {}) {
  const fields = { prompt: prompt.value, canvas: notation.value, settings: JSON.stringify(values), ...extra };
  return `#${new URLSearchParams(fields)}`;
}

function remember() {
  history.replaceState(null, "", address(settings.chosen()));
  find(".link").hidden = true;
}

async function checkCanvas(redraw) {
  const canvas = notation.value;
  const answer = await server.read_canvas({ canvas });
  if (canvas !== notation.value) return;
  say(find(".canvas-problem"), answer ? answer.error : LOST);
  if (redraw && answer?.parts) editor.show(answer.parts);
  // While the typed notation is broken the chips are stale, and an edit there would undo it.
  find(".strip").inert = find(".adders").inert = redraw && !answer?.parts;
}

function fill(text, canvas) {
  [prompt.value, notation.value] = [text, canvas];
  return checkCanvas(true);
}

function setRun(id) {
  run = id;
  find(".stop").disabled = !id;
}

function stop() {
  if (!run) return;
  server.stop_run({ run });
  setRun(null);
  outputs.markStopped();
  note("Stopped.");
}

function start() {
  stop();
  setRun(`${Date.now()}-${Math.random()}`);
  const { seed, ...values } = settings.values();
  say(find(".run-problem"), null);
  note(engine.state === "ready" ? "Starting…" : "Waiting for the model…");
  outputs.clear();
  trigger("start_comparison", { run, prompt: prompt.value, canvas: notation.value, seed, settings: values });
}

function fail({ error, position }) {
  setRun(null);
  note("");
  outputs.markStopped();
  if (position === undefined) return say(find(".run-problem"), error);
  say(find(".canvas-problem"), error);
  // The server counts characters; a text area counts UTF-16 units.
  const at = [...notation.value].slice(0, position).join("").length;
  notation.focus();
  notation.setSelectionRange(at, at + 1);
}

document.addEventListener("graftlab:comparison", ({ detail }) => {
  if (!run || detail.run !== run) return;
  if (detail.error) return fail(detail);
  outputs.update(detail.sides);
  if (detail.sides.every((side) => side.finished)) setRun(null);
  const moved = linkedEngine && linkedEngine !== fingerprint();
  const elsewhere = moved ? [`This link was made with ${linkedEngine}, so the answers may differ.`] : [];
  note([...detail.sides[0].notices, ...elsewhere].join(" "));
});

const fingerprint = () => `${engine.model}, adapter ${engine.adapter_hash?.slice(0, 8) ?? "none"}, ${engine.precision}`;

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
  find(".caveat").hidden = engine.adapter !== "starter";
  if (engine.state !== "ready") return;
  settings.setPreset(engine.preset);
  const missing = engine.adapter_error ?? "No adapter is loaded. Start the server with --adapter.";
  if (!engine.adapter) find(".side:last-child .answer").dataset.empty = missing;
}

// Polls while the model loads, and during a run, whose stream ends silently if the server does.
async function watchEngine() {
  if (run || !["ready", "failed"].includes(engine.state)) {
    const status = await server.engine_status({}).catch(() => undefined);
    if (!status && run) fail({ error: LOST });
    if (status && JSON.stringify(status) !== JSON.stringify(engine)) {
      engine = status;
      showEngine();
    }
  }
  setTimeout(watchEngine, engine.state === "ready" ? 3000 : 500);
}

async function openAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("canvas")) return false;
  try {
    settings.choose(JSON.parse(fields.get("settings") ?? "{}"));
  } catch {
    return fill(fields.get("prompt") ?? "", fields.get("canvas")).then(() => {
      say(find(".run-problem"), "The settings in this link are cut short, so the defaults apply.");
      return true;
    });
  }
  await fill(fields.get("prompt") ?? "", fields.get("canvas"));
  linkedEngine = fields.get("engine");
  if (fields.has("run")) start();
  return true;
}

find(".share").onclick = async () => {
  const made = engine.state === "ready" ? { engine: fingerprint() } : {};
  const link = find(".link");
  // Without the query, which may hold a secret.
  link.value = location.origin + location.pathname + address(settings.values(), { ...made, run: 1 });
  link.hidden = false;
  link.select();
  try {
    await navigator.clipboard.writeText(link.value);
    note("Link copied.");
  } catch {
    note("Copy the link below.");
  }
};

find(".save").onclick = async () => {
  const answer = (await server.save_item({ prompt: prompt.value, canvas: notation.value })) ?? { error: LOST };
  say(find(".run-problem"), answer.error);
  note(answer.saved ? "Saved. A study generates its own answers for it." : "");
};

for (const example of catalogue.examples) {
  const click = async () => {
    await fill(example.prompt, example.canvas);
    remember();
    start();
  };
  find(".examples").append(make("button", { type: "button", class: `adder ${example.kind}`, click }, example.label));
}

find(".run").onclick = start;
find(".stop").onclick = stop;
prompt.oninput = remember;
notation.oninput = () => {
  checkCanvas(true);
  remember();
};
element.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start();
  else if (event.key === "Escape") stop();
});
window.addEventListener("hashchange", openAddress);
openAddress().then((opened) => opened || fill(catalogue.examples[0].prompt, catalogue.examples[0].canvas));
watchEngine();
