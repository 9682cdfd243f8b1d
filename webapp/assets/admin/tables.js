// Sections and tables for the Admin tab.
import { h } from "../shared/dom.js";

export const section = (title, ...content) => h("section.card.stack", h("h2", title), content);
export const folded = (title, ...content) => h("details.card", h("summary", h("h2", title)), content);

const scrolling = (content) => h("div.scroll", { tabIndex: 0 }, content); // so that a keyboard can scroll it
const row = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
export const table = (header, rows) =>
  scrolling(h("table", h("thead", row("th", header)), h("tbody", rows.map((cells) => row("td", cells)))));

// Nothing, where there are no rows.
export const tableSection = (title, header, rows, hint) =>
  rows.length > 0 && section(title, hint && h("p.hint", hint), table(header, rows));

// The server builds this markup from escaped text, with headings and tables only.
export function tablesFrom(html) {
  const element = h("div.stack.tables");
  element.innerHTML = html; // eslint-disable-line no-restricted-properties
  for (const found of element.querySelectorAll("table")) found.replaceWith(scrolling(found.cloneNode(true)));
  return element;
}
