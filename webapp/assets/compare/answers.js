// The two answers, their automatic checks, and the slider that replays their steps.
import { fill, finder, h } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { KINDS } from "./parts.js";

const quoted = (phrases) => phrases.map((phrase) => `“${phrase}”`).join(" and ");

function cellNodes(cells, step) {
  return cells.map(([text, committedAt]) => {
    if (text === null || committedAt > step) return h("span.mask");
    return committedAt === step ? h("span.fresh", text) : text;
  });
}

// The spans count characters, as the server does, and may overlap.
function withPhrases(text, spans = []) {
  const characters = [...text];
  let done = 0;
  const take = (to) => characters.slice(done, (done = Math.max(done, to))).join("");
  const nodes = spans.map(([start, stop]) => [take(start), stop > done && h("mark.include", take(stop))]);
  return [nodes, take(characters.length)];
}

function typedNode({ kind, text, anchor, hidden }) {
  if (kind === "fixed") return h("span.fixed", { title: KINDS.fixed.name }, text);
  if (!hidden) return h("mark.literal", { title: `Anchor: ${KINDS.literal.name}` }, text);
  // The label is drawn by CSS, so that copying the answer leaves it out.
  const title = "An anchor. The model sees it, and a reader does not.";
  // Phrases on a label would look as if the answer held them.
  const ariaLabel = anchor === "include" ? `${KINDS.include.name} →` : `${KINDS[anchor].name}: ${text}`;
  return h(`span.marker.${anchor}`, { role: "img", ariaLabel, title });
}

function finding({ kind, name, followed, missing, read_as: readAs }) {
  if (kind === "literal") return followed ? "in place, as it always is" : "missing";
  if (kind === "include") return followed ? "all present" : `${quoted(missing)} missing`;
  if (!name) return "your own words have no automatic check";
  if (followed === null) return "not checked, since the checker is not available";
  if (followed) return `reads as ${name}`;
  return readAs.startsWith("no ") ? `does not read as ${name}` : `reads as ${readAs}, not ${name}`;
}

function verdictLines({ anchors, one_answer: oneAnswer }) {
  const line = (followed, ...content) => {
    const [state, sign, ariaLabel] = followed ? ["yes", "✓", "Passed"] : followed === null ? ["unknown", "–", "Unchecked"] : ["no", "✗", "Failed"];
    return h(`li.${state}`, h("span.sign", { role: "img", ariaLabel }, sign), h("span", content));
  };
  return [
    anchors.map((verdict) => line(verdict.followed, h("strong", KINDS[verdict.kind].name), `: ${finding(verdict)}`)),
    !oneAnswer && line(false, "Drifts into a new question, echoes an anchor or writes nothing"),
  ];
}

// Results have the `sides` so far, their `checks` once those come, the `seed`, and `stopped`.
export function answerPanels(root, onRewrite) {
  const [sections, slider] = [[...root.querySelectorAll(".side")], root.querySelector(".replay input")];
  let results = null;

  function drawSide(section, index) {
    const find = finder(section);
    const [side, checks, step] = [results?.sides[index], results?.checks?.[index], slider.valueAsNumber];
    const whole = Boolean(side?.finished) && step >= side.steps;
    const gaps = [...(side?.gaps ?? [])];
    const node = (segment, at) => {
      if (segment.kind !== "generated") return typedNode(segment);
      return whole ? h("span.written", withPhrases(segment.text, checks?.included[at])) : cellNodes(gaps.shift(), step);
    };
    fill(find(".answer"), side?.segments.map(node));
    find(".answer").classList.toggle("partial", !whole);
    const checking = side?.finished && !results.stopped && h("li.hint", "Checking…");
    fill(find(".verdicts"), checks ? verdictLines(checks) : checking);
    find(".again").hidden = !side?.finished;
    find(".again").disabled = !whole;
    const state = !side ? "empty" : side.finished ? "finished" : results.stopped ? "stopped" : "running";
    section.dataset.state = state;
    const ending = { stopped: " · stopped", running: " · writing…" }[state] ?? "";
    const passes = side && `${side.forwards} model ${side.forwards === 1 ? "pass" : "passes"}`;
    fill(find(".stats"), side && `Seed ${results.seed} · ${plural(side.steps, "step")} · ${passes} · ${side.seconds.toFixed(1)} s${ending}`);
  }

  function draw() {
    sections.forEach(drawSide);
    root.querySelector(".replay").hidden = !results;
    root.querySelector(".replay output").textContent = `step ${slider.value} of ${slider.max}`;
  }

  // What is selected in an answer, as offsets into its text.
  function selectedIn(answer) {
    const range = getSelection().rangeCount > 0 && getSelection().getRangeAt(0);
    if (!range || !range.toString().trim() || !answer.contains(range.commonAncestorContainer)) return null;
    const before = new Range();
    before.setStart(answer, 0);
    before.setEnd(range.startContainer, range.startOffset);
    return [before.toString().length, before.toString().length + range.toString().length];
  }

  slider.oninput = draw;
  sections.forEach((section, index) => {
    section.querySelector(".again").onclick = () => onRewrite(results.sides[index].text, selectedIn(section.querySelector(".answer")));
  });
  return {
    // The slider stays where the visitor put it while the same run goes on.
    show(next) {
      const following = slider.value === slider.max || next !== results;
      results = next;
      slider.max = Math.max(0, ...(results?.sides.map((side) => side.steps) ?? []));
      if (following) slider.value = slider.max;
      draw();
    },
  };
}
