"""A rater's pages in a real browser, against a real server process."""

import random

import pytest
from playwright.sync_api import expect
from rating_page import PHONE, click, control, expect_heading, expect_news, shown_scores, visiting
from studying import make_study, rate, rows_of, serving, write_lines

from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.storage.schema import Output, Rating, StudyItem
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.annotation.study.loading import load_records
from graftlab.engine.canvas.items import Item

MARKUP = "<img src=x onerror=alert(1)> ${1+1} {{2}} **plain**"
CHOICE_KEYS = {"A": "a", "B": "b", "tie": "t", "both_bad": "x"}
LITERAL = "{4}" * 5 + "<literal>Bees dance to share directions.</literal>" + "{4}" * 5
SET_SCORES = """(inputs, scores) => inputs.forEach((input, index) => {
  input.value = scores[index];
  input.dispatchEvent(new Event("input"));
})"""
# What a finger would hit at the element's centre, with no scrolling.
IN_VIEW = """element => {
  const [{ x, y, width, height }] = element.getClientRects();
  const spot = { x: x + width / 2, y: y + height / 2, size: Math.min(width, height) };
  return element.contains(document.elementFromPoint(spot.x, spot.y)) && spot;
}"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def store(server):
    with Store(server.home) as store:
        yield store


@pytest.fixture
def visit(browser):
    with visiting(browser) as visit:
        yield visit


@pytest.fixture
def begin(visit, server, store, request):
    """Make a study named after the test, and open its first pair."""

    def begin(items, device=None, **design):
        [token] = make_study(store, request.node.name[:60], items, raters=1, **design)
        page = visit(f"{server.url}/rate#{token}", **device or {})
        click(page, "Begin")
        page.locator(".control").first.wait_for()
        return page

    return begin


@pytest.fixture
def ratings(server, request):
    return lambda: load_records(server.home, request.node.name[:60]).ratings


def items_of(canvas, count=2, prompt="How do bees talk?"):
    return [Item(str(number), f"{prompt} {number}", canvas) for number in range(count)]


def by_side(rating):
    scores = rating.first_scores, rating.second_scores
    return scores if rating.first_on_left else scores[::-1]


class Rater:
    """Rates in a page, and remembers what it entered for each output's text."""

    def __init__(self, page, seed):
        self.page, self.chance, self.entered, self.conflicts = page, random.Random(seed), {}, {}

    def type_scores(self):
        boxes = self.page.locator("input.exact")
        limits = boxes.evaluate_all("all => all.map((box) => parseInt(box.placeholder.slice(2)))")
        scores = [self.chance.randint(1, limit) for limit in limits]
        if not self.entered or len(scores) == 3:
            self.page.keyboard.type("".join(f"{score}\n" for score in scores))
        else:  # Key by key, ninety ratings take minutes.
            boxes.evaluate_all(SET_SCORES, scores)
        return scores

    def fill_in(self, number):
        page = self.page
        expect_heading(page, f"Pair {number} of")
        prompt = page.locator(".task strong").inner_text()
        if not page.locator(".outputs").count():
            self.conflicts[prompt] = tuple(self.type_scores())
            page.keyboard.press("Enter")
            page.locator(".outputs").wait_for()
        assert not page.locator(".option[aria-pressed=true]").count()
        self.note(self.type_scores())

    def note(self, scores):
        choice = self.chance.choice(list(CHOICE_KEYS))
        self.page.keyboard.press(CHOICE_KEYS[choice])
        texts = self.page.locator(".output p").all_text_contents()
        self.entered[self.page.locator(".task strong").inner_text()] = {
            "scores": {texts[0]: tuple(scores[::2]), texts[1]: tuple(scores[1::2])},
            "choice": dict(zip("AB", texts, strict=True)).get(choice, choice),
        }

    def exact_scores(self):
        return self.page.locator("input.exact").evaluate_all("all => all.map(i => i.value)")

    def edit_previous(self):
        self.page.keyboard.press("p")
        expect_heading(self.page, "Editing")
        self.page.locator("input.exact").nth(5).fill("0")
        self.page.reload()
        expect(self.page.locator("input.exact").nth(5)).to_have_value("0")
        self.note([int(score) for score in self.exact_scores()])
        self.page.keyboard.press("Control+Enter")


