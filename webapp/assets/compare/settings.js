// The sampler's settings. Their ranges and choices come from the server.
import { fill, h } from "../shared/dom.js";

const CHOICES = { "focore-a": "FoCore-A", focore: "FoCore", cfg: "CFG", open: "Open positions", "": "None" };
const FOCORE_A = ["focore-a"];
// `only` names the decoders that use a setting, and `empty` says what no value means.
const FIELDS = {
  decoder: { label: "Decoder", help: "How each step is guided, and how many tokens it fills in." },
  seed: { label: "Seed", help: "The same seed gives the same answers." },
  temperature: { label: "Temperature", help: "Higher is more varied.", step: 0.1 },
  top_p: { label: "Top-p", help: "Draws only from this share of the probability.", step: 0.05 },
  frequency_penalty: { label: "Frequency penalty", help: "Discourages tokens that were written before.", step: 0.1 },
  copy_penalty: { label: "Copy penalty", help: "Discourages copying a run of words.", step: 0.25 },
  phrase_bonus: { label: "Phrase bonus", help: "Helps finish an included phrase that the model has begun.", step: 0.5 },
  block_length: { label: "Block length", help: "Tokens that are filled in before the next begin.", empty: "one block" },
  steps: { label: "Steps", help: "Shared among the blocks.", empty: "one for each token" },
  cache: { label: "Cache on every step", help: "Reuses earlier work: faster, but not exact." },
  anchor_bias: { label: "Attention bias α", help: "Above 0, the model looks more at the anchor.", step: 0.25, slider: true },
  cfg_scale: { label: "CFG scale", help: "How strongly the prompt guides.", step: 0.1, only: ["cfg"] },
  threshold: { label: "Confidence threshold", help: "A step fills in every token this sure.", step: 0.05, only: ["threshold"] },
  focore_weight: { label: "Guidance weight w", help: "How strongly the key tokens so far guide.", step: 0.1, only: ["focore", ...FOCORE_A] },
  focore_guide_below: { label: "Guide below", help: "Only steps less sure than this are guided.", step: 0.05, only: FOCORE_A },
  focore_tau: { label: "Trigger τ", help: "Decoding speeds up once predictions change by less than this.", step: 0.05, only: FOCORE_A },
  focore_extra: { label: "Extra tokens m", help: "The most that a step adds after the trigger.", only: FOCORE_A },
  focore_floor: { label: "Confidence of an extra token", help: "The least that one needs.", step: 0.05, only: FOCORE_A },
  focore_cache: { label: "Cache after the trigger", help: "Reuses earlier work once decoding speeds up.", only: FOCORE_A },
  focore_refresh: { label: "Blocks for each refresh", help: "How long the cache is kept.", empty: "exact refresh", only: FOCORE_A },
  suppress_tags: { label: "Stop the model writing tags" },
  tags: { label: "Show the model a literal text's tags" },
};

const choiceLabel = (choice) => CHOICES[choice ?? ""] ?? choice[0].toUpperCase() + choice.slice(1);

function rangeOf({ low, high }) {
  const [from, to] = [low, high].map((end) => end.toLocaleString("en").replace("-", "−"));
  return high < Number.MAX_SAFE_INTEGER ? `${from} to ${to}` : `${from} up`;
}

// What the user chose lies over the backbone's preset, which is known once the model has loaded.
export function settingsPanel(details, sampler, onEdit) {
  const rules = { ...sampler, seed: { low: 0, high: Number.MAX_SAFE_INTEGER, whole: true } };
  const names = Object.keys(FIELDS).filter((name) => name in rules);
  let preset = { decoder: "focore-a", seed: 0, anchor_bias: 0 };
  let chosen = {};

  // A setting that the decoder does not use is hidden, and so is neither checked nor sent.
  function inEffect(choices) {
    const all = { ...preset, ...choices };
    const used = names.filter((name) => name in all && (FIELDS[name].only?.includes(all.decoder) ?? true));
    return Object.fromEntries(used.map((name) => [name, all[name]]));
  }

  // What the value must be, if it is not.
  function wanted(name, value) {
    const rule = rules[name];
    if (rule.choices) return !rule.choices.includes(value) && `one of ${rule.choices.map(choiceLabel).join(", ")}`;
    if (rule.flag) return typeof value !== "boolean" && "on or off";
    const fits = typeof value === "number" && value >= rule.low && value <= rule.high && (!rule.whole || Number.isInteger(value));
    return !(fits || (value === null && FIELDS[name].empty)) && `a ${rule.whole ? "whole " : ""}number from ${rangeOf(rule)}`;
  }

  function read(name, input) {
    if (rules[name].flag) return input.checked;
    if (rules[name].choices) return input.value || null;
    if (input.validity.badInput) return "not a number";
    return input.value === "" ? (FIELDS[name].empty ? null : undefined) : Number(input.value);
  }

  function build(name) {
    const [{ label, help, step = 1, empty = "", slider }, { choices, flag, low, high }] = [FIELDS[name], rules[name]];
    const number = { type: slider ? "range" : "number", min: rules[name].whole ? low : Math.min(low, 0), max: high, step, placeholder: empty };
    /** @type {any} */
    const input = choices
      ? h("select", choices.map((choice) => h("option", { value: choice ?? "" }, choiceLabel(choice))))
      : h("input", flag ? { type: "checkbox" } : number);
    input.oninput = () => {
      chosen = { ...chosen, [name]: read(name, input) };
      if (chosen[name] === undefined) delete chosen[name];
      draw(input);
      onEdit(chosen);
    };
    const title = h("span", label);
    const range = low !== undefined && ` From ${rangeOf(rules[name])}.`;
    const hint = h("span.hint", { id: `about-${name}` }, help, range);
    input.setAttribute("aria-describedby", hint.id);
    const element = flag ? h("label.check", input, title) : h("div.field", h("label.field", title, input), hint);
    return { input, title, element };
  }

  function draw(except) {
    const values = { ...preset, ...chosen };
    for (const [name, { input, title, element }] of Object.entries(fields)) {
      element.hidden = !(FIELDS[name].only?.includes(values.decoder) ?? true);
      input.ariaInvalid = String(name in values && Boolean(wanted(name, values[name])));
      if (rules[name].flag) input.checked = Boolean(values[name]);
      else if (input !== except) input.value = values[name] ?? "";
      if (FIELDS[name].slider) title.textContent = `${FIELDS[name].label}: ${values[name]}`;
    }
  }

  const fields = Object.fromEntries(names.map((name) => [name, build(name)]));
  fill(details.querySelector(".fields"), Object.values(fields).map(({ element }) => element));
  details.querySelector(".reset").onclick = () => {
    chosen = {};
    draw();
    onEdit(chosen, true);
  };

  return {
    inEffect,
    show(choices) {
      chosen = choices;
      draw();
    },
    setPreset(next) {
      preset = { ...preset, ...next };
      draw(document.activeElement);
    },
    // The first setting at fault, by its label, and the field to mend it in.
    fault() {
      const [name, value] = Object.entries(inEffect(chosen)).find((entry) => wanted(...entry)) ?? [];
      return name && { error: `${FIELDS[name].label} must be ${wanted(name, value)}.`, input: fields[name].input };
    },
  };
}
