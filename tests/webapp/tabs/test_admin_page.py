"""The Admin tab in a real browser, against a real server process."""

import csv
import json
import random
import zipfile

import pytest
from admin_page import admin_tab, unlocked
from openpyxl import Workbook
from playwright.sync_api import expect
from preferring import fake_round
from studying import make_study, rate, rows_of, serving, write_lines

from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.storage.schema import Rater, Study
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.lifecycle import set_closed
from graftlab.annotation.study.planning import plan_study
from graftlab.annotation.study.starter_items import starter_items

MARKUP = "<img src=x onerror=alert(1)> ${1+1}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def store(server):
    with Store(server.home) as store:
        yield store


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def as_workbook(path):
    book = Workbook()
    for row in rows_in(path):
        book.active.append(row)
    book.save(saved := path.with_suffix(".xlsx"))
    return saved


def rate_in_browser(context, link, concise, contrary_on):
    """The concise answer gets 5s and wins, and the other gets 2s. On one item it is the reverse."""
    page = context.new_page()
    page.goto(link)
    page.get_by_role("button", name="Begin").click()
    for number in range(1, len(concise) + 1):
        expect(page.get_by_role("heading", name=f"Pair {number} of")).to_be_visible()
        left = page.locator(".output p").first.text_content()
        left_wins = (left in concise) != (contrary_on in page.locator(".task").inner_text())
        scores, choice = ("52", "a") if left_wins else ("25", "b")
        page.keyboard.type(f"{scores * 3}nn{choice}{choice}\n")
    expect(page.get_by_role("heading", name="All done")).to_be_visible()
    page.close()


def test_from_an_empty_home_and_spreadsheets_to_a_downloaded_report(browser, tmp_path):
    with (
        serving(tmp_path / "home") as server,
        unlocked(browser, server.url, server.secret) as admin,
    ):
        admin.field("Name").fill("pilot")
        admin.field("Where their outputs come from").select_option("upload")
        admin.root.get_by_role("combobox", name="Rubric", exact=True).select_option("file")
        items, concise, vivid = (
            admin.download(f"{name}.csv", tmp_path, "link")
            for name in ("items", "concise", "vivid")
        )
        admin.field("Item file").set_input_files(as_workbook(items))
        admin.field("Rubric file").set_input_files(admin.download("rubric.toml", tmp_path))
        (short := tmp_path / "short.csv").write_text("id,text\nbees,Only one.\n")
        admin.field("Output files").set_input_files([concise, short])
        admin.click("Preview")
        expect(admin.root.locator(".outcome")).to_contain_text("short.csv has no output for 5")
        expect(admin.root.locator(".outcome")).not_to_contain_text("/")
        admin.field("Output files").set_input_files([as_workbook(vivid), concise])
        admin.click("Preview")
        preview = admin.root.locator(".preview")
        expect(preview.locator(".meter strong")).to_contain_text(["6", "18", "3"])
        expect(preview.locator(".facts li strong")).to_have_text(["vivid", "concise"])
        expect(preview.locator(".pair-view")).to_contain_text("A forager does the waggle dance")
        admin.field("Raters for each pair").fill("2")
        expect(admin.button("Create study")).to_have_count(0)
        admin.click("Preview", "Create study", "Invite raters")

        admin.field("How many raters").fill("2")
        admin.click("Invite")
        texts = [text.replace("[[ANCHOR]]", "") for _, text in rows_in(concise)[1:]]
        for rater, contrary_on in (("rater-1", "nothing of the kind"), ("rater-2", "iron rust")):
            link = admin.field(f"Link for {rater}").input_value()
            rate_in_browser(admin.page.context, link, texts, contrary_on)
        admin.sees("All ratings are in")
        expect(admin.root.locator("td[data-column=Ratings]:visible")).to_have_text(["6", "6"])

        admin.click("Items", "rust")
        dialog = admin.root.get_by_role("dialog")
        expect(dialog.locator(".output h3")).to_have_text(["A", "B"])
        expect(dialog.locator("tbody tr")).to_contain_text(["15 of 15", "15 of 15"])
        admin.answer("Close")
        admin.click("Agreement")
        expect(admin.root.locator(".verdict:visible")).to_contain_text("Agreement among people")
        expect(admin.root.locator(".plot:visible")).to_have_count(1)
        admin.click("Results")
        admin.sees("hidden while the study is blind")
        admin.click("Close study")
        admin.confirm("Unblind")

        expect(admin.root.locator(".plot .name:visible")).to_have_text(["1. concise", "2. vivid"])
        verdict = admin.root.locator(".verdict:visible").inner_text()
        report = admin.download("Download the report", tmp_path).read_text()
        assert "concise" in verdict and verdict in " ".join(report.split())
        admin.unfold("Case studies")
        admin.click("bees")
        expect(dialog.locator(".output h3")).to_have_text(["vivid", "concise"])
        admin.answer("Close")
        assert "waggle dance" in admin.download("Download the cases", tmp_path).read_text()

        admin.click("Data")
        backup = admin.download("Download a backup", tmp_path)
        dataset = zipfile.ZipFile(admin.download("Dataset to publish", tmp_path))
        assert "README.md" in dataset.namelist()
        export = admin.download("Export as JSON Lines", tmp_path)
        sheet = zipfile.ZipFile(export).read("ratings.jsonl").splitlines()
        assert sorted(json.loads(row)["winner"] for row in sheet) == ["concise"] * 11 + ["vivid"]
        admin.click("Backup and import")
        admin.field("Exported study").set_input_files(export)
        admin.field("New name").fill("copy")
        admin.click("Import")
        expect(admin.root.locator(".title")).to_have_text("copy")
        admin.click("Backup and import")
        admin.field("Backup file").set_input_files(backup)
        admin.confirm("Restore", "replaces every study")
        admin.sees("Restored. Studies: pilot.")