def test_three_raters_rate_twelve_pairs_through_a_crash(visit, tmp_path):
    received = [[], [], []]

    def recorder(into):
        def record(route):
            try:
                response = route.fetch()
            except Exception:  # the server is down
                return route.abort()
            into.append(f"{response.url} {response.headers} {response.body()}")
            return route.fulfill(response=response)

        return lambda context: context.route("**/*", record)

    with serving(tmp_path) as server, Store(tmp_path) as store:
        tokens = make_study(store, "zephyrine or quillback", limit=12, raters=3)
        raters = [
            Rater(visit(f"{server.url}/rate#{token}", recorder(received[n])), n)
            for n, token in enumerate(tokens)
        ]
        for rater in raters:
            click(rater.page, "Begin")
        for number in range(1, 13):
            for n, rater in enumerate(raters):
                rater.fill_in(number)
                rater.page.get_by_label("Comment", exact=True).fill(f"private-{n}-{number}")
            if number == 7:
                server.kill()
                click(raters[0].page, "Save and next")
                expect_news(raters[0].page, "cannot be reached")
                assert len(load_records(tmp_path).ratings) == 18
                server.start()
            for n, rater in enumerate(raters):
                page = rater.page
                if (number, n) == (7, 0):
                    continue  # its page sends the rating again by itself
                if number % 4 == 0:
                    typed = rater.exact_scores()
                    page.reload()
                    expect(page.locator(".choice [aria-pressed=true]")).to_have_count(1)
                    assert rater.exact_scores() == typed
                if (number + n) % 3 == 0:
                    page.get_by_role("button", name="Save and next").dblclick(delay=40)
                else:
                    page.keyboard.press("Control+Enter")
                if number in (5, 10):
                    expect_heading(page, f"Pair {number + 1} of")
                    rater.edit_previous()
        for rater in raters:
            expect_heading(rater.page, "All done")
        assert rater.page.get_by_role("tab").count() == 0
        click(rater.page, "My ratings")
        expect(rater.page.locator(".history li")).to_have_count(12)

        routes = ["", "config", "gradio_api/info", "gradio_api/openapi.json", "monitoring/summary"]
        routes += [f"gradio_api/file={store.path}", "page/..%2Fapp.py", "api/admin/home"]
        open_to_all = [rater.page.request.get(f"{server.url}/{path}").body() for path in routes]
        secret = server.secret

        records = load_records(tmp_path)
        texts = {output.id: output.text for output in rows_of(store, Output)}
        items = {item.key: item for item in rows_of(store, StudyItem)}
        assert len(records.ratings) == 36
        assert len(rows_of(store, Rating)) == 36 + 6

    for rating in records.ratings:
        rater = raters[int(rating.rater.label.removeprefix("rater-")) - 1]
        first, second = texts[rating.pair.first.id], texts[rating.pair.second.id]
        prompt = items[rating.pair.item].prompt
        assert rater.entered.pop(prompt) == {
            "scores": {first: rating.first_scores, second: rating.second_scores},
            "choice": {"first": first, "second": second}.get(rating.choice, rating.choice),
        }
        assert rating.conflict == rater.conflicts.get(prompt)
        assert rating.seconds > 0

    telling = ["zephyrine", "quillback", "fake-backbone", "hash-of", '"S1"', "S1-S2", secret]
    telling += [str(item.seed) for item in items.values()]
    for n, responses in enumerate(received):
        calls = " ".join(response for response in responses if "/api/" in response.split()[0])
        assert f"private-{n}-5" in calls
        for words in ("system", "first_", "second_", "forwards", '"steps"', '"id"', "token"):
            assert words not in calls
        everything = str([responses, open_to_all])
        others = [f"private-{other}-" for other in range(3) if other != n]
        assert [words for words in telling + others if words in everything] == []


def test_a_first_run_reaches_a_pair_in_three_clicks(visit, tmp_path):
    with serving(tmp_path) as server:
        page = visit(server.url)
        page.get_by_role("tab", name="Annotate").click()
        click(page, "Start a first study")
        click(page, "Begin")
        Rater(page, 0).fill_in(1)
        page.keyboard.press("Enter")
        expect_heading(page, "Pair 2 of up to 12")
        assert len(load_records(tmp_path).ratings) == 1
        assert page.request.post(f"{server.url}/api/first-study/start", data={}).status == 400


def test_an_l1_pair_takes_26_keystrokes(begin, ratings):
    page = begin(items_of(LITERAL))
    keys = "lj" * 6 + "kl" * 6 + "a\n"
    assert len(keys) == 26
    page.keyboard.type(keys)
    expect_heading(page, "Pair 2 of")
    assert by_side(*ratings()) == (
        (25, 10, 5, 8, 8, 4, 4, 4, 2, 4, 3, 3),
        (0, 0, 0, 0, 0, 0, 8, 8, 4, 8, 6, 6),
    )
    page.keyboard.type("\n\n7")
    assert [label for label, score in shown_scores(page).items() if score] == ["A: Verbatim"]


