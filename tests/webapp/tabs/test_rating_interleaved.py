"""One rater on two devices and in two tabs, at random, while the network and the server fail.

The pages' clocks stand still unless a step moves them, so that the seed decides what happens.
"""

import random
import re
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import count

from rating_page import click, shown_scores, visiting
from sqlalchemy import update
from studying import make_study, next_pair, rate, rows_of, serving, wait_until

from graftlab.annotation.rating import rater_actions
from graftlab.annotation.storage.schema import Assignment, Rating, StudyItem, now
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.engine.canvas.items import Item

SEED, STEPS = 1, 90
RUBRIC = "[criteria.one]\npoints = 100\n[criteria.two]\npoints = 100\n"
# Counts the calls under way, and notes all that the page tells its rater.
WATCH = """
window.calls = 0;
window.told = [];
for (const [owner, name] of [[window, "fetch"], [Response.prototype, "json"]]) {
  const original = owner[name];
  owner[name] = function (...given) {
    calls++;
    return original.apply(this, given).finally(() => calls--);
  };
}
new MutationObserver((changes) => {
  for (const { target, addedNodes } of changes)
    if (target.matches?.(".news")) told.push(...[...addedNodes].map((node) => node.textContent));
}).observe(document, { childList: true, subtree: true });
"""
NEWS_AND_CLASHES = """!calls && [
  told.splice(0),
  [...document.querySelectorAll(".warning:not([hidden]) li")].map((line) => line.textContent),
]"""


class Session:
    """`live` holds the scores that the rater entered, and has not knowingly replaced since."""

    def __init__(self, server, store, pages, rival, chance):
        self.server, self.store, self.pages, self.chance = server, store, pages, chance
        self.rival, self.up, self.offline = rival, True, set()
        self.live, self.entered_in = defaultdict(set), defaultdict(set)
        self.replaceable, self.asked, self.seen = set(), {}, Counter()
        self.fresh = defaultdict(lambda: count(1))

    def prompt(self, page):
        return "".join(page.locator(".task strong").all_inner_texts())

    def has_button(self, page, name):
        return page.get_by_role("button", name=name, exact=True).count()

    def enter(self, page, label=None):
        if not (shown := shown_scores(page)):
            return
        label = label or self.chance.choice(list(shown))
        field = self.prompt(page), label
        score = next(self.fresh[field])
        page.locator(f"[aria-label='{label}'] .exact").fill(str(score))
        self.live[field] = self.live[field] - {int(shown[label] or 0)} | {score}
        # Within one browser the later entry is plainly the newer.
        self.replaceable |= {(field, old) for old in self.entered_in[field, page.context]}
        self.entered_in[field, page.context].add(score)

    def save(self, page):
        for label, score in shown_scores(page).items():
            if not score:
                self.enter(page, label)
        if shown := shown_scores(page):
            self.asked[page] = self.prompt(page), shown
            page.keyboard.press("t")
            page.keyboard.press("Control+Enter")

    def skip(self, page):
        if self.has_button(page, "Skip"):
            self.asked[page] = self.prompt(page), {}
            click(page, "Skip")

    def go_back(self, page):
        page.keyboard.press("Escape" if self.has_button(page, "Back to rating") else "p")

    def reload(self, page):
        if self.up and page.context not in self.offline:
            page.reload()
            page.locator(".bar").wait_for()

    def go_offline(self, page):
        self.offline.add(page.context)
        page.context.set_offline(True)

    def go_online(self, _=None):
        while self.offline:
            self.offline.pop().set_offline(False)

    def lose_a_reply(self, page):
        def lose(route):
            if self.up and page.context not in self.offline:
                route.fetch()
                self.seen["lost reply"] += 1
            route.abort()

        page.route(re.compile("/api/rate/(draft|submit|skip)"), lose, times=1)

    def wait(self, page):
        page.clock.run_for(2500)

    def take_a_break(self):
        """Another rater has nothing else to do meanwhile, and takes the pair."""
        with self.store.write() as session:
            session.execute(update(Assignment).values(touched_at=now() - timedelta(minutes=31)))
        assert rate(self.store, self.rival, self.chance)

    def settle(self):
        """Wait for the calls, check every receipt, and decide every clash."""
        for page in self.pages:
            news, clashes = wait_until(lambda page=page: page.evaluate(NEWS_AND_CLASHES))
            for told in news:
                self.check(page, told)
            if clashes:
                self.decide(page, clashes)

    def check(self, page, told):
        receipt = told.split(".")[0]
        self.seen[receipt.split(",")[0]] += 1
        if receipt in ("Saved", "Skipped"):
            assert self.asked[page] in self.stored(), told

    def decide(self, page, clashes):
        keep_mine = self.chance.random() < 0.5
        for line in clashes:
            label, theirs, mine = re.fullmatch(r"(.+) is now (.+)\. .+ (.+)\.", line).groups()
            self.live[self.prompt(page), label].discard(int(theirs if keep_mine else mine))
        self.seen["clash"] += 1
        click(page, "Use those entered here" if keep_mine else "Keep the other answers")

    def own_assignments(self):
        prompts = {item.id: item.prompt for item in rows_of(self.store, StudyItem)}
        rows = rows_of(self.store, Assignment)
        return [(prompts[row.item_id], row) for row in rows if row.rater_id == rows[0].rater_id]

    def stored(self):
        """Every version of every rating, as its prompt and the scores that its page showed."""
        own = {row.id: (prompt, row.first_on_left) for prompt, row in self.own_assignments()}
        for rating in rows_of(self.store, Rating):
            if rating.assignment_id in own:
                prompt, on_left = own[rating.assignment_id]
                both = rating.first_scores or {}, rating.second_scores or {}
                yield prompt, labelled(dict(zip("AB" if on_left else "BA", both, strict=True)))


