// One study in the Admin tab: progress, raters, disputes, closing and results.
import { fill, h } from "../shared/dom.js";
import { percent, plural, points } from "../shared/format.js";
import { crowdSection } from "./crowd.js";
import { plots } from "./plots.js";
import { ratersSection } from "./raters.js";
import { folded, section, table, tableSection, tablesFrom } from "./tables.js";

const POLL_MS = 3000;

export async function studyPage(admin, name) {
  const ask = (action, fields, options) => admin.ask(action, { name, ...fields }, options);
  const [progress, rest] = [h("section.card.stack"), h("div.stack")];
  let status, crowd;

  // Slow for a large study, so it is measured only while it is unfolded.
  const figures = h("div", "Working…");
  const measure = async () => agreement.open && fill(figures, tablesFrom(await ask("agreement")));
  const agreement = folded("Agreement", figures);
  agreement.ontoggle = admin.act(measure);

  async function refresh() {
    let overview;
    [status, overview] = await Promise.all([ask("status"), ask("overview")]);
    drawProgress();
    crowd ??= crowdSection(admin, { ask, refresh }, overview.crowd);
    fill(
      rest,
      status.state === "unblinded" && (await results()),
      held(overview),
      raters(overview, status.state === "open"),
      status.state !== "unblinded" && crowd,
      status.ratings > 0 && agreement,
      disputes(overview),
      remarks(overview),
      log(overview),
    );
    await measure();
  }

  const change = (selector, label, action, fields, question) =>
    admin.button(selector, label, async () => {
      if (question && !confirm(question)) return;
      await ask(action, fields);
      await (action === "delete" ? admin.open(null) : refresh());
    });

  const download = (label, action, format, extension) =>
    admin.button("", label, async () => {
      const href = URL.createObjectURL(await ask(action, { format }, { read: "blob" }));
      h("a", { href, download: `${name}${extension}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });

  const raters = ratersSection(admin, { ask, change, refresh, download });

  function drawProgress() {
    const { state, job, generated, items } = status;
    const meter = (label, value, max) =>
      h(
        "div.meter",
        h("span.hint", label),
        h("strong", `${value.toLocaleString("en")} of ${max.toLocaleString("en")}`),
        h("progress", { value, max, ariaLabel: label }),
      );
    const unblinding = "Unblinding shows which system is which, and ends rating for good. Go ahead?";
    fill(
      progress,
      h(
        "div.row",
        h("h2", name),
        h(`span.badge.${state}`, state),
        h(
          "span.hint",
          `${status.kind} · to ${status.purpose} · needs ${plural(status.raters_needed, "rater")} or more`,
        ),
      ),
      h(
        "div.fields",
        meter("Items generated", generated, items),
        meter("Ratings", status.ratings, status.ratings_wanted),
        meter("Pairs done", status.pairs_done, status.pairs),
      ),
      job.running &&
        h(
          "p.hint",
          job.model === "ready" ? "Generating. Raters can begin meanwhile." : `The model is ${job.model}.`,
        ),
      job.error && generated < items && h("p.warning", job.error),
      status.outputs_unmarked > 0 &&
        h(
          "p.hint",
          `${plural(status.outputs_unmarked, "output")} came without an [[ANCHOR]] for each anchor. Their pairs show no anchor's place on either side.`,
        ),
      h(
        "div.row",
        generated < items &&
          !job.running &&
          state === "open" &&
          change(".primary", "Resume generating", "resume"),
        state === "open" && change("", "Close study", "close", { closed: true }),
        state === "closed" && [
          change(".primary", "Unblind", "unblind", {}, unblinding),
          change("", "Reopen", "close", { closed: false }),
        ],
        download("Export CSV", "export", "csv", "-csv.zip"),
        download("Export JSON Lines", "export", "jsonl", "-jsonl.zip"),
        status.ratings === 0 && change(".quiet", "Delete", "delete", {}, `Delete ${name} and its outputs?`),
      ),
      state !== "unblinded" &&
        h(
          "p.hint",
          "Results by system appear once you close and unblind the study. Until then, exports use codes.",
        ),
    );
  }

  function held({ held }) {
    const row = ({ item, words, text }) => [
      item,
      h("span.worry", words),
      h("div.text", text),
      change(".link", "Release", "release", { item_key: item }),
    ];
    const hint = "These outputs may give their model away. No rater sees their pairs unless you release them.";
    return tableSection(`${plural(status.pairs_held, "pair")} held back`, ["Item", "Words", "Output", "Action"], held.map(row), hint);
  }

  function disputes({ disputes }) {
    const row = (d) => [
      d.item,
      h("div.text", d.prompt),
      d.level ?? "–",
      d.ratings,
      percent(d.choice_disagreement),
      points(d.score_range),
      d.flags,
    ];
    const header = ["Item", "Prompt", "Level", "Ratings", "Choices differ", "Score range", "Flags"];
    return tableSection("Most disputed items", header, disputes.map(row));
  }

  function remarks({ remarks }) {
    const row = (r) => [
      r.item,
      r.rater,
      [r.flagged && h("span.badge", "flagged"), r.state === "skipped" && h("span.badge", "skipped")],
      h("div.text", r.comment),
    ];
    return tableSection("Flags and comments", ["Item", "Rater", "Marked", "Comment"], remarks.map(row));
  }

  const log = ({ log }) =>
    folded("Log", table(["When", "What"], log.map(({ at, action }) => [new Date(at).toLocaleString(), action])));

  async function results() {
    const report = await ask("results");
    return section(
      "Results",
      report.panels.map((panel) => plots(report, panel)),
      tablesFrom(report.html),
      h(
        "div.row",
        download("Markdown", "report", "markdown", ".md"),
        download("LaTeX", "report", "latex", ".tex"),
        download("JSON", "report", "json", ".json"),
      ),
    );
  }

  // Only the meters follow along: the rest is slow to work out for a large study.
  async function follow() {
    if (!progress.isConnected) return;
    const shown = progress.offsetParent !== null && !document.hidden && status.state === "open";
    const latest = shown && (await ask("status").catch(() => null));
    if (latest && latest.state === status.state && JSON.stringify(latest) !== JSON.stringify(status)) {
      status = latest;
      drawProgress();
    }
    setTimeout(follow, POLL_MS);
  }

  await refresh();
  setTimeout(follow, POLL_MS);
  return [progress, rest];
}