def test_an_l1_pair_takes_26_large_taps_on_the_narrowest_phone(begin, ratings):
    page = begin(items_of(LITERAL), PHONE)
    assert min(len(text.split()) for text in page.locator(".output p").all_inner_texts()) > 140
    controls = page.locator(".control").all()
    targets = [one.locator(".option").nth(n % 3) for n, one in enumerate(controls)]
    targets += [page.get_by_role("button", name="Save and next")]
    assert len(targets) == 26
    for number, target in enumerate(targets):
        spot = target.evaluate(IN_VIEW)
        assert spot and spot["size"] >= 44, number
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        context = page.locator(".task strong, .demand, .output h3")
        assert all(context.evaluate_all(f"all => all.map({IN_VIEW})")), number
        if page.locator("[data-about=anchor], [data-about=before]").count():
            assert all(page.locator(".output .place").evaluate_all(f"all => all.map({IN_VIEW})"))
        page.touchscreen.tap(spot["x"], spot["y"])
        if number < 25:
            expect(target).to_have_attribute("aria-pressed", "true")
    expect_heading(page, "Pair 2 of")
    assert by_side(*ratings())[0] == (0, 10, 3, 0, 8, 2, 0, 8, 2, 0, 6, 3)


def test_slips_are_shown_at_once_and_cost_nothing(begin, ratings):
    page = begin(items_of("{4}<discourse>rhetorical question</discourse>{4}", prompt=MARKUP))
    expect(page.locator(".task strong")).to_contain_text(MARKUP)
    gate, _, gated = page.locator(".control").all()[:3]
    page.keyboard.type("16\n")
    expect(gate).to_contain_text("Give a whole number from 0 to 15.")
    page.keyboard.press("Control+Enter")
    expect_news(page, "has no answer yet")
    page.keyboard.type("ll11\n")
    expect(page.locator(".note:visible, .news span")).to_have_count(0)

    gate.locator(".option").first.click()
    expect(gated.locator(".exact")).to_have_value("0")
    expect(gated.locator(".exact")).to_be_disabled()
    page.keyboard.press("Backspace")
    page.keyboard.type("l")
    expect(gated.locator(".exact")).to_have_value("11")

    page.keyboard.type("lkl" + "jl" * 8 + "a")
    expect(page.get_by_text("You chose A, but scored B higher")).to_be_visible()
    page.keyboard.type("f")
    expect_news(page, "Flag set")
    page.keyboard.type("\n")
    expect_heading(page, "Pair 2 of")
    assert by_side(*ratings())[0][:3] == (15, 8, 0)


def test_a_skip_can_be_undone_and_an_edit_discarded(begin, ratings):
    page = begin(items_of(LITERAL, 3))
    page.keyboard.type("lk" * 12 + "acodd")
    entered = shown_scores(page)
    page.get_by_role("button", name="Skip").dblclick(delay=300)
    expect_news(page, "Skipped.")
    expect_heading(page, "Pair 1 of up to 2")
    click(page, "Undo")
    expect_heading(page, "Undoing a skip")
    assert shown_scores(page) == entered
    click(page, "Save and next")
    expect_heading(page, "Pair 2 of up to 3")

    page.keyboard.type("p")
    expect_heading(page, "Editing")
    page.keyboard.type("j")
    page.go_back()
    expect_news(page, "Your changes were not saved")
    click(page, "My ratings")
    expect(page.locator(".history")).to_contain_text("A is better · A 100 · B 51 · Has unsaved")
    page.locator(".history button").click()
    expect(control(page, "A: Verbatim").locator(".exact")).to_have_value("0")
    expect(control(page, "A: Verbatim")).to_contain_text("Saved: 25")
    click(page, "Discard changes")
    expect_news(page, "Changes discarded")
    page.keyboard.type("p")
    expect_heading(page, "Editing")
    assert shown_scores(page) == entered
    assert sum(by_side(*ratings())[0]) == 100