def labelled(scores):
    return {f"{side}: {key}": str(n) for side, given in scores.items() for key, n in given.items()}


def prepare(context):
    context.add_init_script(WATCH)
    context.clock.install(time=0)
    context.clock.pause_at(3600)


def test_no_score_is_lost_and_no_receipt_is_false(browser, tmp_path):
    chance = random.Random(SEED)
    (tmp_path / "rubric.toml").write_text(RUBRIC)
    with serving(tmp_path) as server, Store(tmp_path) as store, visiting(browser) as visit:
        items = [Item(str(n), f"Question {n}", "{4}") for n in range(30)]
        design = {"rubric": read_rubric(tmp_path / "rubric.toml"), "raters_per_pair": 1}
        token, rival = make_study(store, items=items, raters=2, **design)
        next_pair(store, token, chance)
        laptop, phone = (visit(f"{server.url}/rate#{token}", prepare) for _ in range(2))
        tab = laptop.context.new_page()
        tab.goto(laptop.url)
        pages = [laptop, tab, phone]
        for page in pages:
            page.locator(".bar").wait_for()
        run = Session(server, store, pages, rival, chance)
        steps = {run.enter: 7, run.wait: 5, run.save: 4, run.go_offline: 1, run.go_online: 3}
        steps |= {run.reload: 2, run.lose_a_reply: 1, run.skip: 1, run.go_back: 1}

        for number in range(STEPS):
            [step] = chance.choices(list(steps), list(steps.values()))
            step(chance.choice(pages))
            run.settle()
            if number == STEPS // 3:
                server.kill()
                run.up = False
            elif number == STEPS // 3 + 6:
                server.start()
                run.up = True
            elif number == STEPS * 3 // 4:
                run.take_a_break()

        for page in pages:
            page.unroute_all()
        run.go_online()
        for page in pages * 20:  # each browser hands in what it still holds
            if page.evaluate("localStorage['graftlab-unsent'] ?? '{}'") != "{}":
                page.evaluate("history.replaceState(null, '')")
                for step in (run.wait, run.reload, run.wait, run.wait):
                    step(page)
                    run.settle()
        held = {
            (prompt, label): int(score)
            for prompt, row in run.own_assignments()
            for label, score in labelled(
                rater_actions.revisit(store, token, row.key)["pair"]["entry"]["scores"]
            ).items()
        }

    lost = [
        (f, score) for f, scores in run.live.items() for score in scores if held.get(f) != score
    ]
    assert [one for one in lost if one not in run.replaceable] == []
    assert len(held) >= 12
    assert {"Saved", "Skipped", "clash", "lost reply"} <= set(run.seen), run.seen
    assert any("cannot be reached" in told for told in run.seen), run.seen
