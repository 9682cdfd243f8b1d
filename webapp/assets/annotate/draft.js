// A pair's unsent entry and its clock. It is kept in the browser at once, and on the server soon.
import { memory } from "../shared/memory.js";

const IDLE_MS = 120_000;
const SEND_AFTER_MS = 600;
const HEARTBEAT_MS = 20_000;

let lastActive = performance.now();
for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
  addEventListener(type, () => (lastActive = performance.now()), { capture: true, passive: true });
}

export function openDraft(pair, root, send) {
  const local = memory(`draft-${pair.key}`);
  const blank = {
    conflict: {},
    scores: { A: {}, B: {} },
    choice: null,
    flagged: false,
    comment: "",
    seconds: 0,
  };
  // The clock only runs forward, so it also says which copy is the newer.
  const [newest] = [local.get(), pair.draft]
    .filter((draft) => draft?.revision === pair.revision)
    .sort((one, other) => other.seconds - one.seconds);
  const entry = structuredClone({
    ...blank,
    ...pair.saved,
    ...newest,
    key: pair.key,
    revision: pair.revision,
  });
  entry.scores = { A: {}, B: {}, ...entry.scores };

  let counted = performance.now();
  let [sending, soon, sentSeconds] = [Promise.resolve(), null, entry.seconds];

  function read() {
    const now = performance.now();
    const attending = !document.hidden && root.offsetParent !== null && now - lastActive < IDLE_MS;
    if (attending) entry.seconds += Math.min(now - counted, 2000) / 1000;
    counted = now;
    return entry;
  }

  // One after another, so that an older draft never lands on a newer one.
  function sendNow() {
    sentSeconds = read().seconds;
    sending = sending.then(() => send(entry)).catch(() => (sentSeconds = -1));
  }

  const keep = () => local.set(read());
  const clock = setInterval(keep, 1000);
  const heartbeat = setInterval(() => entry.seconds > sentSeconds && sendNow(), HEARTBEAT_MS);
  addEventListener("pagehide", keep);

  return {
    entry,
    read,
    changed() {
      keep();
      clearTimeout(soon);
      soon = setTimeout(sendNow, SEND_AFTER_MS);
    },
    differsFromSaved() {
      const content = ({ scores, choice, flagged, comment }) => {
        const sides = ["A", "B"].map((side) => Object.entries(scores[side]).sort());
        return JSON.stringify([sides, choice, flagged, comment]);
      };
      return Boolean(pair.saved) && content(entry) !== content(pair.saved);
    },
    // `stored` says that the server now has the entry itself, so that the draft is spent.
    close(stored) {
      for (const timer of [clock, heartbeat, soon]) clearTimeout(timer);
      removeEventListener("pagehide", keep);
      if (stored) return local.clear();
      keep();
      if (soon) sendNow();
    },
  };
}
