// The one way in which the pages build and find elements.
const SVG_TAGS = new Set(["svg", "g", "line", "polyline", "circle", "text", "title"]);

/**
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? Built<Tag>
 *   : S extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[S] : HTMLElement} Built
 */

/**
 * h("button.primary", {onclick}, "Save"). A string child is always text, never markup.
 * @template {string} S
 * @param {S} selector
 * @returns {Built<S>}
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  /** @type {any} */
  let element;
  if (SVG_TAGS.has(tag)) {
    element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(properties)) element.setAttribute(name, value);
  } else {
    element = Object.assign(document.createElement(tag), tag === "button" && { type: "button" }, properties);
  }
  element.classList.add(...classes);
  fill(element, rest);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

/** @type {(root: ParentNode) => (selector: string) => any} */
export const finder = (root) => (selector) => root.querySelector(selector);

/** @type {(root: ParentNode, selector: string) => any[]} */
export const findAll = (root, selector) => [...root.querySelectorAll(selector)];

// An element with nothing to say is hidden.
export function say(element, text) {
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  element.hidden = !text;
}

// `key` is shown on the button, and on a rater's page it presses the button.
export const button = (selector, label, onclick, key = null) =>
  h(`button${selector}`, { onclick, ariaKeyShortcuts: key }, label, key && keyCap(key));

export const keyCap = (key) => h("kbd", { ariaHidden: "true" }, key === "Escape" ? "Esc" : key);
export const submitButton = (label) => h("button.primary", { type: "submit" }, label);
export const copyField = (value, ariaLabel = null) =>
  h("input.code", { readOnly: true, value, ariaLabel, onfocus: ({ target }) => target.select() });

// `send` takes the place of the browser's own submit.
export const formOf = (selector, send, ...content) =>
  h(`form${selector}`, { onsubmit: (event) => (event.preventDefault(), send()) }, content);

export const field = (label, input, hint) =>
  h("div.field", h("label.field", label, input), hint && h("span.hint", hint));

export function oneFieldForm(label, properties, action, send) {
  const input = h("input", { required: true, ...properties });
  return formOf(".row", () => send(input.value.trim()), h("label.field", label, input), submitButton(action));
}

// The Annotate and Admin tabs are each a body, and one line of news under it.
export function bodyWithNotice(root) {
  const [body, notice] = [h("div.stack"), h("p.notice", { role: "status" })];
  fill(root, body, notice);
  return { body, say: (textContent, kind = "problem") => Object.assign(notice, { textContent, className: `notice ${kind}` }) };
}
