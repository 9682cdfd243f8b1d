// The canvas as chips that can be added, edited, dragged and removed.
import { fill, h } from "../shared/dom.js";
import { ANCHORS, KINDS, isGap, newPart, nudge, placeIn, toNotation, withNewPart, withoutPart } from "./parts.js";

const PIXELS_PER_TOKEN = 4;
const OWN_WORDS = "";

// The fields for a part's text. `onPick` follows a change that needs other fields.
export function textFields(part, names, { onType, onPick }) {
  const { name, help } = KINDS[part.kind];
  const named = names[part.kind];
  const fields = [];
  if (named) {
    const options = Object.entries(named).map(([value, title]) => h("option", { value, title }, value));
    const picker = h("select", { ariaLabel: name, title: named[part.name] ?? "" }, options, h("option", { value: OWN_WORDS }, "your own words…"));
    picker.value = part.name ?? OWN_WORDS;
    picker.onchange = () => {
      [part.text, part.name] = [picker.value, picker.value || null];
      onPick(part.name ? "select" : "textarea");
    };
    fields.push(picker);
  }
  if (!part.name) {
    const ariaLabel = named ? `${name}, in your own words` : name;
    const field = h("textarea", { rows: 1, dir: "auto", ariaLabel, placeholder: help, value: part.text });
    field.oninput = () => {
      part.text = field.value;
      onType();
    };
    fields.push(field);
  }
  return fields;
}

// `onEdit` gets the notation after each edit, and whether the edit removed a part.
export function canvasEditor(strip, adders, { names, max_gap: maxGap }, onEdit) {
  let parts = [];
  const changed = (removed = false) => onEdit(toNotation(parts), removed);
  const chipOf = (part) => strip.children[parts.indexOf(part)];

  function show(next) {
    parts = next;
    fill(strip, parts.map((part) => (isGap(part) ? gapChip(part) : textChip(part))));
  }

  function restructure(next, focused, selector) {
    show(next);
    changed(!focused);
    (chipOf(focused)?.querySelector(selector) ?? adders.querySelector("button")).focus();
  }

  const remove = (part) => restructure(withoutPart(parts, part));

  function removeButton(part) {
    const title = `Remove ${KINDS[part.kind].name.toLowerCase()}`;
    return h("button.remove", { ariaLabel: title, title, onclick: () => remove(part) }, "×");
  }

  function follow(down, onMove, onDrop) {
    if (down.button !== 0) return;
    const handle = down.currentTarget;
    handle.setPointerCapture(down.pointerId);
    handle.onpointermove = onMove;
    handle.onpointerup = handle.onpointercancel = (up) => {
      handle.onpointermove = handle.onpointerup = handle.onpointercancel = null;
      onDrop?.(up);
    };
  }

  function gapChip(part) {
    const size = h("input", { type: "number", min: 0, max: maxGap, ariaLabel: "Gap size in tokens", value: part.tokens });
    const edge = h("span.edge", { title: "Drag to resize" });
    const chip = h("div.chip.gap", h("strong", KINDS.gap.name), size, h("span.hint", "tokens"), removeButton(part), edge);
    const draw = () => chip.style.setProperty("--tokens", `${part.tokens * PIXELS_PER_TOKEN}px`);
    const resize = (tokens) => {
      part.tokens = Math.max(0, Math.round(tokens) || 0);
      draw();
      changed();
    };
    size.oninput = () => resize(size.valueAsNumber);
    size.onblur = () => (size.value = part.tokens);
    edge.onpointerdown = (down) => {
      const from = part.tokens;
      follow(down, (move) => {
        resize(Math.min(maxGap, from + (move.clientX - down.clientX) / PIXELS_PER_TOKEN));
        size.value = part.tokens;
      });
    };
    draw();
    return chip;
  }

  function textChip(part) {
    const { name } = KINDS[part.kind];
    const title = "Drag it into a gap, or press ← →";
    const grip = h("button.grip", { title, ariaLabel: `Position of ${name.toLowerCase()}` }, name);
    grip.onpointerdown = (down) => drag(down, part);
    grip.onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (direction) restructure(nudge(parts, part, direction * (event.shiftKey ? 8 : 1)), part, ".grip");
      else if (["Delete", "Backspace"].includes(event.key)) remove(part);
      else return;
      event.preventDefault();
    };
    const fields = textFields(part, names, { onType: changed, onPick: (field) => restructure(parts, part, field) });
    return h(`div.chip.${part.kind}`, grip, fields, removeButton(part));
  }

  function drag(down, part) {
    const chip = chipOf(part);
    let drop = null;
    const onMove = (move) => {
      const [dx, dy] = [move.clientX - down.clientX, move.clientY - down.clientY];
      if (Math.hypot(dx, dy) < 4 && !chip.classList.contains("dragged")) return;
      chip.classList.add("dragged");
      chip.style.translate = `${dx}px ${dy}px`;
      strip.querySelector(".target")?.classList.remove("target");
      const under = document.elementsFromPoint(move.clientX, move.clientY);
      const over = [...strip.children].find((other) => other !== chip && under.includes(other));
      drop = null;
      if (!over) return;
      const box = over.getBoundingClientRect();
      const target = parts[[...strip.children].indexOf(over)];
      const share = (move.clientX - box.left) / box.width;
      drop = { target, share: isGap(target) ? share : Math.round(share) };
      over.classList.add("target");
      over.style.setProperty("--drop", `${drop.share * 100}%`);
    };
    follow(down, onMove, (up) => {
      const dropped = drop && up.type === "pointerup";
      restructure(dropped ? placeIn(parts, part, drop.target, drop.share) : parts, part, ".grip");
    });
  }

  function adder(kind) {
    const onclick = () => {
      const part = newPart(kind, names);
      restructure(withNewPart(parts, part), part, "textarea, select, input");
    };
    return h(`button.pill.${kind}`, { title: KINDS[kind].help, onclick }, `+ ${KINDS[kind].name}`);
  }

  fill(adders, h("span.hint", "Add an anchor"), Object.keys(ANCHORS).map(adder), h("span.hint", "or"), ["fixed", "gap"].map(adder));
  return { show };
}
