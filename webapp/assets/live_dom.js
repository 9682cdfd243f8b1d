// Text is always appended as a text node, so it can never become markup.
function make(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

function say(node, text) {
  node.textContent = text ?? "";
  node.hidden = !text;
}

const find = (selector) => element.querySelector(selector);
