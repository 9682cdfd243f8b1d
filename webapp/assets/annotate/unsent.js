// The answers that the server has not confirmed. Each tab holds its own, and writes them to the
// browser's storage one by one, so that a tab that is opened later takes over those of all the others.
import { memory } from "../shared/memory.js";

const stored = memory("unsent");
const pairs = stored.get() ?? {};

function restore(key, change) {
  const all = stored.get() ?? {};
  change((all[key] ??= { ...pairs[key], edits: {} }).edits);
  if (!Object.keys(all[key].edits).length) delete all[key];
  stored.set(all);
}

// Enough of a link to tell apart the raters who share a computer, and too little to act as one.
const ownerOf = (token) => token.slice(0, 8);

export const unsentKeys = (token) =>
  Object.keys(pairs).filter((key) => pairs[key].owner === ownerOf(token) && Object.keys(pairs[key].edits).length);

// An edit is a field's `value`, and the values that it `replaces`: those that its rater has seen there.
export function unsentEdits(token, key) {
  const { edits } = (pairs[key] ??= { owner: ownerOf(token), edits: {} });
  function drop(field) {
    const { value } = edits[field];
    delete edits[field];
    restore(key, (kept) => kept[field]?.value === value && delete kept[field]);
  }
  return {
    edits,
    drop,
    dropAll: () => Object.keys(edits).forEach(drop),
    put(field, edit) {
      edits[field] = edit;
      restore(key, (kept) => (kept[field] = edit));
    },
  };
}
