"""Rounds in the Admin tab: from ratings to a round to its blind study."""

import shutil

from admin_page import unlocked
from app_client import running, serve_command
from playwright.sync_api import expect
from preferring import CANVAS, choose
from studying import rows_of, write_lines

from graftlab.annotation.rounds import list_rounds
from graftlab.annotation.storage.schema import Study, System
from graftlab.annotation.storage.store import Store


def test_ratings_train_a_round_whose_blind_study_is_the_next_step(
    browser, tmp_path, tiny_model, tiny_adapter
):
    home = tmp_path / "home"
    shutil.copytree(tiny_adapter, home / "adapters" / "mine")
    items = [{"prompt": f"Why {number}?", "canvas": CANVAS} for number in range(4)]
    with running(serve_command(home, "--model", tiny_model)) as served:
        url, secret = f"http://127.0.0.1:{served[1].port}", (home / "admin-secret").read_text()
        with unlocked(browser, url, secret) as admin, Store(home) as store:
            admin.field("Name").fill("taste")
            admin.field("Purpose").select_option("collect")
            admin.root.get_by_role("combobox", name="Items", exact=True).select_option("file")
            admin.field("Item file").set_input_files(write_lines(tmp_path / "items.jsonl", items))
            admin.field("Raters give").select_option("preference")
            admin.field("Raters for each pair").fill("1")
            admin.click("Preview", "Create study", "Invite raters")
            admin.field("How many raters").fill("1")
            admin.click("Invite")
            token = admin.field("Link for rater-1").input_value().split("#")[1]
            admin.click("Overview")
            admin.sees("4 of 4")
            usable = admin.root.locator(".meter", has_text="Usable preferences").locator("strong")
            expect(usable).to_have_text("0")
            choose(store, token, lambda pair: "A")
            expect(usable).to_have_text("4")

            admin.unfold("Training settings")
            admin.field("Most steps").fill("2")
            admin.field("Prompts for the check").fill("0")
            admin.confirm("Train a round", "unlikely to learn")
            admin.confirm("Stop training")
            admin.sees("Training was stopped")
            assert list_rounds(home) == []
            admin.confirm("Train a round")
            expect(admin.root.get_by_text("round-1 is trained")).to_be_visible(timeout=300_000)
            expect(admin.root.get_by_role("img", name="Loss").locator("polyline")).to_have_count(1)
            expect(usable).to_have_text("0")

            admin.sees("60 items and 180 ratings")
            admin.click("Preview its blind study")
            admin.sees("Cost in pay")
            admin.field("How many items").fill("1")
            admin.click("Preview", "Create study")
            admin.sees("1 of 1")
            study = rows_of(store, Study)[-1]
            assert (study.kind, study.purpose) == ("preference", "evaluate")
            used = [s.provenance for s in rows_of(store, System) if s.study_id == study.id]
            [round_] = list_rounds(home)
            assert {one["adapter_hash"] for one in used} == {
                round_.adapter.hash,
                round_.parent["hash"],
            }
