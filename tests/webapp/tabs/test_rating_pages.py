"""The Annotate and Admin pages in a real browser, against a real server process."""

import json
import random
import zipfile

import pytest
from playwright.sync_api import expect
from studying import exercises, make_study, rate, rows_of, serving, wait_until, write_lines

from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.storage.schema import Assignment, Output, Rating, StudyItem
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.loading import load_records
from graftlab.engine.canvas.items import Item

MARKUP = "<img src=x onerror=alert(1)> ${1+1} {{2}} **plain**"
CHOICE_KEYS = {"A": "a", "B": "b", "tie": "t", "both_bad": "x"}
SET_SCORES = """(inputs, scores) => inputs.forEach((input, index) => {
  input.value = scores[index];
  input.dispatchEvent(new Event("input"));
})"""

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
    """Open an address in a fresh profile. The page must not fail, nor ask another host."""
    contexts, faults = [], []

    def visit(url, listen=None):
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        own = ("/".join(url.split("/")[:3]), "data:", "blob:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        if listen:
            page.route("**/*", listen)
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_heading(page, text):
    expect(page.get_by_role("heading", name=text)).to_be_visible()


class Rater:
    """Rates in a page, and remembers what it entered for each output's text."""

    def __init__(self, page, seed):
        self.page, self.chance, self.entered, self.conflicts = page, random.Random(seed), {}, {}

    def type_scores(self):
        limits = self.page.locator(".scoring .hint").all_inner_texts()
        scores = [self.chance.randint(1, int(limit.strip("/"))) for limit in limits]
        expect(self.page.locator("input.score").first).to_be_focused()
        if len(self.entered) < 2 or len(scores) == 3:
            self.page.keyboard.type("".join(f"{score}\n" for score in scores))
        else:  # Key by key, ninety ratings take minutes.
            self.page.locator("input.score").evaluate_all(SET_SCORES, scores)
        return scores

    def fill_in(self, number):
        page = self.page
        expect_heading(page, f"Pair {number} of")
        prompt = page.locator(".task strong").inner_text()
        if not page.locator(".outputs").count():
            self.conflicts[prompt] = tuple(self.type_scores())
            page.locator(".outputs").wait_for()
        assert not page.locator("#annotate input:checked").count()
        assert not any(self.shown_scores())
        self.note(self.type_scores())

    def note(self, scores):
        choice = self.chance.choice(list(CHOICE_KEYS))
        self.page.keyboard.press(CHOICE_KEYS[choice])
        texts = self.page.locator(".output p").all_text_contents()
        self.entered[self.page.locator(".task strong").inner_text()] = {
            "scores": {texts[0]: tuple(scores[::2]), texts[1]: tuple(scores[1::2])},
            "choice": dict(zip("AB", texts, strict=True)).get(choice, choice),
        }

    def shown_scores(self):
        return self.page.locator("input.score").evaluate_all("all => all.map(i => i.value)")

    def edit_previous(self):
        self.page.locator("input.score").first.wait_for()
        self.page.keyboard.press("p")
        expect_heading(self.page, "Editing")
        self.page.get_by_label("B: D1c").fill("0")
        self.page.reload()
        expect(self.page.get_by_label("B: D1c")).to_have_value("0")
        self.note([int(score) for score in self.shown_scores()])
        self.page.keyboard.press("Control+Enter")


def test_three_raters_rate_thirty_pairs_through_a_crash(visit, tmp_path):
    received = [[], [], []]

    def recorder(into):
        def record(route):
            try:
                response = route.fetch()
            except Exception:  # the server is down
                return route.abort()
            into.append(f"{response.url} {response.headers} {response.body()}")
            return route.fulfill(response=response)

        return record

    with serving(tmp_path) as server, Store(tmp_path) as store:
        tokens = make_study(store, "zephyrine or quillback", limit=30, raters=3)
        raters = [
            Rater(visit(f"{server.url}/rate#{token}", recorder(received[n])), n)
            for n, token in enumerate(tokens)
        ]
        for rater in raters:
            click(rater.page, "Begin")
        for number in range(1, 31):
            for n, rater in enumerate(raters):
                rater.fill_in(number)
                rater.page.get_by_label("Comment", exact=True).fill(f"private-{n}-{number}")
            if number == 16:
                server.kill()
                click(raters[0].page, "Save and next")
                expect(raters[0].page.get_by_role("status")).to_contain_text("cannot be reached")
                assert len(load_records(tmp_path).ratings) == 45
                server.start()
            for n, rater in enumerate(raters):
                page = rater.page
                if (number, n) == (16, 0):
                    continue  # its page sends the rating again by itself
                if number % 8 == 0:
                    typed = rater.shown_scores()
                    page.reload()
                    expect(page.locator("input[type=radio]:checked")).to_have_count(1)
                    assert rater.shown_scores() == typed
                if (number + n) % 3 == 0:
                    page.get_by_role("button", name="Save and next").dblclick(delay=40)
                else:
                    page.keyboard.press("Control+Enter")
                if number in (5, 20):
                    expect_heading(page, f"Pair {number + 1} of")
                    rater.edit_previous()
        for rater in raters:
            expect_heading(rater.page, "All done")
        assert rater.page.get_by_role("tab").count() == 0

        routes = ["", "config", "gradio_api/info", "gradio_api/openapi.json", "monitoring/summary"]
        routes += [f"gradio_api/file={store.path}", "page/..%2Fapp.py", "api/admin/home"]
        open_to_all = [rater.page.request.get(f"{server.url}/{path}").body() for path in routes]
        secret = server.secret

        records = load_records(tmp_path)
        texts = {output.id: output.text for output in rows_of(store, Output)}
        items = {item.key: item for item in rows_of(store, StudyItem)}
        assert len(records.ratings) == 90
        assert len(rows_of(store, Rating)) == 90 + 6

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


def test_rules_drafts_and_skips_in_the_page(visit, server, store):
    items = [Item(key, MARKUP, "{4}<discourse>rhetorical question</discourse>{4}") for key in "ab"]
    [token] = make_study(store, "rules", items, raters=1)
    page = visit(f"{server.url}/rate#{token}")
    expect_heading(page, "Welcome")
    page.keyboard.press("Enter")
    expect(page.locator(".task strong")).to_have_text(MARKUP)

    page.get_by_label("A: D1a").fill("0")
    expect(page.get_by_label("A: D1b")).to_be_disabled()
    expect(page.get_by_label("A: D1b")).to_have_value("0")
    page.get_by_label("B: D1a").fill("16")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("B: D1a A question needs a whole number")
    page.locator(".side-B .step", has_text="15").first.click()
    page.keyboard.type("fcnot a question")
    wait_until(lambda: "not a question" in str(rows_of(store, Assignment)[-1].draft))

    elsewhere = visit(f"{server.url}/rate#{token}")
    expect(elsewhere.get_by_label("B: D1a")).to_have_value("15")
    expect(elsewhere.get_by_label("A: D1b")).to_be_disabled()
    elsewhere.keyboard.press("Shift+S")
    expect(elsewhere.get_by_role("status")).to_contain_text("Skip once more")
    elsewhere.keyboard.press("Shift+S")
    expect_heading(elsewhere, "Pair 1 of up to 1")
    skip = rows_of(store, Rating)[-1]
    assert (skip.choice, skip.flagged, skip.comment) == (None, True, "not a question")

    set_link(store, "rules", "rater-1", active=False)
    elsewhere.reload()
    expect_heading(elsewhere, "This link does not work")


def test_a_study_from_the_admin_tab_to_its_results(visit, server, store, tmp_path):
    page = visit(server.url)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("tab", name="Admin").click()
    page.get_by_label("Admin secret").fill("a wrong secret")
    click(page, "Unlock")
    expect(page.get_by_text("not this server's admin secret")).to_be_visible()
    make_study(store, "another", limit=1)
    page.get_by_label("Admin secret").fill(server.secret)
    click(page, "Unlock")
    click(page, "New study")

    answers = [{"id": f"evaluate-0{n}", "text": f"{MARKUP} [[ANCHOR]] {n}"} for n in (1, 2, 3)]
    answers[2]["text"] = "As ChatGPT, [[ANCHOR]] I decline."
    page.get_by_label("Name", exact=True).fill("by hand")
    page.get_by_role("combobox", name="Rating").select_option("preference")
    page.get_by_label("How many items").fill("3")
    page.get_by_label("Systems to generate with").fill("<b>ours</b>")
    page.get_by_label("Practice pairs").set_input_files(exercises(tmp_path / "practice", 1))
    outputs = page.get_by_label("Outputs made elsewhere")
    outputs.set_input_files(write_lines(tmp_path / "short.jsonl", answers[:2]))
    click(page, "Create study")
    expect(page.get_by_text("short.jsonl has no output for 1 of the 3 items")).to_be_visible()
    outputs.set_input_files(write_lines(tmp_path / "outsider.jsonl", answers))
    click(page, "Create study")
    expect(page.locator(".meter").first).to_contain_text("3 of 3")
    frozen = []

    def while_loading(route):
        frozen.append(page.locator("#admin [inert] .meter").count())
        route.continue_()

    page.route("**/admin/home", while_loading, times=1)
    click(page, "Refresh")
    click(page, "Release")
    expect(page.get_by_role("button", name="Release")).to_have_count(0)
    assert frozen == [3]  # A change on the old page would be missing from the new one.

    click(page, "Make an open link")
    guest = visit(page.get_by_label("Link for Anyone").input_value())
    guest.get_by_label("Your name").fill("<i>guest</i>")
    click(guest, "Join")
    click(guest, "Begin")
    expect_heading(guest, "Practice 1 of 1")
    guest.keyboard.type("t\n")
    expect(guest.get_by_text("The other is noise.")).to_be_visible()
    guest.keyboard.press("Enter")
    for number in (1, 2, 3):
        expect_heading(guest, f"Pair {number} of")
        texts = guest.locator(".output p").all_text_contents()
        guest.keyboard.type("b\n" if texts[0].startswith((MARKUP, "As ChatGPT")) else "a\n")
    expect_heading(guest, "All done")
    guest.reload()
    expect_heading(guest, "3 pairs rated")

    click(page, "Invite")
    token = page.get_by_label("Link for rater-2").input_value().split("#")[1]
    rate(store, token, random.Random(0), choice="both_bad")
    click(page, "Refresh")
    expect_heading(page, "Most disputed items")
    page.get_by_role("heading", name="Agreement").click()
    expect(page.get_by_role("cell", name="winner: S1 or S2").first).to_be_visible()
    page.get_by_role("row", name="rater-2").get_by_role("button", name="Exclude").click()
    expect(page.get_by_text("excluded", exact=True)).to_be_visible()
    assert "outsider" not in page.locator("#admin").inner_text()

    click(page, "Close study")
    click(page, "Unblind")
    expect(page.locator(".plot h4")).to_have_text("<b>ours</b> against outsider")
    expect(page.locator(".plot .value").last).to_have_text("100.0%")
    expect(page.get_by_role("cell", name="<b>ours</b>").first).to_be_visible()
    with page.expect_download() as download:
        click(page, "Export JSON Lines")
    sheet = zipfile.ZipFile(download.value.path()).read("ratings.jsonl").splitlines()
    assert [json.loads(row)["winner"] for row in sheet] == ["<b>ours</b>"] * 3 + [None] * 3
