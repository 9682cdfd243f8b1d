// How a rater comes and goes: the open link, the offer of work, consent, and the completion code.
import { call } from "../shared/calls.js";
import { button, copyField, h, oneFieldForm } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { memory } from "../shared/memory.js";
import { PATIENCE } from "./draft.js";

// Prolific's, Mechanical Turk's and CloudResearch Connect's names for it, and our own.
const PARTICIPANT_KEYS = ["prolific_pid", "workerid", "participantid", "participant"];

export const card = (title, ...content) => h("section.card.narrow.stack", h("h2", title), content);
export const buttonRow = (selector, label, onclick, key) => h("div.row", button(selector, label, onclick, key));

// A platform may add its parameters before the # or after the token.
export function readLink({ search, hash }) {
  const [, token, rest] = /^#?([^?&]*)(.*)$/s.exec(hash);
  const given = [search, rest].flatMap((query) => [...new URLSearchParams(query)]);
  const found = given.find(([key]) => PARTICIPANT_KEYS.includes(key.toLowerCase()));
  return { token, participant: found?.[1].trim() };
}

export function offer(work) {
  if (!work) return null;
  const practice = work.practice > 0 ? `, after ${work.practice} for practice` : "";
  const size = `There is work for you: up to ${plural(work.most, work.single ? "answer" : "pair")}${practice}.`;
  const time = ` It takes about ${work.minutes < 100 ? plural(work.minutes, "minute") : `${Math.round(work.minutes / 30) / 2} hours`}.`;
  const marks = work.pass_marks && " Practice or attention checks have a pass mark, and failing it ends your work early.";
  return h("p.offer", size, time, marks);
}

export const noWorkCard = (lookAgain, ...more) =>
  card(
    "There is nothing to rate",
    h("p", "This study has all the raters that it needs at present, so there is no work and no completion code."),
    h("p", "If a platform sent you here, return the task there. A place may come free if another rater leaves."),
    buttonRow("", "Look again", lookAgain),
    more,
  );

export function consentCard(page, agree, draw) {
  const decline = () =>
    draw(
      card(
        "You have not joined",
        h("p", "You can close this page. If a platform sent you here, return the task there."),
        buttonRow("", "Back", () => draw(consentCard(page, agree, draw))),
      ),
    );
  return card(
    "Before you take part",
    offer(page.work),
    h("p.own", { dir: "auto" }, page.consent),
    h("div.row", button(".primary", "I agree", agree), button("", "I do not agree", decline)),
  );
}

export function completion(code, name = "Your completion code") {
  if (!code) return null;
  if (code.startsWith("https://"))
    return h(
      "p",
      h("a", { href: code, target: "_top", rel: "noreferrer" }, "Return to your platform to finish"),
    );
  return h("label.field", `${name}. Copy it into your platform.`, copyField(code));
}

// Nothing is stored before the rater agrees. A participant who comes back is not asked again.
export async function joinStage(page, { token, participant }, { draw, guarded, useToken }) {
  const join = (fields) => call("rate/join", token, fields, PATIENCE);
  const earlier = memory(`joined-${token}`);
  const known = earlier.get();
  const goOn = known && buttonRow(".primary", `Continue as ${known.name}`, guarded(() => useToken(known.token)));
  const lookAgain = () => location.reload();

  async function asParticipant(consent) {
    try {
      const personal = await join({ participant, consent });
      if (personal) await useToken(personal);
      else if (!page.work) draw(noWorkCard(lookAgain));
      else draw(consentCard(page, guarded(() => asParticipant(true)), draw));
    } catch (error) {
      const again = buttonRow("", "Try again", guarded(() => asParticipant(consent)));
      draw(card("You cannot join", h("p", error.message), !error.refused && again));
    }
  }

  function askName() {
    const byName = guarded(async (name) => {
      const personal = await join({ typed_name: name, consent: Boolean(page.consent) });
      if (!personal) return location.reload(); // a consent text has been added meanwhile
      earlier.set({ name, token: personal });
      await useToken(personal);
    });
    const advice = "The next page's address is your own link. Bookmark it to go on later.";
    const form = oneFieldForm("Your name", { maxLength: 80 }, "Join", byName);
    draw(card("Join this study", goOn, !page.consent && offer(page.work), h("p", known ? "Or join as someone else." : advice), form));
  }

  if (participant !== undefined) await asParticipant(false);
  else if (page.closed) draw(card("This study has closed", goOn));
  else if (!page.work) draw(noWorkCard(lookAgain, goOn));
  else if (!page.consent) askName();
  else {
    const asking = consentCard(page, guarded(askName), draw);
    if (goOn) asking.firstChild.after(goOn);
    draw(asking);
  }
}
