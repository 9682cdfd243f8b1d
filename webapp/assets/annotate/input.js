// The rater's keyboard shortcuts, and the guard against double clicks.
import { findAll } from "../shared/dom.js";

const DOUBLE_CLICK_MS = 500;

// A key presses the control that names it in aria-keyshortcuts. Returns the function to call with each new screen.
export function listen(root, isBusy) {
  let drawnAt = 0;

  function pressing(key) {
    const control = findAll(root, "[aria-keyshortcuts]").find((one) => one.ariaKeyShortcuts.toLowerCase() === key.toLowerCase());
    return control && (() => (control.matches("textarea, [type=radio]") && control.focus(), control.click()));
  }

  function actionFor({ target, key = "", shiftKey, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return key === "Enter" && pressing(key);
    if (target.matches("textarea, form input")) return key === "Escape" && (() => target.blur());
    if (key === "Enter" && target.matches("button, summary, a")) return null;
    if (key === "Enter" && target.matches("input.score")) {
      const stops = [...root.querySelectorAll("input.score:enabled, input[type=radio]")];
      const next = stops[stops.indexOf(target) + 1];
      if (next) return () => next.focus();
    }
    return (shiftKey && pressing(`Shift+${key}`)) || pressing(key);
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

  // The second half of a double click would land on the next pair's form.
  function dropEcho(event) {
    if (event.detail < 2 || performance.now() - drawnAt > DOUBLE_CLICK_MS) return;
    event.preventDefault();
    event.stopPropagation();
  }
  for (const type of ["mousedown", "click"]) addEventListener(type, dropEcho, true);

  return () => (drawnAt = performance.now());
}
