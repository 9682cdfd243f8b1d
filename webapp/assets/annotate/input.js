// The rater's keyboard shortcuts, and the guard against double clicks.
const DOUBLE_CLICK_MS = 500;

// Returns the function to call with each new screen's shortcuts, by key. A capital needs Shift.
export function listen(root, isBusy) {
  /** @type {Record<string, () => void>} */
  let keys = {};
  let drawnAt = 0;

  function actionFor({ target, key = "", shiftKey, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return key === "Enter" && keys.enter;
    if (target.matches("textarea, form input")) return key === "Escape" && (() => target.blur());
    if (key === "Enter" && target.matches("button, summary, a")) return null;
    if (key === "Enter" && target.matches("input.score")) {
      const stops = [...root.querySelectorAll("input.score:enabled, input[type=radio]")];
      const next = stops[stops.indexOf(target) + 1];
      if (next) return () => next.focus();
    }
    return (shiftKey && keys[key.toUpperCase()]) || keys[key.toLowerCase()];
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

  return (shortcuts) => ([keys, drawnAt] = [shortcuts, performance.now()]);
}
