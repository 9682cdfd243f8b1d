const PIXELS_PER_TOKEN = 4;
const MAX_GAP = 1024;
const OWN_WORDS = "";

// Draws the parts as chips in `strip`, and calls `onEdit` with the notation after each edit.
function canvasEditor(strip, adders, onEdit) {
  let parts = [];
  const changed = () => onEdit(toNotation(parts));
  const chipOf = (part) => strip.children[parts.indexOf(part)];

  function show(next) {
    parts = next;
    strip.replaceChildren(...parts.map((part) => (isGap(part) ? gapChip(part) : textChip(part))));
  }

  function restructure(next, focused, selector) {
    show(next);
    changed();
    (chipOf(focused)?.querySelector(selector) ?? adders.firstChild).focus();
  }

  function removeButton(part) {
    const label = `Remove ${KINDS[part.kind].name.toLowerCase()}`;
    const click = () => restructure(withoutPart(parts, part));
    return make("button", { type: "button", class: "remove", "aria-label": label, title: label, click }, "×");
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
    const size = make("input", { type: "number", min: 0, max: MAX_GAP, "aria-label": "Gap size in tokens" });
    const edge = make("span", { class: "edge", title: "Drag to resize" });
    const chip = make("div", { class: "chip gap" }, size, make("span", { class: "hint" }, "tokens"), removeButton(part), edge);
    const draw = () => chip.style.setProperty("--tokens", `${part.tokens * PIXELS_PER_TOKEN}px`);
    const resize = (tokens) => {
      part.tokens = Math.max(0, Math.round(tokens) || 0);
      draw();
      changed();
    };
    size.value = part.tokens;
    size.oninput = () => resize(size.valueAsNumber);
    size.onblur = () => (size.value = part.tokens);
    edge.onpointerdown = (down) => {
      const from = part.tokens;
      follow(down, (move) => {
        resize(Math.min(MAX_GAP, from + (move.clientX - down.clientX) / PIXELS_PER_TOKEN));
        size.value = part.tokens;
      });
    };
    draw();
    return chip;
  }

  function textChip(part) {
    const { name, help } = KINDS[part.kind];
    const grip = make("button", { type: "button", class: "grip", title: help, "aria-label": `Position of ${name.toLowerCase()}` }, name);
    grip.onpointerdown = (down) => drag(down, part);
    grip.onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (direction) restructure(nudge(parts, part, direction * (event.shiftKey ? 8 : 1)), part, ".grip");
      else if (["Delete", "Backspace"].includes(event.key)) restructure(withoutPart(parts, part));
      else return;
      event.preventDefault();
    };
    const fields = [...(catalogue[part.kind] ? [namePicker(part)] : []), ...(part.name ? [] : [textField(part)])];
    return make("div", { class: `chip ${part.kind}` }, grip, ...fields, removeButton(part));
  }

  function namePicker(part) {
    const names = Object.entries(catalogue[part.kind]);
    const options = names.map(([name, directive]) => make("option", { value: name, title: directive }, name));
    const picker = make("select", { "aria-label": KINDS[part.kind].name }, ...options, make("option", { value: OWN_WORDS }, "your own words…"));
    picker.value = part.name ?? OWN_WORDS;
    picker.title = catalogue[part.kind][part.name] ?? "";
    picker.onchange = () => {
      part.text = picker.value;
      part.name = picker.value || null;
      restructure(parts, part, part.name ? "select" : "textarea");
    };
    return picker;
  }

  function textField(part) {
    const { add, help } = KINDS[part.kind];
    const label = catalogue[part.kind] ? `${add}, in your own words` : add;
    const field = make("textarea", { rows: 1, dir: "auto", "aria-label": label, placeholder: help });
    field.value = part.text;
    field.oninput = () => {
      part.text = field.value;
      changed();
    };
    return field;
  }

  function drag(down, part) {
    const chip = chipOf(part);
    let drop = null;
    const clearMarker = () => strip.querySelector(".target")?.classList.remove("target");
    const onMove = (move) => {
      const [dx, dy] = [move.clientX - down.clientX, move.clientY - down.clientY];
      if (Math.hypot(dx, dy) < 4 && !chip.classList.contains("dragged")) return;
      chip.classList.add("dragged");
      chip.style.translate = `${dx}px ${dy}px`;
      clearMarker();
      const over = document.elementsFromPoint(move.clientX, move.clientY).find((node) => node.parentNode === strip && node !== chip);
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

  for (const [kind, { add, help }] of Object.entries(KINDS)) {
    const click = () => {
      const part = newPart(kind);
      const next = withNewPart(parts, part);
      restructure(next, kind === "gap" ? next.at(-1) : part, "textarea, select, input");
    };
    adders.append(make("button", { type: "button", class: `adder ${kind}`, title: help, click }, `+ ${add}`));
  }
  return { show };
}
