"""A rater's page in a real browser: opening it, reading its form, and filling it in."""

from contextlib import contextmanager

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 320, "height": 568}, "has_touch": True, "is_mobile": True}
_ANSWERS = """controls => Object.fromEntries(controls.map((control) => [
  control.ariaLabel,
  control.querySelector(".exact")?.value
    ?? control.querySelector("[aria-pressed=true]")?.firstChild.textContent ?? "",
]).filter(([label]) => label !== "Overall"))"""


@contextmanager
def visiting(browser):
    """Opens addresses in fresh profiles. A page must not fail, nor ask another host."""
    contexts, faults = [], []

    def visit(url, prepare=None, **device):
        contexts.append(context := browser.new_context(**device))
        context.set_default_timeout(60_000)
        own = ("/".join(url.split("/")[:3]), "data:", "blob:")
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        if prepare:
            prepare(context)
        page = context.new_page()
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


def expect_news(page, text):
    expect(page.locator("#annotate .news")).to_contain_text(text)


def control(page, label):
    return page.get_by_role("group", name=label, exact=True)


def shown_scores(page):
    """By label, as text, and "" where there is none."""
    return page.locator(".control").evaluate_all(_ANSWERS)
