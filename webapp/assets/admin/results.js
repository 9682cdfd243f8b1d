// A study's results: the verdict and the ranking first, then its largest wins and losses, then the tables.
import { h } from "../shared/dom.js";
import { itemLink } from "./item.js";
import { live } from "./live.js";
import { rankingPlot, scorePlots } from "./plots.js";
import { stepButton } from "./steps.js";
import { codesIn, copyButton, folded, foldedTable, hint, section, table } from "./widgets.js";

const RANKING_NOTES = {
  votes: "A system's chance of beating another one in this study, by a Bradley–Terry model. 50% is average.",
  total: "A system's mean total score.",
};

export function resultsPart(admin, study) {
  const choice = (ariaLabel) => h("select", { ariaLabel, onchange: () => admin.refresh() });
  const offer = (select, options) => select.length === options.length || select.replaceChildren(...options);
  const [by, system] = [choice("Break the tables down by"), choice("System")];
  const byField = h("label.check.who", { hidden: true }, "Tables by", by);
  const wanted = { report: () => ({ by: by.value || null }), cases: () => ({ system: system.value || null }) };
  const download = (action, suffix) => (selector, label, format, ending) =>
    admin.button(selector, label, () => admin.save(action, { name: study.name, format, ...wanted[action]() }, study.name + suffix + ending));
  const [report, caseFile] = [download("report", ""), download("cases", "-cases")];

  function verdict(results, panel) {
    const [first, ...rest] = panel.conclusion;
    const withheld = new Set(panel.ranking.map(({ reason }) => reason).filter(Boolean));
    return h(
      "section.card.stack",
      results.panels.length > 1 && h("h2", `Rated by ${panel.name}`),
      h("p.verdict", first),
      h("p", rest.join(" ")),
      panel.ranking.length > 0 && [
        rankingPlot(results, panel),
        hint(RANKING_NOTES[panel.ranked_by], withheld.size ? ` Intervals left out: ${[...withheld].join("; ")}.` : " A bar is a 95% interval."),
      ],
    );
  }

  function drawCases(found) {
    system.value = found.system;
    const row = ({ item, prompt, other, won, lost, tied, lead }) => [
      itemLink(admin, study, item),
      h("div.text.clipped", prompt),
      other,
      won + lost + tied > 0 ? `${won} won, ${lost} lost, ${tied} tied` : "–",
      lead === null ? "–" : `${lead > 0 ? "+" : ""}${lead.toFixed(1)}`,
    ];
    const list = (title, cases) => [
      h("h3", title),
      cases.length ? table(["Item", "Prompt", "Against", "Votes", "Lead in points"], cases.map(row), ".cards") : hint("There are none."),
    ];
    return [list("Largest wins", found.wins), list("Largest losses", found.losses)];
  }
  const cases = folded(
    "Case studies",
    h(
      "div.row",
      h("label.check", "Wins and losses of", system),
      h("span.who"),
      caseFile("", "Download the cases", "markdown", ".md"),
      caseFile("", "Cases as LaTeX", "latex", ".tex"),
      caseFile("", "Cases as JSON", "json", ".json"),
    ),
    hint("These are the extremes, not typical outputs."),
    live(() => admin.readSlow("case-list", { name: study.name, ...wanted.cases() }), drawCases, () => system.value),
  );

  const methods = folded("Methods paragraph", study.region("methods", (text) => [h("p", text), h("div.row", copyButton("Copy", text))]));

  function draw(results) {
    const { panels, fields } = results;
    offer(by, [new Option("No field", ""), ...fields.map((name) => new Option(name))]);
    offer(system, (panels[0]?.ranking ?? []).map((rank) => new Option(rank.system)));
    byField.hidden = !fields.length;
    if (!panels.length) return h("section.card", h("p.verdict", "This study has no ratings that count."));
    const plots = panels.flatMap((panel) => scorePlots(results, panel)).filter(Boolean);
    return [
      panels.map((panel) => verdict(results, panel)),
      cases,
      plots.length > 0 && folded("Plots of scores and win rates", h("div.plots", plots), codesIn(panels[0].win_rates.concat(panels[0].scores).map(({ level }) => level))),
      methods,
      h("h3", "The report's tables"),
      h("div.folds", results.tables.map(foldedTable)),
    ];
  }

  const unblinded = h(
    "div.stack",
    h("div.row", report(".primary", "Download the report", "markdown", ".md"), report("", "LaTeX", "latex", ".tex"), report("", "JSON", "json", ".json"), byField),
    live(() => admin.readSlow("results", { name: study.name, ...wanted.report() }), draw, () => by.value),
  );
  const blind = section(
    "The results are hidden while the study is blind",
    h("p", "Seeing who is ahead could steer when you stop, or whom you exclude. Close the study, and then unblind it."),
    study.statusRegion(
      ({ state, next }) => (state === "open" ? "close" : "unblind").replace(next.step, ""),
      (step) => step && h("div.row", stepButton(admin, study, step)),
    ),
  );
  return [
    study.shownIf(({ state }) => state === "unblinded", unblinded),
    study.shownIf(({ state }) => state !== "unblinded", blind),
  ];
}
