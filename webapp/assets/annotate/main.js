// The rater's page. The server says which stage to show, and this draws it.
import { call, linkTo } from "../shared/calls.js";
import { button, fill, findAll, h, oneFieldForm } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { memory } from "../shared/memory.js";
import { PATIENCE, RETRY_MS, settle } from "./draft.js";
import { listen } from "./input.js";
import { instructions, nounOf } from "./instructions.js";
import { buttonRow, card, completion, consentCard, joinStage, noWorkCard, offer, readLink } from "./joining.js";
import { ratingScreen } from "./rating.js";
import { feedbackScreen, historyScreen } from "./review.js";
import { unsentEdits, unsentKeys } from "./unsent.js";

const EDIT_TITLES = { rated: "Editing an earlier rating", skipped: "Undoing a skip", open: "Unfinished work" };
const AT_WORK = ["rate", "practice", "waiting", "finished"];

export function mount(root, { invited = false } = {}) {
  const [body, news] = [h("div.stack"), h("p.news", { role: "status" })];
  fill(root, body, news);
  const ownToken = memory("rater");
  const link = invited ? readLink(location) : { token: undefined, participant: undefined };
  let token = link.token ?? ownToken.get();
  let [shown, screen, busy] = [null, null, false];
  listen(root, () => busy, (key, target) => screen?.actionFor(key, target));

  const ask = (action, fields = {}) => call(`rate/${action}`, token, fields, PATIENCE);

  // A problem or a note stays until the rater acts, and a receipt fades. `skipped` is a pair's key.
  function say(text = "", kind = "problem", skipped = null) {
    fill(news, text && h(`span.${kind}`, text, skipped && button("", "Undo", () => open(skipped), "U")));
  }

  // One thing at a time. The page is frozen for one call at most, and a failure leaves it as it was.
  const guarded =
    (work) =>
    async (...given) => {
      if (busy) return;
      busy = true;
      body.ariaBusy = "true";
      try {
        await work(...given);
      } catch (error) {
        say(error.message);
      }
      busy = false;
      body.ariaBusy = null;
    };

  function draw(...content) {
    fill(body, content);
    say();
    if (root.offsetParent) scrollTo(0, 0);
    body.firstElementChild.setAttribute("tabindex", "-1");
    (findAll(body, "form input")[0] ?? body.firstElementChild).focus({ preventScroll: true });
  }

  function show(page, ...message) {
    screen?.close();
    [shown, screen] = [page, null];
    // An edit and the list share one entry in the browser's history, so that Back returns to rating.
    const aside = { edit: page.pair?.key, history: "list" }[page.stage] ?? null;
    if (history.state?.rating) history.replaceState({ rating: true, aside }, "");
    else if (aside) history.pushState({ rating: true, aside }, "");
    stages[page.stage](page);
    if (message.length) say(...message);
  }

  // The server gets what was entered before the rater goes anywhere else.
  async function go(load) {
    await screen?.flush();
    const unsaved = screen?.differsFromSaved();
    const page = await load();
    if (page) show(page, unsaved ? "Your changes were not saved. They are kept under My ratings." : "", "note");
  }

  const listing = async () => ({ stage: "history", ...(await ask("history")) });
  const pageFor = (aside) => (aside === "list" ? listing() : aside ? ask("revisit", { key: aside }) : ask("current"));
  const open = guarded((aside) => go(() => pageFor(aside)));
  const resume = () => open(null);
  const resumeWith = (fields) => guarded(() => go(() => ask("current", fields)));
  const goBack = guarded(() =>
    go(async () => {
      const { rated } = await ask("history");
      const earlier = rated[rated.findIndex(({ key }) => key === shown.pair?.key) + 1];
      return earlier ? pageFor(earlier.key) : say("There is no earlier rating.", "note");
    }),
  );
  addEventListener("popstate", ({ state }) => {
    if (state?.aside || ["edit", "history"].includes(shown?.stage)) open(state?.aside);
  });

  // For a screen that has ended by itself: it stays ended, even if the next page is slow to come.
  async function arriveAt(load, ...message) {
    const waiting = card("One moment", h("progress"));
    screen?.close();
    screen = null;
    draw(waiting);
    while (waiting.isConnected) {
      try {
        const page = await load();
        return waiting.isConnected && show(page, ...message);
      } catch (error) {
        if (error.denied) draw(card("This link does not work", h("p", "Check that you copied all of it, or ask for a new one.")));
        else if (error.refused) draw(card("This cannot be opened", h("p", error.message)));
        else say(`${error.message} Trying again…`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  const site = {
    root,
    say,
    guarded,
    show,
    resume,
    token: () => token,
    leave: (...message) => arriveAt(() => pageFor(null), ...message),
    revisit: (key, ...message) => arriveAt(() => pageFor(key), ...message),
  };

  function header(page, title) {
    const { done, most } = page.progress ?? {};
    return h(
      "header.bar",
      h("h2", title),
      page.progress && h("progress", { value: done, max: Math.max(most, 1), ariaLabel: "Progress" }),
      h("span.hint.who", page.rater),
      button(".quiet.previous", "Previous", goBack, "P"),
      button(".quiet", "My ratings", () => open("list")),
    );
  }

  function showPair(page, title) {
    screen = ratingScreen(page, site);
    draw(header(page, title), screen.element);
    screen.start();
  }

  async function useToken(given) {
    token = given;
    if (invited) history.replaceState(null, "", `${location.pathname}#${token}`);
    else ownToken.set(token);
    show(await ask("current"));
  }

  const rated = (page) => header({ rater: page.rater }, `${plural(page.progress.done, nounOf(page))} rated`);

  const stages = {
    rate: (page) => showPair(page, `${page.asks.choice ? "Pair" : "Answer"} ${page.progress.done + 1} of up to ${page.progress.most}`),
    practice: (page) => showPair(page, `Practice ${page.progress.done + 1} of ${page.progress.most}`),
    edit: (page) => showPair(page, page.unsent ? "Answers that had not been sent" : EDIT_TITLES[page.pair.state]),
    feedback(page) {
      unsentEdits(token, page.pair.key).dropAll(); // practice cannot be edited
      draw(feedbackScreen(page, resume));
    },
    history: (page) => draw(historyScreen(page, open, resume)),
    consent: (page) => draw(consentCard(page, resumeWith({ consent: true }), draw)),
    join: (page) => joinStage(page, { ...link, token }, { draw, guarded, useToken }),

    instructions(page) {
      const begin = buttonRow(".primary", "Begin", resumeWith({ begin: true }), "Enter");
      draw(card(`Welcome, ${page.rater}`, offer(page.work), instructions(page), begin));
    },

    waiting(page) {
      const detail = h("p.hint");
      const text = h("p", "It will appear here by itself. You can also come back later.");
      draw(rated(page), card(`The next ${nounOf(page)} is being written`, h("progress"), text, detail));
      const again = async () => {
        const [next, first] = await Promise.all([ask("current"), invited || call("first-study/offer", "")]).catch(() => []);
        if (!detail.isConnected) return;
        if (next && next.stage !== "waiting") return show(next);
        const loading = ["loading", "downloading"].includes(first?.model) ? `The model is ${first.model}.` : "";
        detail.textContent = first?.failed ? "Generation has stopped. The Admin tab says why." : loading;
        setTimeout(again, RETRY_MS);
      };
      setTimeout(again, RETRY_MS / 4);
    },

    finished(page) {
      if (page.turned_away) return draw(noWorkCard(resume));
      const text = "Nothing is left for you at present. If another rater leaves work unfinished, it may come to you later.";
      const unpaid = page.has_code && "You have only skipped, so there is no completion code. Undo a skip, or return the task on your platform.";
      const filled = !page.progress.done && page.code && h("p", "The study filled up after you began, so your work ends here.");
      draw(
        rated(page),
        card(
          page.progress.done || page.code ? "All done. Thank you!" : "There is nothing to rate",
          filled,
          completion(page.code) ?? [h("p", text), h("p", unpaid), buttonRow("", "Look again", resume)],
        ),
      );
    },

    screened_out({ failed, code }) {
      const part = failed === "practice" ? "the practice" : "the attention checks";
      const text = `Too few of your answers in ${part} were the expected ones, so you cannot go on. Thank you for your time.`;
      draw(card("Your part in this study has ended", h("p", text), completion(code, "Your code")));
    },

    closed: ({ code }) =>
      draw(card("This study has closed", h("p", "Every rating that you saved has been kept. Thank you!"), completion(code))),

    welcome({ can_start }) {
      const start = guarded(async () => useToken(await call("first-study/start", "")));
      const follow = (pasted) => location.assign(linkTo(ownPart(pasted)));
      const first = [
        h("p", "Rate vanilla against Graft on a dozen built-in items, without knowing which is which. You can begin as soon as the first pair is written."),
        buttonRow(".primary", "Start a first study", start),
      ];
      const paste = [
        h("p", "Open the link that you were sent, or paste it here. Links are made in the Admin tab."),
        oneFieldForm("Invite link", {}, "Open", follow),
      ];
      draw(can_start ? card("Try a blind study", first) : card("Rate a study", paste));
    },
  };

  // Where the rater was before a reload, or else a pair whose answers never reached the server.
  async function firstPage() {
    const orNothing = (error) => (error.refused ? null : Promise.reject(error));
    const page = invited ? await ask("current") : token && (await ask("current").catch(orNothing));
    if (!page) return { stage: "welcome", ...(await call("first-study/offer", "")) };
    if (!AT_WORK.includes(page.stage)) return page;
    const reloaded = history.state?.aside && (await pageFor(history.state.aside).catch(orNothing));
    if (reloaded) return reloaded;
    for (const key of unsentKeys(token).filter((key) => key !== page.pair?.key)) {
      const earlier = await pageFor(key).catch(orNothing);
      if (earlier && settle(earlier.pair, token)) return { ...earlier, unsent: true };
    }
    return page;
  }
  arriveAt(firstPage);
}

// A pasted link's token and participant id, whatever address it was made with.
function ownPart(pasted) {
  const { token, participant } = readLink(pasted.includes("#") ? new URL(pasted, location.href) : { search: "", hash: pasted });
  return participant === undefined ? token : `${token}?${new URLSearchParams({ participant })}`;
}
