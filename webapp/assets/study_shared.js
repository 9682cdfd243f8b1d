// What the Annotate and Admin pages share: building elements, calling the server, remembering.

// h("button.primary", {onclick}, "Save"). A string child is always text, never markup.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (tag === "button") element.type = "button";
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  Object.assign(element, properties);
  fill(element, rest);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export const button = (selector, label, onclick, key) =>
  h(`button${selector}`, { onclick }, label, key && h("kbd", { ariaHidden: "true" }, key));

export const field = (label, input, hint) =>
  h("div.field", h("label.field", label, input), hint && h("span.hint", hint));

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const linkTo = (token) => new URL(`../rate#${token}`, import.meta.url).href;

// `refused` means that the server answered and said no, so trying again would not help.
export class CallError extends Error {
  constructor(message, status) {
    super(message);
    this.refused = status >= 400 && status < 500 && status !== 408 && status !== 429;
    this.denied = status === 403;
  }
}

export async function call(path, token, fields = {}, { read = "json", seconds } = {}) {
  if (/[^ -~]/.test(token)) throw new CallError("That is not a valid link or secret.", 403);
  let response, body;
  try {
    response = await fetch(new URL(`../api/${path}`, import.meta.url), {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
      body: JSON.stringify(fields),
      signal: seconds && AbortSignal.timeout(seconds * 1000),
    });
    body = await response[response.ok ? read : "json"]();
  } catch {
    throw new CallError(response?.status === 500 ? "The server failed." : "The server cannot be reached.");
  }
  if (!response.ok) throw new CallError(body.error ?? "The server refused this.", response.status);
  return body;
}

// A browser may refuse storage. The pages then work from what the server keeps.
export function memory(name, storage = "localStorage") {
  const attempt = (use) => {
    try {
      return use(window[storage], `graftlab-${name}`);
    } catch {
      return null;
    }
  };
  return {
    get: () => attempt((store, key) => JSON.parse(store.getItem(key))),
    set: (value) => attempt((store, key) => store.setItem(key, JSON.stringify(value))),
    clear: () => attempt((store, key) => store.removeItem(key)),
  };
}

export function oneFieldForm(label, properties, action, onsubmit) {
  const input = h("input", { required: true, ...properties });
  const send = (event) => {
    event.preventDefault();
    onsubmit(input.value.trim());
  };
  return h(
    "form.row",
    { onsubmit: send },
    h("label.field", label, input),
    h("button.primary", { type: "submit" }, action),
  );
}
