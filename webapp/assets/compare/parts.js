// Edits to a canvas, as a list of parts. The server alone reads the notation.

// Each part has one name, on every button, chip, mark and check.
export const ANCHORS = {
  literal: { name: "Literal text", help: "appears here, exactly as typed" },
  include: { name: "Included phrases", help: "for the text after it, split by |" },
  style: { name: "Style", help: "the text after it takes this style" },
  discourse: { name: "Discourse move", help: "what the text after it does next" },
};
export const KINDS = {
  ...ANCHORS,
  fixed: { name: "Fixed text", help: "given text that is not an anchor" },
  gap: { name: "Gap", help: "room for the model to write" },
};
export const NEW_GAP = 24;

const gap = (tokens) => ({ kind: "gap", tokens });
export const isGap = (part) => part?.kind === "gap";

export function toNotation(parts) {
  const write = (part) => {
    if (isGap(part)) return `{${part.tokens}}`;
    if (part.kind === "fixed") return part.text.replaceAll("{", "{{").replaceAll("<", "{<}");
    return `<${part.kind}>${part.text}</${part.kind}>`;
  };
  return parts.map(write).join("");
}

function mergeGaps(parts) {
  const merged = [];
  for (const part of parts) {
    if (isGap(part) && isGap(merged.at(-1))) merged.push(gap(merged.pop().tokens + part.tokens));
    else if (!isGap(part) || part.tokens > 0) merged.push(part);
  }
  return merged;
}

export const withoutPart = (parts, part) => mergeGaps(parts.filter((other) => other !== part));

// Put `part` inside `target`, a share of the way along it. Only a gap can be split.
export function placeIn(parts, part, target, share) {
  const before = Math.round(share * target.tokens);
  const around = share < 0.5 ? [part, target] : [target, part];
  const placed = isGap(target) ? [gap(before), part, gap(target.tokens - before)] : around;
  return mergeGaps(parts.flatMap((other) => (other === part ? [] : other === target ? placed : [other])));
}

// Move by some tokens, or past a neighbour that is not a gap.
export function nudge(parts, part, tokens) {
  const next = parts[parts.indexOf(part) + Math.sign(tokens)];
  if (!next) return parts;
  const share = isGap(next) ? Math.min(1, Math.abs(tokens) / Math.max(next.tokens, 1)) : 1;
  return placeIn(parts, part, next, tokens > 0 ? share : 1 - share);
}

export function withNewPart(parts, part) {
  if (isGap(part)) return [...parts, part];
  if (parts.length === 1 && isGap(parts[0])) return placeIn(parts, part, parts[0], 0.5);
  return [...parts, part, gap(NEW_GAP)];
}

// `names` has the named styles and moves, by kind.
export function newPart(kind, names) {
  if (kind === "gap") return gap(NEW_GAP);
  const name = Object.keys(names[kind] ?? {})[0];
  return { kind, text: name ?? "", name };
}
