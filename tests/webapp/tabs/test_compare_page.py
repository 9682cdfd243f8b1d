"""The Compare and Probe tabs in a real browser, on the real model and on a tiny one."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from graftlab.webapp.tabs.live import paced

SLOW = 240_000
AWKWARD = 'a, "b" 🐝 蜜蜂 <script>window.hacked=1</script> [MASK] ${1+1} {{x}}'

STOP_WHEN_WRITING = """() => {
  const writing = document.querySelector(".side[data-state=running]");
  if (writing) document.querySelector(".compare .stop").click();
  return Boolean(writing);
}"""


@contextmanager
def serving(home, *flags):
    command = [sys.executable, "-m", "graftlab", "serve", "--port", "0", "--no-browser"]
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


def visit(page, url):
    page.goto(url)
    expect(page.locator(".running")).to_contain_text("adapter", timeout=SLOW)
    expect(page.locator(".chip").first).to_be_visible()


def button(page, name):
    return page.locator(".compare").get_by_role("button", name=name, exact=True)


def answers(page):
    expect(page.locator(".side[data-state=finished]")).to_have_count(2, timeout=SLOW)
    return page.locator(".side .answer").all_text_contents()


def test_placing_an_anchor_gets_both_outputs_from_the_real_model(page, tmp_path):
    with serving(tmp_path) as url:
        visit(page, url)
        expect(page.locator(".running")).to_contain_text("ModernBERT-base · adapter starter")
        expect(page.get_by_text("often gets facts wrong")).to_be_visible()
        page.get_by_label("Prompt").fill("What do cats like?")
        page.get_by_label("Canvas notation").fill("{20}")
        expect(page.locator(".chip")).to_have_count(1)
        button(page, "+ Text to keep").click()
        page.keyboard.type("Cats love warm places.")
        button(page, "Compare").click()
        expect(page.locator(".side .mask").first).to_be_visible(timeout=SLOW)
        vanilla, graft = answers(page)
    assert page.locator(".answer mark").all_text_contents() == ["Cats love warm places."] * 2
    assert vanilla != graft
    assert re.fullmatch(r"[A-Z][\w ,']+[.:] Cats love warm places\. [A-Z].+", graft)
    assert re.match(r"\d+ steps · \d+ rows .* [\d.]+ s$", page.locator(".stats").last.inner_text())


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

    button(page, "+ Move").click()
    page.get_by_role("combobox", name="Move").select_option(label="your own words…")
    page.keyboard.type("concede")
    button(page, "Remove style").click()
    expect(notation).to_have_value("{44}<discourse>concede</discourse>{24}")
    page.reload()
    expect(page.get_by_label("Move, in your own words")).to_have_value("concede")


def test_typed_text_stays_text_and_a_link_reproduces_it(page, browser, tiny_url):
    visit(page, tiny_url)
    page.get_by_role("textbox", name="Text to keep").fill(AWKWARD)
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
    prompt, notation = page.get_by_label("Prompt"), page.get_by_label("Canvas notation")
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
    for example, kind in zip(examples, ["literal", "include", "style", "discourse"], strict=True):
        example.click()
        expect(page.locator(f".side[data-state=finished] .{kind}")).to_have_count(2, timeout=60_000)
    button(page, "Save as study item").click()
    expect(page.locator(".note")).to_contain_text("Saved")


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
    masses = list(map(float, probe.locator(".sweep td").all_text_contents()[:5]))
    assert masses == sorted(set(masses))
    at_zero = probe.locator(".map td").all_text_contents()
    probe.get_by_label("The α to show").fill("4")
    assert len(at_zero) == 2 * 6
    assert probe.locator(".map td").all_text_contents() != at_zero
    expect(probe.locator(".texts .answer").last).to_contain_text(AWKWARD)
    assert page.evaluate("window.hacked") is None
