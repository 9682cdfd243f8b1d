// Regions of the page that keep themselves current. All that the Admin tab reads from the server is
// drawn in one, and forms stay outside them, so nothing shown goes stale and nothing typed is wiped.
import { fill, findAll, h } from "../shared/dom.js";

// A region that is slow to load rests for this many times as long, so that raters keep the server.
const REST_FACTOR = 8;
const regions = new WeakMap();

// It loads again whenever the home's version has changed, or the result of `key`.
export function live(load, draw, key = null) {
  const problem = h("p.warning", { role: "alert" });
  const content = h("div.stack", h("p.hint.loading", "Loading…"));
  const element = h("div.stack.live", problem, content);
  let [latest, loading, restUntil] = [0, false, 0];
  let loaded, drawn;

  async function refresh(version, inBackground) {
    const wanted = `${version} ${key?.()}`;
    if (wanted === loaded || (inBackground && (loading || Date.now() < restUntil))) return;
    const [turn, began] = [++latest, Date.now()];
    [loading, element.ariaBusy] = [true, String(!inBackground)];
    try {
      const data = await load();
      if (turn !== latest || (inBackground && isInUse(content))) return;
      const text = JSON.stringify(data);
      if (text !== drawn) keepingPlace(content, () => fill(content, draw(data)));
      [drawn, loaded, problem.textContent] = [text, wanted, ""];
    } catch (error) {
      if (turn !== latest) return;
      if (error.refused || drawn === undefined) drawn = fill(content);
      const stale = drawn === undefined ? "" : " What follows may be out of date.";
      problem.textContent = error.refused ? error.message : `${error.message}${stale} The page keeps trying.`;
      loaded = undefined;
    } finally {
      if (turn === latest) [loading, element.ariaBusy] = [false, "false"];
      restUntil = Date.now() + Math.min(60_000, REST_FACTOR * (Date.now() - began));
    }
  }

  regions.set(element, refresh);
  return element;
}

// Drawing one region can bring others into view, so this goes on until it has tried them all.
export async function refreshAll(root, version, inBackground, tried = new Set()) {
  const due = findAll(root, ".live").filter((element) => !tried.has(element) && !element.closest("[hidden], details:not([open])"));
  due.forEach((element) => tried.add(element));
  const refresh = async (element) => {
    await regions.get(element)(version, inBackground);
    await refreshAll(root, version, inBackground, tried);
  };
  await Promise.all(due.map(refresh));
}

// A redraw now would swallow a click, or drop the text that is being copied.
function isInUse(content) {
  const selection = getSelection();
  return content.matches(":active") || (!selection.isCollapsed && content.contains(selection.anchorNode));
}

// What was unfolded, scrolled or focused is so again afterwards.
export function keepingPlace(content, redraw) {
  const nameOf = (element) => element.ariaLabel ?? element.textContent;
  const folds = () => findAll(content, "details").map((fold) => [nameOf(fold.firstChild), fold]);
  const wasOpen = new Map(folds().map(([title, fold]) => [title, fold.open]));
  const scrolled = findAll(content, ".scroll").map((box) => box.scrollLeft);
  const focused = content.contains(document.activeElement) && nameOf(document.activeElement);
  redraw();
  for (const [title, fold] of folds()) fold.open = wasOpen.get(title) ?? fold.open;
  findAll(content, ".scroll").forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  const controls = focused ? findAll(content, "button, summary, input, a") : [];
  controls.find((control) => nameOf(control) === focused)?.focus({ preventScroll: true });
}
