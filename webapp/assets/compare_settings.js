const DECODERS = { "focore-a": "FoCore-A", focore: "FoCore", cfg: "CFG", threshold: "Threshold", plain: "Plain" };
const CACHES = { "": "None", prefix: "Prefix", dual: "Dual", open: "Open positions" };
const FIELDS = {
  decoder: { label: "Decoder", choices: DECODERS },
  seed: { label: "Seed", step: 1 },
  temperature: { label: "Temperature", step: 0.1 },
  top_p: { label: "Top-p", step: 0.05 },
  frequency_penalty: { label: "Frequency penalty", step: 0.1 },
  copy_penalty: { label: "Copy penalty", step: 0.25 },
  block_length: { label: "Block length", step: 1, empty: "one block" },
  steps: { label: "Steps", step: 1, empty: "one for each token" },
  cache: { label: "Block cache on every step", choices: CACHES },
  anchor_bias: { label: "Attention bias α", step: 0.25, range: [-2, 6] },
  cfg_scale: { label: "CFG scale", step: 0.1, only: ["cfg"] },
  threshold: { label: "Confidence threshold", step: 0.05, only: ["threshold"] },
  focore_weight: { label: "Guidance weight w", step: 0.1, only: ["focore", "focore-a"] },
  focore_tau: { label: "Trigger τ", step: 0.05, only: ["focore-a"] },
  focore_extra: { label: "Extra tokens m", step: 1, only: ["focore-a"] },
  focore_floor: { label: "Least confidence of an extra", step: 0.05, only: ["focore-a"] },
  focore_cache: { label: "Block cache once settled", choices: CACHES, only: ["focore-a"] },
  suppress_tags: { label: "Stop the model writing tags", flag: true },
  tags: { label: "Show the model a kept text's tags", flag: true },
};

// What the user chose lies over the backbone's preset, which is known once the model has loaded.
function settingsPanel(details, onEdit) {
  let preset = { decoder: "focore-a", seed: 0, anchor_bias: 0 };
  let chosen = {};
  const values = () => ({ ...preset, ...chosen });
  const inputs = {};

  function draw(except) {
    for (const [name, input] of Object.entries(inputs)) {
      const { label, flag, only, range } = FIELDS[name];
      input.parentNode.hidden = Boolean(only) && !only.includes(values().decoder);
      if (flag) input.checked = Boolean(values()[name]);
      else if (input !== except) input.value = values()[name] ?? "";
      if (range) input.previousSibling.textContent = `${label}: ${values()[name]}`;
    }
  }

  function read(name, input) {
    if (FIELDS[name].flag) return input.checked;
    if (FIELDS[name].choices) return input.value || null;
    if (input.validity.badInput) return "what was typed";
    return input.value === "" ? (FIELDS[name].empty ? null : preset[name]) : Number(input.value);
  }

  for (const [name, { label, flag, step, empty, choices, range }] of Object.entries(FIELDS)) {
    const options = Object.entries(choices ?? {}).map(([value, text]) => make("option", { value }, text));
    const number = range ? { type: "range", min: range[0], max: range[1] } : { type: "number", min: 0, placeholder: empty ?? "" };
    const attributes = flag ? { type: "checkbox" } : { ...number, step };
    const input = (inputs[name] = choices ? make("select", {}, ...options) : make("input", attributes));
    input.oninput = () => {
      chosen[name] = read(name, input);
      draw(input);
      onEdit();
    };
    details.querySelector(".grid").append(make("label", { class: flag ? "flag" : "" }, make("span", {}, label), input));
  }

  function choose(next) {
    chosen = Object.fromEntries(Object.entries(next).filter(([name]) => Object.hasOwn(FIELDS, name)));
    draw();
  }

  details.querySelector(".reset").onclick = () => {
    choose({});
    onEdit();
  };
  draw();
  return {
    values,
    choose,
    chosen: () => chosen,
    setPreset(next) {
      preset = { ...preset, ...next };
      draw(document.activeElement);
    },
  };
}
