// A study's raters in the Admin tab: how each one works, and their links.
import { linkTo } from "../shared/calls.js";
import { copyField, formOf, h, submitButton } from "../shared/dom.js";
import { percent, points } from "../shared/format.js";
import { section, table } from "./tables.js";

// Returns the function that draws the section. New links outlast a redraw: they are shown only once.
export function ratersSection(admin, { ask, change, refresh, download }) {
  const links = h("div.stack");

  async function showLinks(made) {
    const line = ([label, token]) => {
      const href = linkTo(token);
      return h("div.row.invite", h("strong", label), copyField(href, `Link for ${label}`), h("a", { href, target: "_blank" }, "Open"));
    };
    if (!links.children.length)
      links.append(
        h(
          "p.warning",
          "Copy these links now: they are shown only once. They use this page's address, which raters must be able to reach.",
        ),
      );
    links.append(...made.map(line));
    await refresh();
  }

  return ({ raters, has_open_link }, isOpen) => {
    const names = h("input", {
      ariaLabel: "Raters to invite",
      placeholder: "Names with commas between them, or how many",
    });
    const invite = admin.act(async () => {
      const typed = names.value.trim() || "1";
      const labels = /^\d+$/.test(typed) ? [] : typed.split(/\s*,\s*/).filter(Boolean);
      await showLinks(await ask("invite", { labels, unnamed: labels.length ? 0 : Number(typed) || 0 }));
    });
    const renew = (selector, text, label, replaces) =>
      admin.button(selector, text, async () => {
        if (replaces && !confirm("The present link will stop working. Go ahead?")) return;
        await showLinks([[label ?? "Anyone", await ask("link", { label, active: true })]]);
      });
    const row = ({ rater, known_as, checks, has_link, ...stats }) => {
      const { label, excluded } = rater;
      const isPerson = rater.kind === "person";
      const erasing = `Delete who ${label} is and all that they entered? This cannot be undone.`;
      const warn = (text, worrying) => (worrying ? h("span.worry", text) : text);
      return [
        [
          h("strong", label),
          known_as !== label && ` ${known_as}`,
          excluded && h("span.badge", "excluded"),
          !has_link && h("span.badge", isPerson ? "no link" : "judge"),
        ],
        stats.ratings,
        stats.median_seconds === null ? "–" : `${Math.round(stats.median_seconds)} s`,
        percent(stats.choice_agreement),
        points(stats.score_gap),
        warn(percent(stats.left_share), stats.side_biased),
        checks ? warn(`${checks.passed} of ${checks.seen}`, checks.passed < checks.seen) : "–",
        h(
          "div.actions",
          change(".link", excluded ? "Include" : "Exclude", "exclude", { label, excluded: !excluded }),
          isPerson && renew(".link", "New link", label, has_link),
          has_link && change(".link", "Revoke", "link", { label, active: false }),
          isPerson && change(".link", "Erase", "erase", { label }, erasing),
        ),
      ];
    };
    return section(
      "Raters",
      raters.length > 0 && [
        table(
          [
            "Rater",
            "Ratings",
            "Median time",
            "Same choice",
            "Score gap",
            "Chose A",
            "Checks passed",
            "Actions",
          ],
          raters.map(row),
        ),
        h(
          "p.hint",
          "Same choice and score gap (points out of 100) compare a rater with the others on the same pairs. Chose A is marked where it is too far from half for chance. Exports and reports use the pseudonyms alone.",
        ),
        h("div.row", download("Download the list, with names", "roster", "csv", "-raters.csv")),
      ],
      isOpen &&
        formOf(
          ".row",
          invite,
          names,
          submitButton("Invite"),
          renew("", has_open_link ? "New open link" : "Make an open link", null, has_open_link),
          has_open_link && change("", "Revoke the open link", "link", { label: null, active: false }),
        ),
      links,
    );
  };
}
