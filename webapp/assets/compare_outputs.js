// The two answers, and the slider that replays their steps.
function outputPanels(sections, replay) {
  const slider = replay.querySelector("input");
  let sides = [];
  let stopped = false;

  function cellNodes(cells, step) {
    return cells.map(([text, committedAt]) => {
      if (text === null || committedAt > step) return make("span", { class: "mask" });
      return committedAt === step ? make("span", { class: "fresh" }, text) : text;
    });
  }

  function typedNode({ kind, text, anchor, hidden }) {
    if (kind === "fixed") return make("span", { class: "typed fixed", title: "fixed text" }, text);
    if (!hidden) return make("mark", { class: "typed literal", title: "anchor" }, text);
    // The label is drawn by CSS, so that copying the answer leaves it out.
    const label = `${KINDS[anchor].name}: ${text}`;
    return make("span", { class: `marker ${anchor}`, role: "img", "aria-label": label, title: "The model sees this; a reader does not." });
  }

  function drawSide(section, side, step) {
    const whole = side.finished && step >= side.steps;
    const gaps = [...side.gaps];
    const nodes = side.segments.flatMap((segment) => {
      if (segment.kind !== "generated") return [typedNode(segment)];
      return whole ? [segment.text] : cellNodes(gaps.shift(), step);
    });
    const answer = section.querySelector(".answer");
    answer.replaceChildren(...nodes);
    answer.classList.toggle("partial", !whole);
    const state = side.finished ? "" : stopped ? " · stopped" : " · writing…";
    section.querySelector(".stats").textContent =
      `${side.steps} steps · ${side.forwards} rows through the model · ${side.seconds.toFixed(1)} s${state}`;
    section.dataset.state = side.finished ? "finished" : stopped ? "stopped" : "running";
  }

  function draw() {
    sides.forEach((side, index) => drawSide(sections[index], side, slider.valueAsNumber));
    slider.disabled = slider.max === "0";
    replay.querySelector("output").textContent = slider.disabled ? "" : `step ${slider.value} of ${slider.max}`;
  }

  slider.oninput = draw;
  return {
    update(next) {
      const following = slider.value === slider.max;
      sides = next;
      slider.max = Math.max(0, ...sides.map((side) => side.steps));
      if (following) slider.value = slider.max;
      draw();
    },
    markStopped() {
      stopped = true;
      draw();
    },
    clear() {
      [sides, stopped, slider.max] = [[], false, 0];
      for (const section of sections) {
        section.querySelector(".answer").replaceChildren();
        section.querySelector(".stats").textContent = "";
        delete section.dataset.state;
      }
      draw();
    },
  };
}