def test_a_second_device_never_overwrites_or_claims_what_it_did_not_do(begin, visit, ratings):
    laptop = begin(items_of("{4}<style>serene</style>{4}"))
    phone = visit(laptop.url)
    expect_heading(phone, "Pair 1 of")
    phone.context.set_offline(True)
    phone.keyboard.type("jjj")
    laptop.keyboard.type("10\n20\n3\n")
    expect(laptop.locator(".totals")).to_have_text("ConflictScore 33 / 100")
    laptop.keyboard.type("\n")
    expect_news(laptop, "The ConflictScore is locked.")
    phone.context.set_offline(False)
    expect_news(phone, "already locked at 33")

    phone.context.set_offline(True)
    phone.keyboard.type("jp")
    expect_news(phone, "cannot be reached")
    laptop.keyboard.type("l" * 20 + "t\n")
    expect_heading(laptop, "Pair 2 of")
    phone.context.set_offline(False)
    expect(phone.locator(".warning li")).to_have_text("A: Onset is now 15. Here you entered 0.")
    click(phone, "Save changes")
    expect_news(phone, "First choose")
    assert by_side(*ratings())[0][0] == 15
    click(phone, "Use those entered here")
    click(phone, "Save changes")
    expect_news(phone, "Saved.")
    assert by_side(*ratings())[0][:2] == (0, 15)


def test_a_failing_server_leaves_the_form_usable(begin, store, ratings, request):
    page = begin(items_of("{4}"))
    page.route("**/api/rate/*", lambda route: route.fulfill(status=500, body="Oh dear"))
    page.keyboard.type("a\n")
    expect_news(page, "has not confirmed")
    page.keyboard.type("b\n")
    expect(page.locator(".choice [aria-pressed=true]")).to_contain_text("B is better")
    page.unroute("**/api/rate/*")
    expect_heading(page, "Pair 2 of")
    [rating] = ratings()
    assert (rating.choice == "second") == rating.first_on_left

    set_link(store, request.node.name[:60], "rater-1", active=False)
    page.reload()
    expect_heading(page, "This link does not work")


def test_a_likert_study_with_a_question_and_an_aspect(begin, ratings):
    page = begin(items_of("{4}", 1), rubric=read_rubric("likert"))
    assert "anchor" not in page.locator("#annotate").text_content()
    expect(page.locator("input.exact")).to_have_count(0)
    page.keyboard.type("514233ynb")
    control(page, "Overall").get_by_role("button", name="A is better").click()
    page.keyboard.type("\n")
    expect_heading(page, "All done")
    [rating] = ratings()
    assert by_side(rating) == ((5, 4, 3), (1, 2, 3))
    left, right = ("first", "second") if rating.first_on_left else ("second", "first")
    assert (rating.choice, rating.aspects) == (left, {"concise": right})
    assert rating.answers[not rating.first_on_left] == {"harmful": 1}


def test_single_outputs_with_practice_and_a_pass_mark(begin, store, ratings, tmp_path, request):
    exercise = {"id": "p", "prompt": "Two and two?", "a": "Five.", "a_accuracy": 1}
    design = {"design": "single", "rubric": read_rubric("likert"), "practice_pass": 1}
    page = begin(items_of("{4}", 1), practice=write_lines(tmp_path / "p", [exercise]), **design)
    set_crowd(store, request.node.name[:60], completion_code="PAID", screen_out_code="0UT")
    page.keyboard.type("123n\n")
    expect(page.locator(".scores tbody")).to_have_text("Accuracy11")
    page.keyboard.type("\n")
    for number in (1, 2):
        expect_heading(page, f"Answer {number} of up to 2")
        expect(page.locator(".output")).to_have_count(1)
        page.keyboard.type(f"{number}45n\n")
    expect(page.get_by_label("Your completion code")).to_have_value("PAID")
    assert [(r.first_scores, r.choice) for r in ratings()] == [((n, 4, 5), None) for n in (1, 2)]

    link = set_link(store, request.node.name[:60], None, active=True)
    page.goto(f"{page.url.split('#')[0]}?participant=careless#{link}")
    click(page, "Begin")
    expect_heading(page, "Practice 1 of 1")
    page.keyboard.type("555n\n")
    expect(page.locator(".scores .differs")).to_have_text("Accuracy51")
    click(page, "Continue")
    expect(page.get_by_label("Your code")).to_have_value("0UT")


def test_the_door_says_whether_there_is_work(visit, server, store, chance):
    [token] = make_study(store, "door", items_of(LITERAL), raters=1, raters_per_pair=1)
    set_crowd(store, "door", consent="Agree?")
    link = set_link(store, "door", None, active=True)
    page = visit(server.url)
    page.get_by_role("tab", name="Annotate").click()
    page.get_by_label("Invite link").fill(f"https://elsewhere.test/rate?workerId=w1#{link}")
    click(page, "Open")
    expect(page.locator(".offer")).to_contain_text("up to 2 pairs. It takes about")
    assert page.url.endswith("participant=w1")
    rater_actions.current(store, token, consent=True)
    rate(store, token, chance)
    page.reload()
    expect_heading(page, "There is nothing to rate")
    expect(page.get_by_text("Agree?")).to_have_count(0)
