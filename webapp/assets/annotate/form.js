// The questions about one pair. One answer at a time is current: keys go to it, and then move on.
import { h } from "../shared/dom.js";
import { control } from "./control.js";
import { described } from "./pair.js";

export const CHOICE = {
  kind: "choice",
  name: "Overall",
  description: "Which answer is better?",
  about: "whole",
  options: [
    { value: "A", label: "A is better" },
    { value: "B", label: "B is better" },
    { value: "tie", label: "Tie" },
    { value: "both_bad", label: "Both bad" },
  ],
};

// Each question, with the field of the entry that holds each of its answers.
export function rowsOf({ outputs, criteria, questions = [], aspects = [], rules = [], question: own }) {
  const once = (field, question) => ({ question, answers: [{ field, label: question.name, side: "" }] });
  if (!outputs) return criteria.map((question) => once(`conflict.${question.key}`, question));
  const sides = Object.keys(outputs);
  const forEachSide = (question) => ({
    question,
    answers: sides.map((side) => ({
      field: `scores.${side}.${question.key}`,
      label: sides.length > 1 ? `${side}: ${question.name}` : question.name,
      side: sides.length > 1 ? side : "",
    })),
  });
  // A question that can zero a criterion comes just before it.
  const gates = ({ key }) => questions.filter((gate) => rules.some((rule) => rule.when === gate.key && rule.zeroes === key));
  const ordered = new Set([...criteria.flatMap((criterion) => [...gates(criterion), criterion]), ...questions]);
  return [
    ...[...ordered].map(forEachSide),
    ...aspects.map((aspect) => once(`aspects.${aspect.key}`, aspect)),
    ...(sides.length > 1 ? [once("choice", { ...CHOICE, description: own || CHOICE.description })] : []),
  ];
}

// `on.current` hears which question is current, and `on.end` that the last one has been answered.
export function ratingForm(pair, draft, on) {
  const controls = [];
  let [current, dimension] = [null, null];

  const rows = rowsOf(pair).map(({ question, answers }) => {
    const own = answers.map((answer) => control(question, answer, draft, moveOn));
    controls.push(...own);
    for (const one of own) one.element.addEventListener("focusin", () => makeCurrent(one));
    const group = question.kind === "yes_no" ? dimension : pair.dimensions?.[question.dimension];
    const heading = group !== dimension && group !== question.name && group && h("h4", group);
    dimension = group;
    const optional = question.optional && h("p.hint", "Optional. With no answer, this counts as no.");
    return [heading, h("div.question", described(question), optional, own.map(({ element }) => element))];
  });

  function makeCurrent(one) {
    current?.element.classList.remove("current");
    (current = one)?.element.classList.add("current");
    if (one) on.current(one.question);
  }

  function goTo(one) {
    makeCurrent(one);
    if (!one) return on.end();
    one.element.focus({ preventScroll: true });
    // The whole question if it fits, and its buttons in any case.
    for (const part of [one.element.parentElement, one.element]) part.scrollIntoView({ block: "nearest" });
  }

  function moveOn(from) {
    goTo(controls.slice(controls.indexOf(from) + 1).find((one) => one.isAsked()));
  }

  function moveBack() {
    const earlier = controls.slice(0, current ? controls.indexOf(current) : undefined).findLast((one) => one.isAsked());
    if (earlier) goTo(earlier);
  }

  const at = (field) => controls.find((one) => one.field === field);
  const firstMissing = () => controls.find((one) => one.isMissing());

  function refresh() {
    for (const one of controls) {
      const gate = ({ when }) => at(one.field.replace(/[^.]+$/, when));
      const answer = (given) => given?.value() ?? (given?.question.optional ? 0 : null);
      const rule = pair.rules?.find((rule) => rule.zeroes === one.question.key && answer(gate(rule)) === rule.equals);
      one.refresh(rule && gate(rule).question.name);
    }
  }

  // The sum of the scores whose fields begin with `prefix`.
  function total(prefix) {
    const scores = controls.filter((one) => one.field.startsWith(prefix) && pair.criteria.includes(one.question));
    return {
      given: scores.reduce((sum, one) => sum + one.value(), 0),
      most: scores.reduce((sum, one) => sum + one.question.points, 0),
      whole: scores.length > 0 && !scores.some((one) => one.isMissing()),
    };
  }

  function actionFor(key, target) {
    const inForm = target.closest(".control") || !target.matches("button, summary, a, input");
    if (key === "Backspace") return !target.matches("input.exact") && moveBack;
    if (key === "Enter" && current && inForm && current.field !== "choice")
      return () => current.isMissing() || moveOn(current);
    return current?.actionFor(key) || chooseEarly(key);
  }

  // The overall choice can be made at any time. The rater then goes on with what is still missing.
  function chooseEarly(key) {
    const choose = at("choice")?.actionFor(key);
    return choose && (() => (choose(), goTo(firstMissing())));
  }

  return {
    element: h("div.questions", rows),
    at,
    refresh,
    total,
    actionFor,
    start: () => goTo(firstMissing() ?? controls[0]),
    problem() {
      const missing = firstMissing();
      if (missing) goTo(missing);
      if (missing?.field === "choice") return "Choose A, B, a tie or both bad.";
      return missing && `“${missing.label}” has no answer yet.`;
    },
  };
}
