// Edits to a canvas, as a list of parts. The server alone reads the notation.
const KINDS = {
  literal: { name: "Keep", add: "Text to keep", help: "appears here, exactly as typed" },
  include: { name: "Include", add: "Phrases to include", help: "phrases, split by |, for the text after it" },
  style: { name: "Style", add: "Style", help: "the text after it takes this style" },
  discourse: { name: "Move", add: "Move", help: "the text after it makes this move" },
  fixed: { name: "Fixed", add: "Fixed text", help: "plain text that is not an anchor" },
  gap: { name: "Gap", add: "Gap", help: "room for the model to write" },
};
const NEW_GAP = 24;

const gap = (tokens) => ({ kind: "gap", tokens });
const isGap = (part) => part?.kind === "gap";

function toNotation(parts) {
  const write = (part) => {
    if (isGap(part)) return `{${part.tokens}}`;
    if (part.kind === "fixed") return part.text.replaceAll("{", "{{");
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

const withoutPart = (parts, part) => mergeGaps(parts.filter((other) => other !== part));

// Put `part` inside `target`, a share of the way along it. Only a gap can be split.
function placeIn(parts, part, target, share) {
  const before = Math.round(share * target.tokens);
  const around = share < 0.5 ? [part, target] : [target, part];
  const placed = isGap(target) ? [gap(before), part, gap(target.tokens - before)] : around;
  return mergeGaps(parts.flatMap((other) => (other === part ? [] : other === target ? placed : [other])));
}

// Move by some tokens, or past a neighbour that is not a gap.
function nudge(parts, part, tokens) {
  const next = parts[parts.indexOf(part) + Math.sign(tokens)];
  if (!next) return parts;
  const share = isGap(next) ? Math.min(1, Math.abs(tokens) / Math.max(next.tokens, 1)) : 1;
  return placeIn(parts, part, next, tokens > 0 ? share : 1 - share);
}

function withNewPart(parts, part) {
  if (isGap(part)) return mergeGaps([...parts, part]);
  if (parts.length === 1 && isGap(parts[0])) return placeIn(parts, part, parts[0], 0.5);
  return [...parts, part, gap(NEW_GAP)];
}

function newPart(kind) {
  if (kind === "gap") return gap(NEW_GAP);
  const name = Object.keys(catalogue[kind] ?? {})[0];
  return { kind, text: name ?? "", name };
}
