// A study's raters: inviting them, how each one works, and their links.
import { field, h } from "../shared/dom.js";
import { percent, plural, points } from "../shared/format.js";
import { crowdForm } from "./crowd.js";
import { linksRegion, rememberLinks } from "./links.js";
import { about, badge, explainedTable, folded, hint, section } from "./widgets.js";

const COLUMNS = {
  Rater: "",
  Ratings: "",
  "Median time": "How long one rating takes them.",
  "Same choice": "How often the others who rated the same pair chose as they did.",
  "Score gap": "How far their total is from the others' mean, as a percentage of the rubric's range.",
  "Chose A": "The side is random, so about half is right. It is marked where chance cannot explain it.",
  "Practice passed": "Practice pairs whose answer they got right.",
  "Checks passed": "Attention checks: pairs with a known answer, mixed in with the rest.",
  Actions: "",
};
const READS_AS_A_NUMBER = /^(\d{1,2}|\d+\s*(raters?|annotators?|people|persons?|links?))$/i;

export function ratersPart(admin, study) {
  const crowd = crowdForm(admin, study);

  // `label` is null for the open link.
  function linkButtons(label, who, hasLink, selector, labels) {
    const [make, renew, revoke] = labels;
    const setLink = (active, text, question) =>
      admin.button(selector, text, async () => {
        const effect = label === null ? "Nobody can join by it any more. Those who have joined keep their own links." : "It stops working at once. Their ratings stay.";
        if (hasLink && !(await admin.confirm(`${question} the link for ${who}?`, effect, question))) return;
        const token = await study.ask("link", { label, active });
        if (token) rememberLinks([token]);
      });
    return [setLink(true, hasLink ? renew : make, "Replace"), hasLink && setLink(false, revoke, "Revoke")];
  }

  function row({ rater: { label, kind, excluded }, known_as: who, practice, checks, has_link: hasLink, ...stats }) {
    const isPerson = kind !== "judge";
    const warn = (text, worrying) => (worrying ? h("span.worry", text) : text);
    const exclude = async () => {
      const effect = "Their ratings are kept but no longer count, and their pairs go to others. Include undoes it.";
      const late = study.status.state === "unblinded" && "The study is unblinded, so its report will show the results both ways.";
      if (!excluded && !(await admin.confirm(`Exclude ${who}?`, [effect, late], "Exclude"))) return;
      await study.ask("exclude", { label, excluded: !excluded });
    };
    const erase = async () => {
      const effect = `This deletes who they are and all that they entered (${plural(stats.ratings, "rating")}). It cannot be undone.`;
      if (await admin.confirm(`Erase ${who}?`, effect, "Erase")) await study.ask("erase", { label });
    };
    const actions = [
      admin.button(".link", excluded ? "Include" : "Exclude", exclude),
      isPerson && linkButtons(label, who, hasLink, ".link", ["New link", "New link", "Revoke"]),
      isPerson && admin.button(".link", "Erase", erase),
    ];
    return [
      [
        h("strong", who),
        who !== label && h("span.hint", ` ${label}`),
        excluded && badge(stats.screened_out ? `failed the ${stats.screened_out}` : "excluded", "excluded"),
        kind !== "person" && badge(kind),
        isPerson && !hasLink && badge("no link", "other"),
      ],
      stats.ratings,
      stats.median_seconds === null ? "–" : `${Math.round(stats.median_seconds)} s`,
      percent(stats.choice_agreement),
      points(stats.score_gap),
      warn(percent(stats.left_share), stats.side_biased),
      ...[practice, checks].map((done) => (done ? warn(`${done.passed} of ${done.seen}`, done.passed < done.seen) : "–")),
      h("div.actions", actions.flat().filter(Boolean).map((control) => about(who, control))),
    ];
  }

  function draw({ raters, crowd: settings }) {
    crowd.follow(settings);
    const list = study.download("", "Download the list, with names", "roster", { format: "csv" }, "-raters.csv");
    const heading = h("div.row.spread", h("h2", plural(raters.length, "rater")), list);
    return raters.length > 0 && h("section.card.stack.raters", heading, explainedTable(COLUMNS, raters.map(row)));
  }

  const openLink = (hasOpenLink) =>
    section(
      "Open link",
      hint(`One link that anyone can join by, for a class or a crowd platform. This study has ${hasOpenLink ? "one" : "none"}.`),
      h("div.row", linkButtons(null, "anyone", hasOpenLink, "", ["Make an open link", "Replace the open link", "Revoke the open link"])),
    );

  return [
    linksRegion(admin, study),
    study.region("overview", draw),
    study.shownIf(({ state }) => state === "open", section("Invite raters", inviteForm(admin, study))),
    study.shownIf((status) => status.state === "open" || status.has_open_link, study.statusRegion((status) => status.has_open_link, openLink)),
    study.shownIf(({ state }) => state !== "unblinded", folded("Consent and crowd platforms", crowd.element)),
  ];
}

function inviteForm(admin, study) {
  const number = h("input", { type: "number", min: 1 });
  const names = h("input", { placeholder: "Ada, Bo, Chidi" });
  const scripted = h("input", { type: "checkbox" });
  async function invite() {
    const labels = names.value.split(/[,;]/).map((text) => text.trim()).filter(Boolean);
    const misplaced = labels.find((label) => READS_AS_A_NUMBER.test(label));
    if (misplaced) throw new Error(`“${misplaced}” would be one rater's name. Put a number under “How many raters”.`);
    if (!labels.length && !number.value) throw new Error("Say how many raters, or give their names.");
    const made = await study.ask("invite", { labels, unnamed: number.valueAsNumber || 0, scripted: scripted.checked });
    rememberLinks(made.map(([, token]) => token));
    number.value = names.value = "";
    return `Invited ${plural(made.length, "rater")}. Send each their own link, from above.`;
  }
  return admin.form(
    ".primary",
    "Invite",
    invite,
    h(
      "div.fields",
      field("How many raters", number, "They are called rater-1, rater-2 and so on."),
      field("Raters by name", names, "With commas between them. Reports and exports never show a name."),
    ),
    h("label.check", scripted, "These are scripts, not people"),
  );
}
