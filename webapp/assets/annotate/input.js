// The rater's keyboard, and the guard against double clicks.
import { findAll } from "../shared/dom.js";

// A key goes first to `formAction`, and then presses the control that names it in aria-keyshortcuts.
export function listen(root, isBusy, formAction) {
  function pressing(key) {
    const controls = findAll(root, "[aria-keyshortcuts]");
    const control = controls.find((one) => one.ariaKeyShortcuts.toLowerCase() === key.toLowerCase());
    return control && (() => (control.matches("textarea") ? control.focus() : control.click()));
  }

  function actionFor({ target, key = "", code = "", shiftKey, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return key === "Enter" && pressing(key);
    if (target.matches("textarea, form input")) return key === "Escape" && (() => target.blur());
    if (key === "Enter" && target.matches("button:not(.option), summary, a")) return null;
    // On a Cyrillic or Greek keyboard, a letter counts by its place.
    if (/^[^ -~]$/.test(key) && code.startsWith("Key")) key = code.slice(3);
    return (shiftKey && pressing(`Shift+${key}`)) || formAction(key, target) || pressing(key);
  }

  addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    const ours = target === document.body || target.role === "tab" || root.contains(target);
    if (!ours || root.offsetParent === null || isBusy() || event.altKey || event.isComposing) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action();
  });

  // The first half of a double click can put another button under the second half.
  let first = null;
  function dropEcho(event) {
    const control = event.target.closest("button, label, input");
    if (event.detail === 1) first = control;
    if (event.detail < 2 || control === first || !root.contains(control)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  for (const type of ["mousedown", "click"]) addEventListener(type, dropEcho, true);
}