def test_links_and_the_lock_follow_what_happens_elsewhere(browser, server, store):
    make_study(store, "links", limit=2, kind="preference")
    with unlocked(browser, server.url, server.secret) as admin:
        admin.click("New study")
        admin.field("Name").fill("half typed")
        admin.click("Studies", "links", "Raters")
        admin.field("Raters by name").fill("3 raters")
        admin.click("Invite")
        admin.sees("would be one rater's name")
        admin.field("Raters by name").fill(f"Ada, Bo, {MARKUP}")
        admin.click("Invite")
        links = admin.root.locator(".invite strong")
        expect(links).to_have_text(["Ada (rater-1)", "Bo (rater-2)", f"{MARKUP} (rater-3)"])
        old = admin.field("Link for Ada").input_value()
        admin.click("New link: Ada")
        admin.answer("Replace")
        expect(admin.field("Link for Ada")).not_to_have_value(old)
        admin.click("Revoke: Ada")
        admin.answer("Cancel")
        admin.click(f"Erase: {MARKUP}")
        admin.answer("Erase")
        expect(links).to_have_text(["Ada (rater-1)", "Bo (rater-2)"])
        set_link(store, "links", "Bo", active=False)
        expect(links).to_have_text(["Ada (rater-1)"])

        admin.unfold("Consent and crowd")
        admin.field("Completion code").fill("C0DE")
        set_closed(store, "links", True)
        expect(admin.root.locator(".badge.closed")).to_be_visible()
        admin.click("Save")
        admin.sees("Saved.")
        assert rows_of(store, Study)[-1].completion_code == "C0DE"
        assert "Ada" in admin.download("Download the list, with names", server.home).read_text()
        admin.click("Unblind")
        admin.answer("Cancel", saying="Rating is unfinished: 0 of 6 ratings")

        admin.page.route("**/api/admin/*", lambda route: route.abort())
        admin.click("Agreement")
        admin.sees("The server cannot be reached")
        admin.page.unroute("**/api/admin/*")
        expect(admin.root.locator(".verdict")).to_be_visible()
        admin.click("New study")
        expect(admin.field("Name")).to_have_value("half typed")

        other = admin_tab(admin.page.context, server.url)
        other.click("Lock")
        expect(admin.button("Unlock")).to_be_visible()
        assert admin.page.evaluate("localStorage.getItem('graftlab-admin')") is None
        admin.unlock("a wrong secret")
        admin.sees("not this server's admin secret")


