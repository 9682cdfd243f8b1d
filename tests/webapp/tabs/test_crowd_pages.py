"""A crowd rater's visit and the public tabs, on a phone and by their names for a screen reader."""

import pytest
from app_client import running, serve_command
from playwright.sync_api import expect
from studying import make_study, rows_of

from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.storage.schema import Rater
from graftlab.annotation.storage.store import Store
from graftlab.engine.canvas.items import Item

CONSENT = "<b>We keep</b> your ratings."
CONTROLS = {"button", "textbox", "combobox", "checkbox", "radio", "slider", "spinbutton", "link"}


@pytest.fixture(scope="module")
def site(tmp_path_factory, tiny_model, tiny_adapter):
    home = tmp_path_factory.mktemp("home")
    flags = ["--model", tiny_model, "--adapter", tiny_adapter]
    with running(serve_command(home, *flags)) as (_, client), Store(home) as store:
        yield f"http://127.0.0.1:{client.port}", store


@pytest.fixture
def phone(browser):
    context = browser.new_context(viewport={"width": 360, "height": 740}, has_touch=True)
    faults = []
    context.on("weberror", lambda fault: faults.append(str(fault.error)))
    yield context
    context.close()
    assert faults == []


def check_usable(page):
    nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    controls = [n for n in nodes if not n["ignored"] and n["role"]["value"] in CONTROLS]
    assert controls
    assert [node for node in controls if not node["name"]["value"].strip()] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tap(page, name):
    control = page.get_by_role("button", name=name, exact=True)
    control.wait_for()
    check_usable(page)
    control.tap()


def test_a_participant_consents_rates_and_gets_a_code(site, phone):
    url, store = site
    make_study(store, items=[Item(key, "A poem?", "{4}<style>serene</style>{4}") for key in "ab"])
    link = set_link(store, None, None, active=True)
    set_crowd(store, None, CONSENT, "C0DE", pairs_per_rater=1)

    page = phone.new_page()
    page.goto(f"{url}/rate?PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}#{link}")
    expect(page.get_by_text("no valid participant id")).to_be_visible()
    page.goto(f"{url}/rate?PROLIFIC_PID=5f3ab1&STUDY_ID=9#{link}")
    expect(page.get_by_text(CONSENT)).to_be_visible()
    tap(page, "I do not agree")
    tap(page, "Back")
    assert rows_of(store, Rater) == []
    tap(page, "I agree")
    tap(page, "Begin")
    assert "5f3ab1" not in page.url
    for action in ("Lock and show the answers", "Save and next"):
        page.get_by_role("button", name=action).wait_for()
        for field in page.locator(".control").all():
            # Taps this quick on one spot would be a double tap, whose second half the page drops.
            field.locator(".option").first.click()
        tap(page, action)
    expect(page.get_by_label("Your completion code")).to_have_value("C0DE")
    again = phone.new_page()
    again.goto(f"{url}/rate#{link}?workerId=5f3ab1")
    expect(again.get_by_label("Your completion code")).to_have_value("C0DE")


def test_compare_and_probe_fit_a_phone_and_a_huge_paste_is_refused(site, phone):
    page = phone.new_page()
    page.goto(site[0])
    expect(page.locator(".compare .running")).to_contain_text("adapter", timeout=240_000)
    page.locator(".settings summary").tap()
    page.get_by_label("Prompt").fill("word " * 9000)
    tap(page, "Compare")
    expect(page.get_by_role("alert")).to_contain_text("over the limit of 20,000")
    page.locator(".examples .style").first.tap()
    expect(page.locator(".side[data-state=finished]")).to_have_count(2, timeout=240_000)
    check_usable(page)
    page.get_by_role("tab", name="Probe").tap()
    expect(page.locator(".probe .running")).to_contain_text("adapter")
    tap(page, "Sweep α")
    expect(page.locator(".sweep circle")).to_have_count(10, timeout=240_000)
    check_usable(page)
