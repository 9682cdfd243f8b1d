// One study in the Admin tab: progress, raters, disputes, closing and results.
import { plots } from "./admin_plots.js";
import { button, fill, h, linkTo, plural } from "./study_shared.js";

const POLL_MS = 3000;

const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const points = (value) => value?.toFixed(1) ?? "–";
const section = (title, ...content) => h("section.card.stack", h("h2", title), content);
const table = (header, rows) =>
  h("div.scroll", h("table", h("thead", h("tr", header.map((name) => h("th", name)))), h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));

// The server builds this markup from escaped text, with headings and tables only.
function tablesFrom(html) {
  const element = Object.assign(h("div.stack.tables"), { innerHTML: html });
  for (const found of element.querySelectorAll("table")) found.replaceWith(h("div.scroll", found.cloneNode(true)));
  return element;
}

export async function studyPage(admin, name) {
  const ask = (action, fields, options) => admin.ask(action, { name, ...fields }, options);
  const [progress, rest, links] = [h("section.card.stack"), h("div.stack"), h("div.stack")];
  let status;

  // Slow for a large study, so it is measured only while it is unfolded.
  const figures = h("div", "Working…");
  const measure = async () => agreement.open && fill(figures, tablesFrom(await ask("agreement")));
  const agreement = h("details.card", { ontoggle: admin.act(measure) }, h("summary", h("h2", "Agreement")), figures);

  async function refresh() {
    let overview;
    [status, overview] = await Promise.all([ask("status"), ask("overview")]);
    drawProgress();
    fill(rest, status.state === "unblinded" && (await results(overview)), held(overview), raters(overview), status.ratings > 0 && agreement, disputes(overview), remarks(overview), log(overview));
    await measure();
  }

  const change = (selector, label, action, fields, question) =>
    button(selector, label, admin.act(async () => {
      if (question && !confirm(question)) return;
      await ask(action, fields);
      await (action === "delete" ? admin.open(null) : refresh());
    }));

  const download = (label, action, format, extension) =>
    button("", label, admin.act(async () => {
      const href = URL.createObjectURL(await ask(action, { format }, { read: "blob" }));
      h("a", { href, download: `${name}${extension}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }));

  function drawProgress() {
    const { state, job, generated, items } = status;
    const meter = (label, value, max) => h("div.meter", h("span.hint", label), h("strong", `${value.toLocaleString("en")} of ${max.toLocaleString("en")}`), h("progress", { value, max, ariaLabel: label }));
    const unblinding = "Unblinding shows which system is which, and ends rating for good. Go ahead?";
    fill(
      progress,
      h("div.row", h("h2", name), h(`span.badge.${state}`, state), h("span.hint", `${status.kind} · to ${status.purpose} · needs ${plural(status.raters_needed, "rater")} or more`)),
      h("div.fields", meter("Items generated", generated, items), meter("Ratings", status.ratings, status.ratings_wanted), meter("Pairs done", status.pairs_done, status.pairs)),
      job.running && h("p.hint", job.model === "ready" ? "Generating. Raters can begin meanwhile." : `The model is ${job.model}.`),
      job.error && generated < items && h("p.warning", job.error),
      status.outputs_unmarked > 0 && h("p.hint", `${plural(status.outputs_unmarked, "output")} came without an [[ANCHOR]] for each anchor. Their pairs show no anchor's place on either side.`),
      h(
        "div.row",
        generated < items && !job.running && state === "open" && change(".primary", "Resume generating", "resume"),
        state === "open" && change("", "Close study", "close", { closed: true }),
        state === "closed" && [change(".primary", "Unblind", "unblind", {}, unblinding), change("", "Reopen", "close", { closed: false })],
        download("Export CSV", "export", "csv", "-csv.zip"),
        download("Export JSON Lines", "export", "jsonl", "-jsonl.zip"),
        status.ratings === 0 && change(".quiet", "Delete", "delete", {}, `Delete ${name} and its outputs?`),
      ),
      state !== "unblinded" && h("p.hint", "Results by system appear once you close and unblind the study. Until then, exports use codes."),
    );
  }

  async function showLinks(made) {
    const line = ([label, token]) => {
      const href = linkTo(token);
      const input = h("input.code", { readOnly: true, value: href, ariaLabel: `Link for ${label}`, onfocus: () => input.select() });
      return h("div.row.invite", h("strong", label), input, h("a", { href, target: "_blank" }, "Open"));
    };
    if (!links.children.length) links.append(h("p.warning", "Copy these links now: they are shown only once. They use this page's address, which raters must be able to reach."));
    links.append(...made.map(line));
    await refresh();
  }

  function raters({ raters, has_open_link }) {
    const names = h("input", { ariaLabel: "Raters to invite", placeholder: "Names with commas between them, or how many" });
    const invite = admin.act(async () => {
      const typed = names.value.trim() || "1";
      const labels = /^\d+$/.test(typed) ? [] : typed.split(",").map((label) => label.trim()).filter(Boolean);
      await showLinks(await ask("invite", { labels, unnamed: labels.length ? 0 : Number(typed) || 0 }));
    });
    const renew = (selector, text, label, replaces) =>
      button(selector, text, admin.act(async () => {
        if (replaces && !confirm("The present link will stop working. Go ahead?")) return;
        await showLinks([[label ?? "Anyone", await ask("link", { label, active: true })]]);
      }));
    const row = ({ rater, checks, has_link, ...stats }) => {
      const { label, excluded } = rater;
      const warn = (text, worrying) => (worrying ? h("span.worry", text) : text);
      return [
        [h("strong", label), excluded && h("span.badge", "excluded"), !has_link && h("span.badge", "no link")],
        stats.ratings,
        stats.median_seconds === null ? "–" : `${Math.round(stats.median_seconds)} s`,
        percent(stats.choice_agreement),
        points(stats.score_gap),
        warn(percent(stats.left_share), stats.side_biased),
        checks ? warn(`${checks.passed} of ${checks.seen}`, checks.passed < checks.seen) : "–",
        h(
          "div.actions",
          change(".link", excluded ? "Include" : "Exclude", "exclude", { label, excluded: !excluded }),
          renew(".link", "New link", label, has_link),
          has_link && change(".link", "Revoke", "link", { label, active: false }),
        ),
      ];
    };
    return section(
      "Raters",
      raters.length > 0 && [
        table(["Rater", "Ratings", "Median time", "Same choice", "Score gap", "Chose A", "Checks passed", ""], raters.map(row)),
        h("p.hint", "Same choice and score gap (points out of 100) compare a rater with the others on the same pairs. Chose A is marked where it is too far from half for chance."),
      ],
      status.state === "open" && h(
        "form.row",
        { onsubmit: (event) => (event.preventDefault(), invite()) },
        names,
        h("button.primary", { type: "submit" }, "Invite"),
        renew("", has_open_link ? "New open link" : "Make an open link", null, has_open_link),
        has_open_link && change("", "Revoke the open link", "link", { label: null, active: false }),
      ),
      links,
    );
  }

  function held({ held }) {
    const row = ({ item, words, text }) => [item, h("span.worry", words), h("div.text", text), change(".link", "Release", "release", { item_key: item })];
    return held.length > 0 && section(
      `${plural(status.pairs_held, "pair")} held back`,
      h("p.hint", "These outputs may give their model away. No rater sees their pairs unless you release them."),
      table(["Item", "Words", "Output", ""], held.map(row)),
    );
  }

  function disputes({ disputes }) {
    const row = (d) => [d.item, h("div.text", d.prompt), d.level ?? "–", d.ratings, percent(d.choice_disagreement), points(d.score_range), d.flags];
    return disputes.length > 0 && section("Most disputed items", table(["Item", "Prompt", "Level", "Ratings", "Choices differ", "Score range", "Flags"], disputes.map(row)));
  }

  function remarks({ remarks }) {
    const row = (r) => [r.item, r.rater, [r.flagged && h("span.badge", "flagged"), r.state === "skipped" && h("span.badge", "skipped")], h("div.text", r.comment)];
    return remarks.length > 0 && section("Flags and comments", table(["Item", "Rater", "", "Comment"], remarks.map(row)));
  }

  const log = ({ log }) =>
    h("details.card", h("summary", h("h2", "Log")), table(["When", "What"], log.map(({ at, action }) => [new Date(at).toLocaleString(), action])));

  async function results({ raters }) {
    const report = await ask("results");
    const late = raters.filter(({ rater }) => rater.included_after_unblinding);
    return section(
      "Results",
      late.map(({ rater }) => h("p.warning", `${rater.label} was included again after unblinding. Report that.`)),
      report.panels.map((panel) => plots(report, panel)),
      tablesFrom(report.html),
      h("div.row", download("Markdown", "report", "markdown", ".md"), download("LaTeX", "report", "latex", ".tex"), download("JSON", "report", "json", ".json")),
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
