"""The Admin tab in a browser, as a researcher uses it."""

from contextlib import contextmanager

from playwright.sync_api import expect

CONTROLS = {"button", "textbox", "combobox", "checkbox", "spinbutton", "link"}


class Admin:
    def __init__(self, page):
        self.page, self.root = page, page.locator("#admin")

    def unlock(self, secret):
        self.field("Admin secret").fill(secret)
        self.click("Unlock")

    def field(self, label):
        return self.root.get_by_label(label).locator("visible=true").first

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).first.click()

    def answer(self, label, *, saying=""):
        """Press a button of the question that is open."""
        dialog = self.root.get_by_role("dialog")
        expect(dialog).to_contain_text(saying)
        dialog.get_by_role("button", name=label, exact=True).click()
        self.settle()

    def confirm(self, label, saying=""):
        self.click(label)
        self.answer(label, saying=saying)

    def settle(self):
        expect(self.root).not_to_have_attribute("aria-busy", "true")

    def unfold(self, title):
        self.root.locator("summary", has_text=title).locator("visible=true").click()

    def sees(self, text):
        expect(self.root.get_by_text(text).locator("visible=true").first).to_be_visible()

    def download(self, name, folder, role="button"):
        with self.page.expect_download() as caught:
            self.root.get_by_role(role, name=name, exact=True).click()
        caught.value.save_as(path := folder / caught.value.suggested_filename)
        return path

    def check_usable(self):
        """Every control has a name, and nothing needs a sideways scroll."""
        self.settle()
        session = self.page.context.new_cdp_session(self.page)
        nodes = session.send("Accessibility.getFullAXTree")["nodes"]
        controls = [n for n in nodes if not n["ignored"] and n["role"]["value"] in CONTROLS]
        assert controls and [node for node in controls if not node["name"]["value"].strip()] == []
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def admin_tab(context, url):
    page = context.new_page()
    page.goto(url)
    page.get_by_role("tab", name="Admin").click()
    return Admin(page)


@contextmanager
def unlocked(browser, url, secret, **options):
    """No page may fail, nor ask another host."""
    with browser.new_context(**options) as context:
        faults, own = [], (url, "data:", "blob:")
        context.set_default_timeout(60_000)
        context.on("weberror", lambda fault: faults.append(str(fault.error)))
        context.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        admin = admin_tab(context, url)
        admin.unlock(secret)
        yield admin
    assert faults == []
