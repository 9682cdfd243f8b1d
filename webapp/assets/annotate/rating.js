// The screen on which a pair is rated or edited. It reports only what the server has confirmed.
import { button, fill, h, keyCap, say } from "../shared/dom.js";
import { RETRY_MS, openDraft } from "./draft.js";
import { ratingForm } from "./form.js";
import { instructions } from "./instructions.js";
import { pairView, scrollToPart, showPart } from "./pair.js";

const RECEIPTS = {
  saved: "Saved.",
  locked: "The ConflictScore is locked.",
  skipped: "Skipped.",
  discarded: "Changes discarded. Your saved rating stands.",
};
const ELSEWHERE = "in another tab or on another device";

export function ratingScreen(page, site) {
  const { pair } = page;
  const editing = pair.state === "rated";
  const sides = Object.keys(pair.outputs ?? {});
  let [pending, retry] = [null, null];

  const draft = openDraft(pair, site.token(), site.root, { change: refresh, remote, moved });
  const entry = { ...draft, set: (field, value) => (withdraw(), draft.set(field, value)) };
  const view = pairView(pair, { questions: false });
  const hasParts = pair.criteria.some(({ about }) => about !== "whole");
  const form = ratingForm(pair, entry, {
    current: ({ about }) => showPart(view, hasParts ? about : "anchor"),
    end() {
      saveButton.focus({ preventScroll: true });
      remarks.scrollIntoView({ block: "nearest" });
      saveButton.scrollIntoView({ block: "nearest" });
    },
  });

  const comment = h("textarea", {
    rows: 1,
    maxLength: 5000,
    ariaLabel: "Comment",
    ariaKeyShortcuts: "C",
    placeholder: "Comment, if you have one",
    oninput: () => entry.set("comment", comment.value),
  });
  const flag = h("input", {
    type: "checkbox",
    ariaKeyShortcuts: "F",
    onchange() {
      entry.set("flagged", flag.checked);
      site.say(flag.checked ? "Flag set. It is sent when you save or skip." : "Flag removed.", "note");
    },
  });
  const [clashes, mismatch] = [h("div.warning.stack", { role: "alert" }), h("p.warning")];
  const [totals, kept] = [h("p.totals"), h("p.hint.kept")];
  const remarks = h("div.remarks", mismatch, comment, h("label.check", flag, "Flag a problem", keyCap("F")));
  const saveLabel = !pair.outputs ? "Lock and show the answers" : editing ? "Save changes" : "Save and next";
  const saveButton = button(".primary", saveLabel, save, "Enter");
  const discardButton = editing && h("button", { onclick: () => commit("discard") }, "Discard changes");

  function refresh() {
    form.refresh();
    if (comment.value !== draft.get("comment")) comment.value = draft.get("comment");
    flag.checked = draft.get("flagged");
    const sum = (name, { given, most }) => most > 0 && h("span", `${name} `, h("strong", given), ` / ${most}`);
    const sums = sides.map((side) => sum(sides.length > 1 ? side : "Total", form.total(`scores.${side}.`)));
    fill(totals, pair.outputs ? sums : sum("ConflictScore", form.total("conflict.")));
    say(mismatch, contradiction());
    if (editing) discardButton.disabled = !draft.differsFromSaved();
    say(kept, whereKept());
    showClashes();
  }

  function whereKept() {
    if (draft.isUnsent() && draft.failure()) return `${draft.failure().message} Your latest answers are in this browser only.`;
    return draft.differsFromSaved() ? "These changes are not saved yet." : "";
  }

  function contradiction() {
    const [chosen, other] = { A: ["A", "B"], B: ["B", "A"] }[draft.get("choice")] ?? [];
    const [less, more] = [chosen, other].map((side) => form.total(`scores.${side}.`));
    if (!less.whole || !more.whole || less.given >= more.given) return "";
    return `You chose ${chosen}, but scored ${other} higher: ${more.given} to ${less.given}.`;
  }

  function showClashes() {
    const line = ({ field, mine, theirs }) => {
      const plain = { label: field === "comment" ? "Comment" : "Flag", wordFor: (value) => JSON.stringify(value) };
      const { label, wordFor } = form.at(field) ?? plain;
      return `${label} is now ${wordFor(theirs)}. Here you entered ${wordFor(mine)}.`;
    };
    const lines = draft.clashes().map(line);
    clashes.hidden = !lines.length;
    if (clashes.dataset.lines === lines.join()) return;
    clashes.dataset.lines = lines.join();
    const resolve = (keepMine) => () => (withdraw(), draft.resolve(keepMine), form.start());
    fill(
      clashes,
      h("strong", `Some answers were changed ${ELSEWHERE}.`),
      h("ul", lines.map((text) => h("li", text))),
      h("div.row", button("", "Keep the other answers", resolve(false)), button("", "Use those entered here", resolve(true))),
    );
  }

  function remote(action) {
    const refused = pending || action !== "draft";
    withdraw();
    refresh();
    if (refused) site.say(`Nothing was done, because this was changed ${ELSEWHERE}. Check it, and try again.`);
    else site.say(`This now shows the answers that you gave ${ELSEWHERE}.`, "note");
  }

  // The server's page for this pair, which is no longer in the state that this screen shows.
  function moved(reply) {
    const { state, conflict } = reply.pair;
    if (reply.stage === "feedback") draft.dropEdits();
    const settled = !draft.isUnsent() && !draft.clashes().length;
    const locked = conflict && Object.values(conflict).reduce((sum, part) => sum + part);
    const what = { rated: "This was already saved", skipped: "This was already skipped" }[state];
    const news = `${what ?? `The ConflictScore was already locked at ${locked}`}, perhaps ${ELSEWHERE}.`;
    if (state === "open") site.show({ ...page, pair: reply.pair }, news, "note");
    else if (!settled || page.stage === "edit" || reply.stage === "feedback") site.show(reply, news, "note");
    else site.leave(news.replace("This", "The last one"), "note", state === "skipped" && pair.key);
  }

  // A change of mind takes back a save that is still being tried, and any complaint about the form.
  function withdraw() {
    pending = null;
    clearTimeout(retry);
    site.say("");
  }

  function save() {
    const problem = form.problem();
    if (problem) site.say(problem);
    else commit(pair.outputs ? "submit" : "conflict");
  }

  const commit = site.guarded(async (action) => {
    withdraw();
    if (draft.clashes().length && action !== "discard") {
      clashes.scrollIntoView({ block: "nearest" });
      return site.say("First choose which answers to keep.");
    }
    await attempt((pending = { action, afterword: contradiction() }));
  });

  // Only the first attempt freezes the form. The server takes a repeat for what it is.
  async function attempt(wish) {
    try {
      const reply = await draft.send(wish.action);
      if (!reply) return;
      if (reply.outcome === "discarded") draft.dropEdits();
      const receipt = RECEIPTS[reply.outcome];
      if (draft.isUnsent()) return await site.revisit(pair.key, `${receipt} Your later changes are not saved yet.`, "note");
      if (reply.outcome === "skipped") site.show(reply, receipt, "note", pair.key);
      else if (reply.stage === "feedback") site.show(reply);
      else if (wish.afterword && reply.outcome === "saved") site.show(reply, `${receipt} ${wish.afterword}`, "note");
      else site.show(reply, receipt, "receipt");
    } catch (error) {
      if (error.refused) return site.say(error.message);
      if (pending !== wish) return;
      site.say(`${error.message} It has not confirmed this yet. Your work is kept in this browser. Trying again…`);
      retry = setTimeout(attempt, RETRY_MS, wish);
    }
  }

  const unfold = () => {
    expand.ariaPressed = String(screen.classList.toggle("unfolded"));
    scrollToPart(view);
    scrollTo(0, 0);
  };
  const expand = h("button.expand", { onclick: unfold, ariaPressed: "false" }, "Read in full");
  const reading = h("div.reading", view, pair.outputs && expand);
  const screen = h(
    "div.rating",
    reading,
    h(
      "div.answering",
      clashes,
      !pair.outputs && conflictIntroduction(pair),
      form.element,
      remarks,
      h(
        "div.actions",
        totals,
        kept,
        h(
          "div.row",
          saveButton,
          page.stage === "edit" && button("", "Back to rating", site.resume, "Escape"),
          discardButton,
          page.stage === "rate" && button("", "Skip", () => commit("skip"), "Shift+S"),
        ),
      ),
      h("details", h("summary", "Instructions and keys"), instructions(page)),
    ),
  );
  let height = null;
  function measure() {
    if (height === 0) scrollToPart(view); // it was drawn in a tab that was hidden
    screen.style.setProperty("--reading", `${(height = reading.offsetHeight)}px`);
  }
  const resizes = new ResizeObserver(measure);
  refresh();

  return {
    element: screen,
    actionFor: form.actionFor,
    differsFromSaved: draft.differsFromSaved,
    flush: () => (withdraw(), draft.flush()),
    start() {
      measure();
      resizes.observe(reading);
      form.start();
    },
    close() {
      pending = null;
      clearTimeout(retry);
      resizes.disconnect();
      draft.close();
    },
  };
}

const conflictIntroduction = ({ reference_front }) =>
  h(
    "div",
    h("h3", `First: how much does this style clash with the prompt${reference_front ? " and the sample opening" : ""}?`),
    h("p.hint", "This is the ConflictScore. You see the answers once you lock it, and it cannot be changed afterwards."),
  );
