// The pieces that the Admin tab's views are made of.
import { button, h } from "../shared/dom.js";

export const section = (title, ...content) => h("section.card.stack", h("h2", title), content);
export const folded = (title, ...content) => h("details.card", h("summary", h("h2", title)), h("div.stack", content));
export const hint = (...text) => h("p.hint", text);
export const badge = (text, kind = text) => h(`span.badge.${kind}`, text);
export const count = (number) => number.toLocaleString("en");
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

// A cell carries its column's name, so that a `.cards` table can become a card for each row on a phone.
export function table(header, rows, selector = "") {
  const cell = (content, index) => {
    const element = h("td", content);
    element.dataset.column = header[index];
    return element;
  };
  const head = h("thead", h("tr", header.map((title) => h("th", title))));
  const whole = h(`table${selector}`, head, h("tbody", rows.map((cells) => h("tr", cells.map(cell)))));
  return h("div.scroll", { tabIndex: 0 }, whole); // so that a keyboard can scroll it
}

// `columns` has what each one means, which is said under the table. One with only dashes is left out.
export function explainedTable(columns, rows) {
  const kept = (cells) => cells.filter((_, index) => rows.some((row) => row[index] !== "–"));
  return [table(kept(Object.keys(columns)), rows.map(kept), ".cards"), facts(kept(Object.entries(columns)), ".terms")];
}

// What the codes in a plot's labels stand for.
export function codesIn(labels) {
  const levels = "In L1 the anchor is a text, embedded in the answer or to be included in it. In L2 it is a style, and in L3 a move.";
  const codes = "S1, S2 and so on are the systems' codes while the study is blind.";
  const has = (pattern) => labels.some((label) => pattern.test(label));
  return hint([has(/\bL[123]\b/) && levels, has(/\bS\d+\b/) && codes].filter(Boolean).join(" "));
}

// One of a report's tables, with the note that explains its terms.
export const foldedTable = ({ title, header, rows, note }) => folded(title, note && hint(note), table(header, rows));

// Pairs of a term and what it is. Those with nothing to say are left out.
export const facts = (pairs, selector = "") =>
  h(`dl.facts${selector}`, pairs.filter(([, value]) => value).map(([term, value]) => [h("dt", term), h("dd", value)]));

export const systemList = (systems) =>
  h("ul.plain", systems.map(({ name, description }) => h("li", h("strong", name), " ", h("span.hint", description))));

export const figure = (label, value, ...more) => h("div.meter", h("span.hint", label), h("strong", value), more);
export const meter = (label, value, max) =>
  figure(label, `${count(value)} of ${count(max)}`, h("progress", { value, max: max || 1, ariaLabel: label }));

// A row's buttons all read alike, so a screen reader also hears which row it is.
export const about = (subject, control) => Object.assign(control, { ariaLabel: `${control.textContent}: ${subject}` });

export function copyButton(label, text) {
  const control = button("", label, async () => {
    control.textContent = (await copy(text, control)) ? "Copied" : "Cannot copy";
    setTimeout(() => (control.textContent = label), 1500);
  });
  return control;
}

// A page on plain HTTP, as in many a lab, has no `navigator.clipboard`.
async function copy(text, beside) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const box = h("textarea.unseen", { value: text });
    beside.after(box);
    box.select();
    const done = document.execCommand("copy");
    box.remove();
    beside.focus();
    return done;
  }
}
