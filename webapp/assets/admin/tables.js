// Sections and tables for the Admin tab.
import { h } from "../shared/dom.js";

export const section = (title, ...content) => h("section.card.stack", h("h2", title), content);
export const table = (header, rows) =>
  h(
    "div.scroll",
    { tabIndex: 0 }, // so that a keyboard can scroll it
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          header.map((name) => h("th", name)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

// The server builds this markup from escaped text, with headings and tables only.
export function tablesFrom(html) {
  const element = Object.assign(h("div.stack.tables"), { innerHTML: html });
  for (const found of element.querySelectorAll("table"))
    found.replaceWith(h("div.scroll", { tabIndex: 0 }, found.cloneNode(true)));
  return element;
}
