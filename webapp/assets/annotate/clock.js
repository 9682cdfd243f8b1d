// Time on task. It runs while the pair is in view, and pauses after two minutes without input.
import { memory } from "../shared/memory.js";

const IDLE_MS = 120_000;
const TICK_MS = 1000;

let lastActive = performance.now();
for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
  addEventListener(type, () => (lastActive = performance.now()), { capture: true, passive: true });
}

export function startClock(key, from, root) {
  const kept = memory("clock", "sessionStorage"); // for a reload
  let seconds = Math.max(from, kept.get()?.[key] ?? 0);
  let counted = performance.now();

  function read() {
    const now = performance.now();
    const attending = !document.hidden && root.offsetParent !== null && now - lastActive < IDLE_MS;
    if (attending) seconds += Math.min(now - counted, 2 * TICK_MS) / 1000;
    counted = now;
    kept.set({ [key]: seconds });
    return seconds;
  }

  const ticking = setInterval(read, TICK_MS);
  return { read, atLeast: (other) => (seconds = Math.max(seconds, other)), stop: () => clearInterval(ticking) };
}
