// One study: its name and next step, above one of its parts.
import { fill, h } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { agreementPart } from "./agreement.js";
import { dataPart } from "./data.js";
import { itemsPart } from "./items.js";
import { keepingPlace, live } from "./live.js";
import { overviewPart } from "./overview.js";
import { ratersPart } from "./raters.js";
import { resultsPart } from "./results.js";
import { stepButton } from "./steps.js";
import { badge } from "./widgets.js";

const PARTS = {
  overview: ["Overview", overviewPart],
  raters: ["Raters", ratersPart],
  items: ["Items", itemsPart],
  agreement: ["Agreement", agreementPart],
  results: ["Results", resultsPart],
  data: ["Data", dataPart],
};

export function studyView(admin, name) {
  const watchers = [];
  const watch = (watcher) => (watchers.push(watcher), watcher());
  const study = {
    name,
    status: null,
    ask: (action, fields) => admin.ask(action, { name, ...fields }),
    open: (part) => admin.go("study", { name, part }),
    region: (action, draw) => live(() => admin.readSlow(action, { name }), draw),
    // A region drawn from the values that `pick` takes of the status.
    statusRegion(pick, draw) {
      const element = h("div.stack");
      let drawn;
      watch(() => {
        const values = pick(study.status);
        if (JSON.stringify(values) !== drawn) keepingPlace(element, () => fill(element, draw(values)));
        drawn = JSON.stringify(values);
      });
      return element;
    },
    // The element, which may hold a form, is shown for as long as the status passes the test.
    shownIf(test, element) {
      watch(() => (element.hidden = !test(study.status)));
      return element;
    },
    download: (selector, label, action, fields, ending) =>
      admin.download(selector, label, action, { name, ...fields }, name + ending),
  };

  const built = new Map();
  const tabs = Object.entries(PARTS).map(([part, [label]]) => [part, admin.button(".quiet", label, () => study.open(part))]);
  const body = h("div.stack", { hidden: true }, h("nav.parts", { ariaLabel: "Parts of the study" }, tabs.map(([, tab]) => tab)));
  let current = "overview";
  let nextButton;

  function show({ part = current }) {
    current = part;
    if (!study.status) return;
    if (!built.has(part)) built.set(part, body.appendChild(h("div.stack", PARTS[part][1](admin, study))));
    for (const [own, element] of built) element.hidden = own !== part;
    if (nextButton) nextButton.hidden = study.status.next.step === part;
    for (const [own, tab] of tabs) tab.ariaCurrent = own === part ? "page" : null;
  }

  async function load() {
    try {
      return await admin.readSlow("status", { name });
    } catch (error) {
      if (error.refused) body.hidden = true; // It was deleted or renamed elsewhere.
      throw error;
    }
  }

  function draw(status) {
    study.status = status;
    watchers.forEach((watcher) => watcher());
    const { text, step, label } = status.next;
    nextButton = step && stepButton(admin, study, step, ".primary", label);
    show({});
    body.hidden = false;
    const size = `${plural(status.items, "item")} · ${plural(status.systems, "system")}`;
    return [
      h("div.row", badge(status.state), status.archived && badge("archived"), h("span.hint", size)),
      h("div.next", h("p", h("strong", "Next: "), text), nextButton),
    ];
  }

  return { element: h("div.stack.study", h("h2.title", name), live(load, draw), body), show };
}
