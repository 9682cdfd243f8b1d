// The rater's page. The server says which stage to show; this draws it and sends what is entered.
import { call, linkTo } from "../shared/calls.js";
import { bodyWithNotice, button, fill, findAll, h, oneFieldForm } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { memory } from "../shared/memory.js";
import { openDraft } from "./draft.js";
import { choiceName, conflictForm, instructions, outputs, ratingForm, remarks, task } from "./form.js";
import { listen } from "./input.js";
import { buttonRow, card, completion, consentCard, joinStage, readLink } from "./joining.js";

const RETRY_MS = 2000;

export function mount(root, { invited = false } = {}) {
  const { body, say } = bodyWithNotice(root);
  const [ownToken, editing] = [memory("rater"), memory("editing", "sessionStorage")];
  const link = invited ? readLink(location) : { token: undefined, participant: undefined };
  let token = link.token ?? ownToken.get();
  let [draft, busy] = [null, false];
  const newScreen = listen(root, () => busy);

  // Every rating call can be repeated safely, so it is, until the server gives a receipt.
  async function ask(action, fields) {
    for (;;) {
      try {
        return await call(`rate/${action}`, token, fields, { seconds: 20 });
      } catch (error) {
        if (error.refused) throw error;
        say(`${error.message} Your work is kept in this browser. Trying again…`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  // One thing at a time. The form is frozen meanwhile, so that what was sent is what is shown.
  const guarded =
    (work) =>
    async (...given) => {
      if (busy) return;
      busy = body.inert = true;
      try {
        await work(...given);
      } catch (error) {
        say(error.message);
      }
      busy = body.inert = false;
      if (!body.contains(document.activeElement))
        findAll(body, "[data-start]")[0]?.focus({ preventScroll: true });
    };

  function draw(...content) {
    newScreen();
    fill(body, content);
    say("");
    const empty = findAll(body, "input.score, form input").find((input) => !input.value);
    // On a phone, a focused field would cover the answers with a keyboard.
    const onTouch = matchMedia("(pointer: coarse)").matches;
    ((!onTouch && empty) || body.firstElementChild).dataset.start = "";
    body.firstElementChild.setAttribute("tabindex", "-1");
    if (root.offsetParent) scrollTo(0, 0);
  }

  function show(page, stored = false) {
    const unsaved = !stored && draft?.differsFromSaved();
    draft?.close(stored);
    draft = null;
    editing.set(page.stage === "edit" ? page.pair.key : null);
    const drawn = stages[page.stage](page);
    if (unsaved) say("Your changes to the last pair were not saved. Go back to it to save them.");
    return drawn;
  }

  const resumeWith = (fields) => guarded(async () => show(await ask("current", fields)));
  const resume = resumeWith({});
  const revisit = async (key) => show(await ask("revisit", { key }));

  const goBack = guarded(async () => {
    const { rated } = await ask("history");
    const earlier = rated[rated.findIndex(({ key }) => key === editing.get()) + 1];
    if (earlier) await revisit(earlier.key);
    else say("There is no earlier rating.", "plain");
  });

  const listRatings = guarded(async () => show({ stage: "history", ...(await ask("history")) }));

  function header(page, title) {
    const { done, most } = page.progress ?? {};
    return h(
      "header.bar",
      h("h2", title),
      page.progress && h("progress", { value: done, max: Math.max(most, 1), ariaLabel: "Progress" }),
      h("span.hint.who", page.rater),
      button(".quiet", "Previous", goBack, "P"),
      button(".quiet", "My ratings", listRatings),
    );
  }

  function showPair(page, title) {
    const { pair } = page;
    const inEdit = page.stage === "edit";
    const current = (draft = openDraft(pair, root, (entry) =>
      call("rate/draft", token, { entry }, { seconds: 20 }),
    ));
    const form = pair.outputs ? ratingForm(pair, page.dimensions, current) : conflictForm(pair, current);
    const send = guarded(async (action, receipt) => {
      show(await ask(action, { entry: current.read() }), true);
      say(receipt, "receipt");
    });

    function save() {
      const problem = form.problem();
      if (problem) say(problem);
      else if (pair.outputs) send("submit", "Saved.");
      else send("conflict", "The ConflictScore is locked.");
    }

    let warned = false;
    function skip() {
      const begun =
        current.entry.choice || findAll(body, "input.score").some((input) => input.value);
      if (!begun || warned) return send("skip", "Skipped.");
      warned = true;
      say("Skipping drops these scores, and you will not see this pair again. Skip once more to go ahead.");
    }

    const action = !pair.outputs ? "Lock and show the answers" : inEdit ? "Save changes" : "Save and next";
    draw(
      header(page, title),
      pair.outputs ? h("div.pinned", task(pair), outputs(pair)) : task(pair),
      form.element,
      remarks(current),
      h(
        "div.row",
        button(".primary", action, save, "Enter"),
        inEdit ? button("", "Back to rating", resume, "Escape") : button("", "Skip", skip, "Shift+S"),
        pair.conflict &&
          h(
            "span.hint",
            `Your ConflictScore: ${Object.values(pair.conflict).reduce((a, b) => a + b)} / 100`,
          ),
      ),
      h("details", h("summary", "Instructions and keys"), instructions(page)),
    );
    if (current.differsFromSaved()) say("These changes are not saved yet.", "plain");
  }

  async function useToken(given) {
    token = given;
    if (invited) history.replaceState(null, "", `${location.pathname}#${token}`);
    else ownToken.set(token);
    show(await ask("current"));
  }

  const stages = {
    rate: (page) => showPair(page, `Pair ${page.progress.done + 1} of up to ${page.progress.most}`),
    practice: (page) => showPair(page, `Practice ${page.progress.done + 1} of ${page.progress.most}`),
    edit: (page) => showPair(page, "Editing an earlier rating"),

    instructions: (page) =>
      draw(card(`Welcome, ${page.rater}`, instructions(page), buttonRow(".primary", "Begin", resumeWith({ begin: true }), "Enter"))),

    feedback({ pair, feedback }) {
      const verdict =
        pair.saved.choice === feedback.answer
          ? "That is the expected choice"
          : "The expected choice was another";
      const chosen = `You chose “${choiceName(pair.saved.choice)}”. Expected: “${choiceName(feedback.answer)}”.`;
      const content = [
        h("p", chosen),
        h("p", { dir: "auto" }, feedback.why),
        buttonRow(".primary", "Continue", resume, "Enter"),
      ];
      draw(h("h2", verdict), task(pair), outputs(pair), h("section.card.stack", content));
    },

    history({ rated }) {
      const line = ({ key, prompt }) => h("li", button(".link", prompt, guarded(() => revisit(key))));
      const list = rated.length
        ? h("ol", { reversed: true }, rated.map(line))
        : h("p", "You have not rated a pair yet.");
      draw(card("My ratings", buttonRow("", "Back to rating", resume, "Escape"), list));
    },

    waiting(page) {
      const detail = h("p.hint");
      draw(
        header(page, plural(page.progress.done, "pair") + " rated"),
        card(
          "The next pair is being written",
          h("progress"),
          h("p", "It will appear here by itself. You can also come back later."),
          detail,
        ),
      );
      const again = async () => {
        const [next, first] = await Promise.all([
          call("rate/current", token),
          invited || call("first-study/offer", ""),
        ]).catch(() => []);
        if (!detail.isConnected) return;
        if (next && next.stage !== "waiting") resume();
        if (first?.failed) detail.textContent = "Generation has stopped. The Admin tab says why.";
        else
          detail.textContent = ["loading", "downloading"].includes(first?.model)
            ? `The model is ${first.model}.`
            : "";
        setTimeout(again, RETRY_MS);
      };
      setTimeout(again, RETRY_MS / 4);
    },

    finished(page) {
      const text =
        "No pair is left for you at present. If another rater leaves one unfinished, it may come to you later.";
      const unpaid =
        page.has_code &&
        "You have rated no pair, so there is no completion code. Return the task on your platform.";
      draw(
        header({ rater: page.rater }, plural(page.progress.done, "pair") + " rated"),
        card(
          page.progress.done ? "All done. Thank you!" : "There is nothing to rate",
          completion(page.code) ?? [h("p", text), h("p", unpaid), buttonRow("", "Look again", resume)],
        ),
      );
    },

    closed: ({ code }) =>
      draw(
        card(
          "This study has closed",
          h("p", "Every rating that you saved has been kept. Thank you!"),
          completion(code),
        ),
      ),

    consent: (page) => draw(consentCard(page.consent, resumeWith({ consent: true }), draw)),

    join: (page) => joinStage(page, { ...link, token }, { draw, guarded, useToken }),

    welcome({ can_start }) {
      const start = guarded(async () => useToken(await call("first-study/start", "")));
      const open = (link) => location.assign(linkTo(link.split("#").pop()));
      const offer = [
        h(
          "p",
          "Rate vanilla against Graft on a dozen built-in items, without knowing which is which. You can begin as soon as the first pair is written.",
        ),
        buttonRow(".primary", "Start a first study", start),
      ];
      const paste = [
        h("p", "Open the link that you were sent, or paste it here. Links are made in the Admin tab."),
        oneFieldForm("Invite link", {}, "Open", open),
      ];
      draw(can_start ? card("Try a blind study", offer) : card("Rate a study", paste));
    },
  };

  guarded(async () => {
    try {
      const wasEditing =
        token && editing.get() && (await ask("revisit", { key: editing.get() }).catch(() => null));
      if (token || invited) return await show(wasEditing || (await ask("current")));
    } catch (error) {
      if (invited)
        return draw(
          card("This link does not work", h("p", "Check that you copied all of it, or ask for a new one.")),
        );
      if (!error.denied) throw error;
    }
    show({ stage: "welcome", ...(await call("first-study/offer", "")) });
  })();
}
