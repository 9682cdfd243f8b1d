const [prompt, notation] = [find(".prompt"), find(".notation")];
const sections = [...element.querySelectorAll(".side")];
// Each side's adapter. Null is the server's default for that side.
let picked = [null, null];
let linkedEngine = null;

const outputs = outputPanels(sections, find(".replay"));
const settings = settingsPanel(find(".settings"), remember);
const editor = canvasEditor(find(".strip"), find(".adders"), (text) => {
  notation.value = text;
  checkCanvas(false);
  remember();
});

// The form lives in the address's fragment, so that a reload keeps it and no log sees it.
function address(values, extra = {}) {
  const fields = { ...typed(), settings: JSON.stringify(values), ...extra };
  const sides = ["left", "right"].map((side, index) => [side, picked[index]]).filter(([, name]) => name);
  return `#${new URLSearchParams([...Object.entries(fields), ...sides])}`;
}

const typed = () => ({ prompt: prompt.value, canvas: notation.value });

function remember() {
  if (!farTooLong(typed())) history.replaceState(null, "", address(settings.chosen()));
  find(".link").hidden = true;
}

async function checkCanvas(redraw) {
  const canvas = notation.value;
  const answer = farTooLong({ canvas }) ?? (await server.read_canvas({ canvas }));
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

function start() {
  const { seed, ...values } = settings.values();
  runs.start({ ...typed(), seed, settings: values, sides: picked });
  outputs.clear();
}

function onFault({ error, position }) {
  if (position === undefined) return say(find(".run-problem"), error);
  say(find(".canvas-problem"), error);
  // The server counts characters; a text area counts UTF-16 units.
  const at = [...notation.value].slice(0, position).join("").length;
  notation.focus();
  notation.setSelectionRange(at, at + 1);
}

function onUpdate({ sides }) {
  outputs.update(sides);
  const moved = linkedEngine && engine.state === "ready" && linkedEngine !== fingerprint();
  const elsewhere = moved ? [`This link was made with ${linkedEngine}, so the answers may differ.`] : [];
  note([...sides[0].notices, ...elsewhere].join(" "));
  return sides.every((side) => side.finished);
}

const adapters = () => [picked[0] ?? "none", picked[1] ?? engine.adapter];

function fingerprint() {
  const hashes = adapters().map((name) => engine.adapters[name]?.slice(0, 8) ?? "none");
  return `${engine.model}, adapters ${hashes.join(" and ")}, ${engine.precision}`;
}

// A side's heading follows its adapter, so that the bare model is never called Graft.
function showSides() {
  if (engine.state !== "ready") return;
  adapters().forEach((name, index) => {
    const title = { none: "Vanilla", "starter-sft": "Graft-SFT" }[name] ?? (name ? "Graft" : "No Graft adapter");
    sections[index].querySelector("h3").textContent = sections[index].ariaLabel = title;
    fillPicker(sections[index].querySelector(".picker"), Object.keys(engine.adapters), name);
  });
  const lacking = sections[1].querySelector(".answer").dataset;
  if (adapters()[1]) delete lacking.empty;
  else lacking.empty = engine.adapter_error ?? "There is no adapter for this model, so only the left side runs.";
}

function onEngine() {
  settings.setPreset(engine.preset);
  find(".caveat").hidden = !("starter" in engine.adapters);
  find(".advice").hidden = !engine.untrained;
  find(".advice summary").textContent = `Train a Graft adapter for ${engine.untrained}`;
  find(".advice pre").textContent = engine.commands;
  showSides();
}

const runs = liveRuns({ onUpdate, onFault, onEngine, onStop: outputs.markStopped });

async function openAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("canvas")) return false;
  picked = [fields.get("left"), fields.get("right")];
  showSides();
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
  const answer = farTooLong(typed()) ?? (await server.save_item(typed())) ?? { error: LOST };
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
sections.forEach((section, index) => {
  section.querySelector(".picker").onchange = ({ target }) => {
    picked[index] = target.value;
    // The answers on show came from another adapter.
    runs.stop();
    outputs.clear();
    showSides();
    remember();
  };
});
prompt.oninput = remember;
notation.oninput = () => {
  checkCanvas(true);
  remember();
};
window.addEventListener("hashchange", openAddress);
openAddress().then((opened) => opened || fill(catalogue.examples[0].prompt, catalogue.examples[0].canvas));
