"""The Compare and Probe tabs in a real browser, on the real model and on a tiny one."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from relay import Relay
from tiny import save_tiny_model

from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.saved_items import saved_items
from graftlab.engine.canvas.notation import Anchor
from graftlab.engine.canvas.spans import DEFAULT_PROMPT, span_canvas
from graftlab.engine.model.sampler import RANGES
from graftlab.webapp.tabs.live import paced
from graftlab.webapp.tabs.page_assets import read_asset

SLOW = 240_000
EXAMPLES = json.loads(read_asset("compare/examples.json"))
AWKWARD = 'a, "b" 🐝 蜜蜂 <script>window.hacked=1</script> [MASK] ${1+1} {{x}}'

WITH_LITTLE_MEMORY = """
from graftlab.cli import main
from graftlab.webapp.runtime import model_choice

model_choice.free_memory = lambda: 2e9
main()
"""
STOP_WHEN_WRITING = """() => {
  const writing = document.querySelector(".side[data-state=running]");
  if (writing) document.querySelector(".compare .stop").click();
  return Boolean(writing);
}"""


@contextmanager
def serving(home, *flags, program=("-m", "graftlab")):
    command = [sys.executable, *program, "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(
        [*command, "--home", home, *flags], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def tiny_url(tiny_model, tiny_adapter, home):
    flags = ["--model", str(tiny_model), "--adapter", str(tiny_adapter)]
    with serving(home, *flags) as url:
        yield url


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 1000})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request",
        lambda r: r.url.startswith(("http://127.0.0.1", "data:", "blob:")) or faults.append(r.url),
    )
    yield page
    context.close()
    assert faults == []


def visit(page, url, canvas=None):
    page.goto(url)
    expect(page.locator(".compare .running")).to_contain_text("adapter", timeout=SLOW)
    expect(page.locator(".chip").first).to_be_visible()
    if canvas:
        set_canvas(page, canvas)


def set_canvas(page, canvas):
    """The chips follow once the server has read the notation."""
    page.locator(".strip").evaluate("strip => strip.append(document.createElement('hr'))")
    field(page, "Canvas notation").fill(canvas)
    expect(page.locator(".strip hr")).to_have_count(0)


def field(page, label):
    return page.get_by_label(label, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def alert(page, words):
    return page.get_by_role("alert").filter(has_text=words)


def answers(page):
    expect(page.locator(".compare .sides:not(.stale) [data-state=finished]")).to_have_count(
        2, timeout=SLOW
    )
    expect(page.locator(".compare .stop")).to_be_disabled(timeout=SLOW)
    return shown(page)


def shown(page):
    return page.locator(".compare .answer").all_text_contents()


def compare(page):
    button(page, "Compare").click()
    return answers(page)


def sweep(page):
    button(page, "Sweep α").click()
    expect(page.locator(".results:not(.stale) .sweep circle")).to_have_count(10, timeout=SLOW)


def open_probe(page):
    page.get_by_role("tab", name="Probe").click()
    expect(page.locator(".probe .running")).to_contain_text("adapter", timeout=SLOW)


def test_placing_an_anchor_gets_both_outputs_from_the_real_model(page, tmp_path):
    with serving(tmp_path) as url:
        visit(page, url, "{20}")
        expect(page.locator(".running")).to_contain_text("ModernBERT-large · adapter starter")
        expect(page.get_by_text("often gets facts wrong")).to_be_visible()
        expect(field(page, "Left adapter")).to_have_value("starter-control")
        expect(page.get_by_role("region", name="Vanilla")).to_contain_text("tuned control")
        field(page, "Prompt").fill("What do cats like?")
        button(page, "+ Literal text").click()
        page.keyboard.type("Cats love warm places.")
        button(page, "Compare").click()
        expect(page.locator(".side .mask").first).to_be_visible(timeout=SLOW)
        vanilla, graft = answers(page)
    assert page.locator(".answer mark").all_text_contents() == ["Cats love warm places."] * 2
    assert vanilla != graft
    assert re.fullmatch(r"[A-Z].+[.:!] Cats love warm places\. [A-Z].+", graft)
    stats = page.locator(".stats").last.inner_text()
    assert re.fullmatch(r"Seed 0 · \d+ steps · \d+ model passes · [\d.]+ s", stats)


def test_with_little_memory_the_small_model_runs_against_its_bare_backbone(page, tmp_path):
    with serving(tmp_path, program=("-c", WITH_LITTLE_MEMORY)) as url:
        visit(page, url)
    expect(page.locator(".compare .running")).to_contain_text("ModernBERT-base · adapter starter")
    expect(page.get_by_role("note").filter(has_text="Memory is short")).to_be_visible()
    expect(field(page, "Left adapter")).to_have_value("none")
    expect(page.get_by_role("region", name="Vanilla")).to_contain_text("as it was published")


def test_the_chips_and_the_notation_stay_in_step(page, tiny_url):
    visit(page, tiny_url)
    notation = page.get_by_label("Canvas notation")
    notation.fill("{20}<Style>Serene</Style>{20}")
    picker = page.get_by_role("combobox", name="Style")
    expect(picker).to_have_value("serene")
    picker.select_option("tender")
    expect(notation).to_have_value("{20}<style>tender</style>{20}")

    page.get_by_label("Position of style").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Shift+ArrowRight")
    expect(notation).to_have_value("{29}<style>tender</style>{11}")

    first = page.locator(".chip.gap").first.bounding_box()
    page.get_by_label("Position of style").hover()
    page.mouse.down()
    page.mouse.move(first["x"] + first["width"] * 10 / 29, first["y"] + 10, steps=4)
    page.mouse.up()
    expect(notation).to_have_value("{10}<style>tender</style>{30}")

    edge = page.locator(".edge").first.bounding_box()
    page.mouse.move(edge["x"] + 5, edge["y"] + 10)
    page.mouse.down()
    page.mouse.move(edge["x"] + 25, edge["y"] + 10, steps=2)
    page.mouse.up()
    page.get_by_label("Gap size in tokens").last.press("ArrowDown")
    expect(notation).to_have_value("{15}<style>tender</style>{29}")

    button(page, "+ Discourse move").click()
    page.get_by_role("combobox", name="Discourse move").select_option(label="your own words…")
    page.keyboard.type("concede")
    button(page, "Remove style").click()
    expect(notation).to_have_value("{44}<discourse>concede</discourse>{24}")
    page.reload()
    expect(page.get_by_label("Discourse move, in your own words")).to_have_value("concede")


def test_typed_text_stays_text_and_a_link_reproduces_it(page, browser, tiny_url):
    visit(page, tiny_url, "{24}<literal>a</literal>{24}")
    page.get_by_role("textbox", name="Literal text").fill(AWKWARD)
    page.locator(".settings summary").click()
    page.get_by_label("Seed").fill("7")
    page.get_by_label("Decoder").select_option("plain")
    page.get_by_label("Attention bias α").fill("2")
    page.keyboard.press("Control+Enter")
    first = answers(page)
    assert page.locator(".answer mark").all_text_contents() == [AWKWARD] * 2
    assert page.evaluate("window.hacked") is None

    page.get_by_label("Replay the steps").fill("5")
    expect(page.locator(".side .mask")).to_have_count(2 * (48 - 5))
    button(page, "Copy link").click()
    other = browser.new_page()
    other.goto(page.get_by_label("Link to this comparison").input_value())
    assert answers(other) == first
    other.close()

    page.get_by_label("Seed").fill("8")
    button(page, "Compare").click()
    assert answers(page) != first


def test_bad_input_is_explained_and_kept(page, tiny_url):
    visit(page, tiny_url)
    prompt, notation = field(page, "Prompt"), page.get_by_label("Canvas notation")
    for text, canvas, words in [
        ("", "{4}", "The prompt is empty"),
        ("Why?", "🐝{4}<literal>open", "character 5: <literal> is never closed"),
        ("Why?", "{4}<literal></literal>", "anchor is empty"),
        ("Why?", "<literal>a</literal>", "there is no gap"),
        ("word " * 1100, "{4}", "no room"),
    ]:
        prompt.fill(text)
        notation.fill(canvas)
        button(page, "Compare").click()
        expect(page.get_by_role("alert").filter(has_text=words)).to_be_visible()
        expect(button(page, "Stop")).to_be_disabled()
        assert (prompt.input_value(), notation.input_value()) == (text, canvas)
        if canvas.startswith("🐝"):
            assert notation.evaluate("n => n.value.slice(n.selectionStart)") == "<literal>open"


def test_stop_ends_a_run_and_every_example_is_one_click(page, tiny_url):
    visit(page, tiny_url)
    page.get_by_label("Canvas notation").fill("{900}")
    # More stopped runs than the server takes at once: each must give its place back.
    for _ in range(5):
        button(page, "Compare").click()
        # In the page and in one turn, so that no machine is fast enough to finish first.
        page.wait_for_function(STOP_WHEN_WRITING, timeout=SLOW)
        expect(page.locator(".stats").first).to_contain_text("stopped")
    examples = page.get_by_role("group", name="Examples").get_by_role("button").all()
    kinds = set()
    for example, listed in zip(examples, EXAMPLES["write"], strict=True):
        example.click()
        answers(page)
        assert page.locator(f".side:has(.answer .{listed['kind']})").count() == 2
        kinds.add(listed["kind"])
    assert kinds == {"literal", "include", "style", "discourse"}
    button(page, "Save as study item").click()
    expect(page.locator(".note")).to_contain_text("Saved")

    button(page, "Rewrite a span").click()
    examples = page.get_by_role("group", name="Examples").get_by_role("button").all()
    for example, listed in zip(examples, EXAMPLES["rewrite"], strict=True):
        example.click()
        before, _, after = listed["text"].partition(listed["span"])
        assert all(a.startswith(before.rstrip()) and a.endswith(after) for a in answers(page))
        assert page.locator(".backdrop mark").text_content() == listed["span"]


def test_a_page_is_sent_no_more_than_it_can_draw():
    steps = [[SimpleNamespace(step=n, finished=n == 99, gaps=[[None] * 1500])] for n in range(100)]
    now = [0.0]

    def taking_time():
        for sides in steps:
            now[0] += 1 / 32
            yield sides

    assert [side.step for [side] in paced(taking_time(), lambda: now[0])] == [0, 32, 64, 96, 99]


def test_a_new_adapter_is_picked_without_a_restart(page, tiny_url, home, tiny_adapter):
    visit(page, tiny_url)
    page.get_by_label("Canvas notation").fill("{8}")
    button(page, "Compare").click()
    vanilla, graft = answers(page)
    shutil.copytree(tiny_adapter, home / "adapters" / "mine")
    page.get_by_label("Left adapter").focus()
    page.get_by_label("Left adapter").select_option("adapters/mine")
    page.get_by_label("Right adapter").select_option("none")
    expect(page.locator(".side h3")).to_have_text(["Graft", "Vanilla"])
    button(page, "Compare").click()
    assert answers(page) == [graft, vanilla]

    page.goto(f"{tiny_url}/#prompt=Why&canvas={{4}}&right={tiny_adapter}&run=1")
    expect(page.locator(".run-problem")).to_contain_text("no such adapter", timeout=SLOW)


def test_the_probe_plots_the_sweep_and_the_map(page, tiny_url):
    visit(page, tiny_url)
    page.get_by_role("tab", name="Probe").click()
    probe = page.locator(".probe")
    expect(probe.locator(".running")).to_contain_text("adapter", timeout=SLOW)
    probe.locator(".notation").fill("{4}")
    probe.get_by_role("button", name="Sweep α").click()
    expect(probe.get_by_role("alert")).to_contain_text("no anchor to probe", timeout=SLOW)
    probe.locator(".notation").fill(f"{{4}}<literal>{AWKWARD}</literal>{{4}}")
    probe.get_by_role("button", name="Sweep α").click()
    expect(probe.locator(".sweep circle")).to_have_count(10, timeout=SLOW)
    masses = [float(text[:-1]) for text in probe.locator(".sweep td").all_text_contents()[:5]]
    assert masses == sorted(set(masses))
    at_zero = probe.locator(".map td").all_text_contents()
    probe.get_by_label("The α to show").fill("4")
    assert len(at_zero) == 2 * 6
    assert probe.locator(".map td").all_text_contents() != at_zero
    expect(probe.locator(".texts .answer").last).to_contain_text(AWKWARD)
    assert page.evaluate("window.hacked") is None


def test_the_page_says_what_it_is_and_links_to_the_manual(page, tiny_url):
    visit(page, tiny_url)
    expect(page.get_by_role("heading", name="graftlab")).to_be_in_viewport()
    paper = page.get_by_role("link", name="Paper")
    expect(paper).to_have_attribute("href", "https://arxiv.org/abs/2609.07160")
    expect(page.get_by_role("region", name="Vanilla")).to_contain_text("no anchor training")
    expect(page.get_by_text("automatic checks, and can be wrong")).to_be_visible()
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Manual").click()
    popup.value.get_by_role("navigation").get_by_role("link", name="The canvas").click()
    expect(popup.value.get_by_role("heading", name="The canvas")).to_be_visible()


def test_a_control_is_labelled_as_one(page, tiny_url, home, tiny_adapter):
    control = shutil.copytree(tiny_adapter, home / "adapters" / "tuned")
    (control / "training.json").write_text('{"format": 1, "control": true}')
    visit(page, tiny_url, "{1}<literal>a</literal>")
    field(page, "Left adapter").select_option("adapters/tuned")
    expect(page.get_by_role("region", name="Vanilla")).to_contain_text("instruction-tuned control")
    open_probe(page)
    page.get_by_label("Graft's adapter").select_option("adapters/tuned")
    sweep(page)
    expect(page.locator(".texts .side").last).to_contain_text("instruction-tuned control")
    expect(page.locator(".results")).not_to_contain_text("Graft")


def test_each_anchor_gets_its_check(page, tiny_url):
    anchors = "<literal>a</literal><include>zzzz</include>{4}<style>as a pirate</style>{4}"
    visit(page, tiny_url, anchors + "<discourse>analogy</discourse>{8}")
    compare(page)
    for side in page.locator(".verdicts").all():
        literal, include, style, move = side.locator("li").all_text_contents()[:4]
        assert literal.startswith("✓Literal text")
        assert include == "✗Included phrases: “zzzz” missing"
        assert style == "–Style: your own words have no automatic check"
        assert re.fullmatch(r"[✓✗]Discourse move: (does not read|reads) as .*analogy", move)


def test_included_phrases_are_highlighted_where_the_check_found_them(page, tmp_path):
    model = save_tiny_model(tmp_path / "model", favoured=["Ġhoney"])
    with serving(tmp_path, "--model", model) as url:
        visit(page, url, "🐝{1}<include>HONEY honey | wax</include>{2}")
        expect(page.get_by_role("region", name="No Graft adapter")).to_be_visible()
        button(page, "Compare").click()
        expect(page.locator(".verdicts")).to_contain_text(["“wax” missing"], timeout=SLOW)
    assert shown(page) == ["🐝 honey honey honey", ""]
    assert page.locator(".answer mark.include").all_text_contents() == ["honey honey"]


def test_a_span_is_rewritten_and_an_answer_becomes_the_next_text(page, browser, tiny_url):
    visit(page, tiny_url)
    button(page, "Rewrite a span").click()
    before, span, after = "🐝🐝 {Bees} <style> ", "dance a lot", ", in 蜜蜂. They hum."
    text = field(page, "Text to rewrite")
    text.fill(before + span + after)
    expect(field(page, "Prompt")).to_have_value("")
    expect(field(page, "Prompt")).to_have_attribute("placeholder", DEFAULT_PROMPT)
    button(page, "Compare").click()
    expect(alert(page, "Select the words to rewrite")).to_be_visible()

    # From the middle of a word to the middle of another.
    text.evaluate("t => t.setSelectionRange(t.value.indexOf('nce'), t.value.indexOf('ot,'))")
    expect(page.locator(".backdrop mark")).to_have_text(span)
    field(page, "Anchor for the span").select_option("style")
    page.locator(".anchor-text select").select_option("serene")
    first = compare(page)
    assert all(a.startswith(before.rstrip()) and a.endswith(after) and span not in a for a in first)
    button(page, "Copy link").click()
    other = browser.new_page()
    other.goto(field(page, "Link to this comparison").input_value())
    assert answers(other) == first
    other.close()

    button(page, "Edit as a canvas").click()
    place = len(before), len(before + span)
    canvas = span_canvas(before + span + after, *place, Anchor("style", "serene"))
    expect(field(page, "Canvas notation")).to_have_value(str(canvas))
    expect(field(page, "Prompt")).to_have_value(DEFAULT_PROMPT)
    assert compare(page) == first

    button(page, "Rewrite part of this").last.click()
    expect(text).to_have_value(first[1])
    expect(page.locator(".backdrop mark")).to_have_text("They hum.")
    assert all(a.startswith(first[1].removesuffix(" They hum.")) for a in compare(page))
    page.locator(".answer .fixed").first.evaluate(
        "n => getSelection().setBaseAndExtent(n.firstChild, 6, n.firstChild, 10)"
    )
    button(page, "Rewrite part of this").first.click()
    expect(page.locator(".backdrop mark")).to_have_text("Bees")


def test_the_editor_never_locks(page, tiny_url):
    visit(page, tiny_url)
    notation = field(page, "Canvas notation")
    set_canvas(page, "")
    button(page, "+ Literal text").click()
    expect(notation).to_have_value("<literal></literal>{24}")
    page.reload()
    page.get_by_role("textbox", name="Literal text").fill("Hi.")
    expect(notation).to_have_value("<literal>Hi.</literal>{24}")

    notation.fill("{4}<literal>a typo")
    expect(alert(page, "never closed")).to_be_visible()
    button(page, "+ Gap").click()
    expect(notation).to_have_value("<literal>Hi.</literal>{24}{24}")
    button(page, "Undo").click()
    expect(notation).to_have_value("{4}<literal>a typo")
    button(page, "Clear").click()
    expect(notation).to_have_value("{48}")
    expect(field(page, "Prompt")).to_have_value("")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_editor_does_what_its_buttons_say(page, tiny_url):
    visit(page, tiny_url, "Hi{6}")
    notation = field(page, "Canvas notation")
    page.get_by_role("textbox", name="Fixed text").fill("<style> {x}")
    button(page, "+ Gap").click()
    expect(notation).to_have_value("{<}style> {{x}{6}{24}")
    assert all(answer.startswith("<style> {x}") for answer in compare(page))

    set_canvas(page, "{2}<stlye>serene{2}")
    expect(page.get_by_role("note").filter(has_text="Did you mean <style>?")).to_be_visible()
    set_canvas(page, "{2}<literal></literal>")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".canvas-warning")).to_be_hidden()


def test_the_keys_work_after_stop(page, tiny_url):
    visit(page, tiny_url, "{900}")
    button(page, "Compare").click()
    button(page, "Stop").focus()
    page.wait_for_function(STOP_WHEN_WRITING, timeout=SLOW)
    expect(button(page, "Compare")).to_be_focused()
    set_canvas(page, "{3}")
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("Control+Enter")
    assert all(answers(page))


def test_old_answers_are_marked_and_a_link_gives_those_shown(page, browser, tiny_url):
    visit(page, tiny_url, "{6}")
    first, outdated = compare(page), page.get_by_text("from before your last change")
    page.locator(".settings summary").click()
    for label, changed in [("Seed", "5"), ("Prompt", "Other?"), ("Canvas notation", "{7}")]:
        button(page, "Save as study item").click()
        expect(page.locator(".note")).to_contain_text("Saved")
        was = field(page, label).input_value()
        field(page, label).fill(changed)
        expect(outdated).to_be_visible()
        expect(page.locator(".note")).to_have_text("")
        field(page, label).fill(was)
        expect(outdated).to_be_hidden()

    field(page, "Seed").fill("5")
    button(page, "Copy link").click()
    other = browser.new_page()
    other.goto(field(page, "Link to this comparison").input_value())
    assert answers(other) == first
    other.close()
    button(page, "Another seed").click()
    expect(page.locator(".stats").first).to_contain_text("Seed 6")
    assert answers(page) != first
    expect(field(page, "Link to this comparison")).to_be_hidden()


def test_nothing_erases_work_for_good(page, tiny_url):
    visit(page, tiny_url, "{3}<literal>Mine.</literal>{3}")
    field(page, "Prompt").fill("My own?")
    first = compare(page)
    for erase in (page.locator(".examples button").first, button(page, "Remove literal text")):
        erase.click()
        expect(field(page, "Canvas notation")).not_to_have_value(re.compile("Mine"))
        button(page, "Undo").click()
        expect(page.get_by_role("textbox", name="Literal text")).to_have_value("Mine.")
        assert (field(page, "Prompt").input_value(), answers(page)) == ("My own?", first)
    field(page, "Canvas notation").fill("{3")
    button(page, "Compare").click()
    expect(field(page, "Canvas notation")).to_be_focused()
    assert shown(page) == first


def test_save_refuses_what_compare_refuses(page, tiny_url, home):
    visit(page, tiny_url)
    for prompt, canvas, words in [
        ("Cats?", "{2000}<literal>Cats purr.</literal>{6}", "above the cap"),
        ("Cats " * 1100, "{4}", "no room"),
    ]:
        field(page, "Prompt").fill(prompt)
        field(page, "Canvas notation").fill(canvas)
        button(page, "Save as study item").click()
        expect(alert(page, words)).to_be_visible()
    with Store(home) as store, store.read() as session:
        assert not [item for item in saved_items(session) if item.prompt.startswith("Cats")]


def test_a_setting_shows_its_range_and_is_named_as_it_is_labelled(page, tiny_url):
    visit(page, tiny_url, "{3}")
    settings, (_, low, high) = page.locator(".settings summary"), RANGES["focore_tau"]
    settings.click()
    trigger = field(page, "Trigger τ")
    expect(trigger).to_have_accessible_description(re.compile(rf"\w\. From {low} to {high}\.$"))
    trigger.fill("7")
    settings.click()
    button(page, "Compare").click()
    expect(alert(page, f"Trigger τ must be a number from {low} to {high}.")).to_be_visible()
    expect(trigger).to_be_focused()
    page.get_by_label("Decoder").select_option("plain")
    expect(trigger).to_be_hidden()
    assert all(compare(page))


@pytest.mark.parametrize("width", [320, 390])
def test_on_a_phone_an_example_or_a_link_brings_the_answers_into_view(page, tiny_url, width):
    page.set_viewport_size({"width": width, "height": 660})
    visit(page, tiny_url)
    expect(page.locator(".answer").first).not_to_be_in_viewport()
    if width == 320:
        page.locator(".examples button").first.click()
    else:
        page.goto("about:blank")
        page.goto(f"{tiny_url}/#prompt=Why&canvas={{4}}&run=1")
    answers(page)
    expect(page.locator(".answer").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_probe_takes_the_canvas_and_keeps_one_scale(page, tiny_url):
    visit(page, tiny_url, "{2}<style>serene</style>{2}")
    open_probe(page)
    canvas, outdated = field(page, "Canvas to probe"), page.locator(".probe .outdated")
    expect(canvas).to_have_value("{2}<style>serene</style>{2}")
    sweep(page)
    for words in ("Vanilla", "Graft", "Anchor Mass", "Attention bias α"):
        expect(page.locator(".sweep")).to_contain_text(words)
    middles = "all => all.map(n => n.getBoundingClientRect()).map(box => box.x + box.width / 2)"
    dots, cells = (page.locator(f".sweep {tag}").evaluate_all(middles) for tag in ("circle", "td"))
    assert dots == pytest.approx(cells, abs=2)
    scale, masses = page.locator(".ramp").inner_text(), page.locator(".sweep").inner_text()
    field(page, "The α to show").fill("4")
    assert page.locator(".ramp").inner_text() == scale

    page.get_by_label("Graft's adapter").select_option("none")
    expect(outdated).to_be_visible()
    canvas.fill("{2}<style>a typo")
    button(page, "Sweep α").click()
    expect(alert(page, "never closed")).to_be_visible()
    assert page.locator(".sweep").inner_text() == masses

    page.get_by_role("tab", name="Compare").click()
    set_canvas(page, "{3}<style>tender</style>")
    open_probe(page)
    expect(canvas).to_have_value("{2}<style>a typo")
    button(page, "Use the canvas from Compare").click()
    expect(canvas).to_have_value("{3}<style>tender</style>")


def test_a_lost_connection_loses_no_work_and_says_what_happened(page, tiny_url):
    def drop_during_the_run(tab):
        relay.cut()
        expect(page.locator(f".{tab} .run-problem")).to_contain_text("cannot be reached")
        with page.expect_event("load", timeout=SLOW):  # Gradio reloads once the server is back.
            relay.mend()
        expect(page.locator(f".{tab} .run-problem")).to_contain_text("cut short")
        expect(page.locator(f".{tab} .run-problem")).to_be_visible()

    with Relay(tiny_url) as relay:
        visit(page, relay.url, "{3}<literal>Mine.</literal>{900}")
        button(page, "Compare").click()
        expect(page.locator("[data-state=running]")).to_have_count(2, timeout=SLOW)
        drop_during_the_run("compare")
        assert page.locator(".answer mark").all_text_contents() == ["Mine."] * 2

        open_probe(page)
        field(page, "Prompt to probe").fill("My own?")
        field(page, "Canvas to probe").fill("{2}<literal>a</literal>")
        sweep(page)
        masses = page.locator(".sweep").inner_text()
        field(page, "Canvas to probe").fill("{900}<literal>a</literal>")
        button(page, "Sweep α").click()
        expect(page.locator(".probe .note")).to_contain_text("step", timeout=SLOW)
        drop_during_the_run("probe")
        expect(field(page, "Prompt to probe")).to_have_value("My own?")
        expect(field(page, "Canvas to probe")).to_have_value("{900}<literal>a</literal>")
        expect(page.locator(".sweep")).to_have_text(masses, use_inner_text=True)
