// Rewriting a span: a text, the part of it that is selected, and an anchor for that part.
import { fill, finder, h } from "../shared/dom.js";
import { textFields } from "./editor.js";
import { ANCHORS, newPart } from "./parts.js";

const KINDS_OFFERED = ["include", "style", "discourse"];

// A browser counts UTF-16 units, and the server counts characters.
export const toCharacters = (text, units) => [...text.slice(0, units)].length;
export const toUnits = (text, characters) => [...text].slice(0, characters).join("").length;

// A selection that cuts a word takes all of it, since a gap begins and ends at a word's edge.
export function wholeWords(text, from, to) {
  const words = new Intl.Segmenter(undefined, { granularity: "word" }).segment(text);
  const [first, last] = [words.containing(from), words.containing(to - 1)];
  return { start: first.index, stop: last.index + last.segment.length };
}

export function lastSentence(text) {
  const last = [...new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(text.trimEnd())].at(-1);
  return { start: last?.index ?? 0, stop: text.trimEnd().length };
}

// `onEdit` gets the changed fields, and whether a whole text was replaced.
export function spanEditor(root, names, onEdit) {
  const find = finder(root);
  const [field, kinds] = [find(".source textarea"), find(".anchor-kind")];
  let [text, start, stop, replacing] = ["", 0, 0, false];

  // A text area hides its selection once the focus moves on, so a copy behind it shows the span.
  function drawSpan() {
    fill(find(".backdrop"), text.slice(0, start), start < stop && h("mark", text.slice(start, stop)), text.slice(stop), " ");
  }

  function drawAnchor(part, focused) {
    kinds.value = part.kind;
    const onType = () => onEdit({ kind: part.kind, anchor: part.text });
    const onPick = (selector) => {
      drawAnchor(part, selector);
      onType();
    };
    fill(find(".anchor-text"), part.kind && textFields(part, names, { onType, onPick }));
    if (focused) find(`.anchor-text ${focused}`).focus();
  }

  function readSelection() {
    if (document.activeElement !== field || field.selectionStart === field.selectionEnd) return;
    ({ start, stop } = wholeWords(text, field.selectionStart, field.selectionEnd));
    drawSpan();
    onEdit({ start, stop });
  }

  field.onselect = readSelection;
  document.addEventListener("selectionchange", readSelection);
  field.onbeforeinput = () => (replacing = text !== "" && field.selectionEnd - field.selectionStart === text.length);
  field.oninput = () => {
    [text, start, stop] = [field.value, 0, 0];
    drawSpan();
    onEdit({ text, start, stop }, replacing);
  };
  fill(kinds, h("option", { value: "" }, "No anchor"), KINDS_OFFERED.map((value) => h("option", { value }, ANCHORS[value].name)));
  kinds.onchange = () => {
    const part = newPart(kinds.value, names);
    drawAnchor(part);
    onEdit({ kind: part.kind, anchor: part.text });
  };

  return {
    show(span) {
      ({ text, start, stop } = span);
      field.value = text;
      drawSpan();
      const kind = KINDS_OFFERED.includes(span.kind) ? span.kind : "";
      drawAnchor({ kind, text: span.anchor, name: Object.hasOwn(names[kind] ?? {}, span.anchor) ? span.anchor : null });
    },
  };
}
