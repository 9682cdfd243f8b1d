// A pair's form is what the server holds, with the rater's unsent edits laid over it.
//
// Every call names the version that it builds on, and the server refuses any but the latest. The
// page then takes the server's copy and lays its edits over that. An edit to a field that another
// tab or device has changed meanwhile is a clash: it is kept, but not sent until the rater decides.
import { call } from "../shared/calls.js";
import { startClock } from "./clock.js";
import { unsentEdits } from "./unsent.js";

export const PATIENCE = { seconds: 15 };
export const RETRY_MS = 2000;
const SEND_AFTER_MS = 600;
const HEARTBEAT_MS = 20_000;

// A field is a path into the entry, such as "scores.A.D1a" or "comment".
const fieldsOf = (value, path = []) =>
  value && typeof value === "object"
    ? Object.entries(value).flatMap(([name, inner]) => fieldsOf(inner, [...path, name]))
    : [[path.join("."), value]];
const flatten = (entry) =>
  Object.fromEntries(fieldsOf(entry).filter(([field, value]) => value !== null && field !== "seconds"));
const same = (one, other) => Object.keys({ ...one, ...other }).every((field) => one[field] === other[field]);

const stepOf = ({ state, revision, conflict }) => [state, revision, Boolean(conflict)].join();

function nest(values) {
  const entry = {};
  for (const [field, value] of Object.entries(values)) {
    const path = field.split(".");
    const last = path.pop();
    path.reduce((inner, name) => (Object.hasOwn(inner, name) ? inner[name] : (inner[name] = {})), entry)[last] = value;
  }
  return entry;
}

// Forget the edits that the server turns out to have, or can no longer take. Returns whether any are left.
export function settle(pair, token, held = flatten(pair.entry)) {
  const { edits, drop } = unsentEdits(token, pair.key);
  const locked = (field) => pair.conflict && field.startsWith("conflict.");
  Object.keys(edits).filter((field) => edits[field].value === (held[field] ?? null) || locked(field)).forEach(drop);
  return Object.keys(edits).length > 0;
}

// `on.change` hears of any change, and `on.remote` of one that came from the server. `on.moved` gets
// the server's page where the pair was saved, skipped or locked elsewhere, which ends this draft.
export function openDraft(pair, token, root, on) {
  const unsent = unsentEdits(token, pair.key);
  const { edits } = unsent;
  const clock = startClock(pair.key, pair.entry.seconds, root);
  const closing = new AbortController();
  const submitted = pair.submitted && flatten(pair.submitted);
  let [held, version] = [flatten(pair.entry), pair.version];
  let [queue, timer, sentSeconds, failure] = [Promise.resolve(null), null, clock.read(), null];

  const heldAt = (field) => held[field] ?? null;
  const clashes = () => Object.keys(edits).filter((field) => !edits[field].replaces.includes(heldAt(field)));
  const toSend = () => Object.keys(edits).filter((field) => edits[field].replaces.includes(heldAt(field)));
  const get = (field) => (edits[field]?.replaces.includes(heldAt(field)) ? edits[field].value : heldAt(field));
  const values = () => flatten({ ...held, ...Object.fromEntries(toSend().map((field) => [field, get(field)])) });
  const remember = (field, value, seen) =>
    unsent.put(field, { value, replaces: [...new Set([...(edits[field]?.replaces ?? []), seen])] });

  // Returns whether the form now shows something else.
  function adopt(theirs) {
    const [before, ours] = [values(), held];
    const restored = theirs.version < version;
    [held, version] = [flatten(theirs.entry), theirs.version];
    // A server that went back to a backup has lost answers that this page still has.
    if (restored) for (const field in ours) remember(field, before[field] ?? null, heldAt(field));
    clock.atLeast(theirs.entry.seconds);
    settle(theirs, token, held);
    return !same(before, values());
  }

  // Returns the server's reply, or null where the pair had changed and the rater must look first.
  async function exchange(action) {
    while (!closing.signal.aborted) {
      const sent = values();
      // If the reply is lost, these must not come back as somebody else's.
      for (const field of toSend()) remember(field, get(field), get(field));
      const entry = { ...nest(sent), key: pair.key, version, seconds: (sentSeconds = clock.read()) };
      const reply = await call(`rate/${action}`, token, { entry }, PATIENCE);
      if (closing.signal.aborted) break;
      if (reply.outcome !== "stale") {
        [held, version] = [sent, reply.version];
        settle(pair, token, held);
        return reply;
      }
      const changed = adopt(reply.pair);
      if (stepOf(reply.pair) !== stepOf(pair)) {
        close();
        on.moved(reply);
      } else if (changed || clashes().length) {
        on.remote(action);
        if (action !== "draft" || !toSend().length) break;
      }
    }
    return null;
  }

  // One call at a time, since each builds on the version that the last one got.
  function send(action) {
    clearTimeout(timer);
    const sending = queue.then(() => exchange(action));
    queue = sending.then(() => null, (error) => error).then((error) => {
      failure = error;
      if (closing.signal.aborted) return;
      if (error && !error.refused && toSend().length) syncAfter(RETRY_MS);
      on.change();
    });
    return sending;
  }

  const sync = () => send("draft").catch(() => null);
  const syncAfter = (ms) => (clearTimeout(timer), (timer = setTimeout(sync, ms)));
  const heartbeat = setInterval(() => clock.read() > sentSeconds && sync(), HEARTBEAT_MS);
  for (const type of ["focus", "online"]) addEventListener(type, () => syncAfter(0), { signal: closing.signal });

  function close() {
    closing.abort();
    clock.stop();
    clearTimeout(timer);
    clearInterval(heartbeat);
  }

  settle(pair, token, held);
  if (toSend().length) syncAfter(0);
  return {
    get,
    send,
    close,
    set(field, value) {
      remember(field, value, heldAt(field));
      syncAfter(SEND_AFTER_MS);
      on.change();
    },
    clashes: () => clashes().map((field) => ({ field, mine: edits[field].value, theirs: heldAt(field) })),
    resolve(keepMine) {
      for (const field of clashes()) keepMine ? remember(field, edits[field].value, heldAt(field)) : unsent.drop(field);
      syncAfter(0);
      on.change();
    },
    saved: (field) => submitted?.[field] ?? null,
    dropEdits: unsent.dropAll,
    flush: async () => toSend().length && (await send("draft")),
    isUnsent: () => toSend().length > 0,
    failure: () => failure,
    differsFromSaved: () => Boolean(submitted) && !same(values(), submitted),
  };
}
