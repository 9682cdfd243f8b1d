from playwright.sync_api import expect
from preferring import fake_round
from studying import rows_of, serving

from graftlab.annotation.storage.schema import System
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.starter_items import starter_items

expect.set_options(timeout=60_000)


def test_the_rounds_view_plots_rounds_and_makes_their_study(browser, tmp_path):
    with serving(tmp_path) as server, browser.new_context() as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))

        def click(name):
            expect(page.locator("#admin")).not_to_have_attribute("aria-busy", "true")
            page.get_by_role("button", name=name, exact=True).click()

        page.goto(server.url)
        page.get_by_role("tab", name="Admin").click()
        page.get_by_label("Admin secret").fill(server.secret)
        click("Unlock")
        click("Rounds")
        expect(page.get_by_text("There are no rounds yet.")).to_be_visible()
        fake_round(tmp_path, 1, prompts=[starter_items("evaluate")[0].prompt])
        fake_round(tmp_path, 2, "round-1")
        fake_round(tmp_path, 3, model="another")
        click("Refresh")
        for plot in ("Loss", "Reward margin"):
            expect(page.get_by_role("img", name=plot).locator("polyline")).to_have_count(3)
        row = page.get_by_role("row").filter(has_text="round-2")
        expect(row).to_contain_text("<b>people</b>75% (50% to 90%) of 4 pairs")
        page.get_by_role("row").filter(has_text="round-3").get_by_role("button").click()
        expect(page.get_by_text("That round was trained on another")).to_be_visible()
        click("Study against round-1")
        expect(page.get_by_role("heading", name="round-2 against round-1")).to_be_visible()
        expect(page.get_by_text("they trained one of the study's adapters: 1")).to_be_visible()
        assert faults == []
    with Store(tmp_path) as store:
        adapters = {s.name: s.recipe["options"]["adapter"] for s in rows_of(store, System)}
    assert adapters == {n: str(tmp_path.resolve() / "rounds" / n) for n in ("round-1", "round-2")}