def test_a_running_study_is_managed_from_a_phone(browser, server, store, tmp_path):
    answers = [{"id": f"evaluate-0{n}", "text": f"{MARKUP} [[ANCHOR]] {n}"} for n in range(1, 5)]
    answers[2]["text"] = "As ChatGPT, [[ANCHOR]] I decline."
    outputs = write_lines(tmp_path / "outsider.jsonl", answers)
    design = {"kind": "preference", "raters_per_pair": 2, "model": "fake", "limit": 3}
    create_study(
        store, plan_study("x", systems=["ours"], outputs=[("outsider", outputs)], **design)
    )
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
    with unlocked(browser, server.url, server.secret, **phone) as admin:
        admin.click("Studies", "x", "Resume generating", "See the held pairs")
        admin.click("Drop: evaluate-03")
        admin.answer("Drop")
        admin.click("Invite raters")
        admin.field("How many raters").fill("2")
        admin.click("Invite")
        for rater, choice in (("rater-1", "tie"), ("rater-2", "both_bad")):
            token = admin.field(f"Link for {rater}").input_value().split("#")[1]
            assert len(rate(store, token, random.Random(0), choice=choice)) == 2
        admin.click("Overview")
        admin.confirm("Add a rater to undecided pairs", "2 pairs")
        admin.sees("4 of 6")
        admin.unfold("Add items, systems or raters")
        admin.field("How many more items").fill("1")
        admin.field("Output files").set_input_files(outputs)
        admin.confirm("Add", "This adds 1 item")
        admin.sees("4 of 4")

        admin.click("Data")
        expect(admin.button("Delete")).to_have_count(0)
        ratings = tmp_path / "elsewhere.csv"
        ratings.write_text("item,rater,winner\nevaluate-04,Cy,ours\n")
        admin.field("File of ratings").set_input_files(ratings)
        admin.click("Import ratings")
        admin.answer("Import")
        assert "Cy" in [rater.participant for rater in rows_of(store, Rater)]
        admin.root.get_by_role("textbox", name="Name", exact=True).fill("renamed")
        admin.click("Rename")
        expect(admin.root.locator(".title")).to_have_text("renamed")
        admin.confirm("Archive", "closes the study")
        for view in ("Overview", "Raters", "Items", "Agreement", "Results", "Data", "New study"):
            admin.click(view)
            admin.check_usable()
        admin.click("Studies")
        admin.sees("Archived")
        expect(admin.button("renamed")).to_have_count(0)


def test_the_rounds_view_plots_rounds_and_previews_their_study(browser, server, store):
    studies = len(rows_of(store, Study))
    with unlocked(browser, server.url, server.secret) as admin:
        admin.click("Rounds")
        admin.sees("There are no rounds yet.")
        fake_round(server.home, 1, prompts=[starter_items("evaluate")[0].prompt])
        fake_round(server.home, 2, "round-1")
        fake_round(server.home, 3, model="another")
        for plot in ("Loss", "Reward margin"):
            expect(admin.root.get_by_role("img", name=plot).locator("polyline")).to_have_count(3)
        rows = admin.root.get_by_role("row")
        expect(rows.filter(has_text="round-2")).to_contain_text(
            "<b>people</b>75% (50% to 90%) of 4 pairs"
        )
        rows.filter(has_text="round-3").get_by_role("button").click()
        admin.sees("That round was trained on another")
        admin.click("Rounds", "Study against round-1")
        admin.sees("Preview of round-2 against round-1")
        admin.sees("they trained one of the study's adapters: 1")
    assert len(rows_of(store, Study)) == studies
