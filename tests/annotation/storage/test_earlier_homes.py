"""What each earlier version stored must open whole."""

import json
import shutil
from pathlib import Path

import pytest
from sqlalchemy import text
from studying import rate

from graftlab import Engine
from graftlab.annotation.copies.backups import restore
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.feedback.preference_files import read_preferences
from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.joining import join
from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.rounds import history_of, list_rounds
from graftlab.annotation.storage.store import Store
from graftlab.cli import main

HOMES = sorted((Path(__file__).parents[2] / "homes").glob("*/"))


@pytest.fixture(params=HOMES, ids=lambda folder: folder.name)
def kept(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "kept")


def check_figures(kept, home, capsys):
    expected = json.loads((kept / "expected.json").read_text())
    totals = {
        f"{panel.name} {score.system} {score.level}": score.value
        for panel in study_report(home, "finished").panels
        for score in panel.scores
        if score.dimension == "total"
    }
    assert totals == pytest.approx(expected["totals"], abs=1e-6)
    assert main(["agreement", "--home", str(home), "--study", "finished", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    alphas = {f"{r['panel']} {r['level']} {r['dimension']}": r["alpha"] for r in rows}
    assert {k: alphas[k] for k in expected["alphas"]} == pytest.approx(expected["alphas"], abs=1e-6)


def check_whole(kept, store, chance, capsys):
    expected = json.loads((kept / "expected.json").read_text())
    with store.read() as session:
        rows = {t: session.scalar(text(f'SELECT count(*) FROM "{t}"')) for t in expected["rows"]}
    assert rows == expected["rows"]
    check_figures(kept, store.home, capsys)
    token = expected["rater_link"]
    assert rater_actions.current(store, token)["pair"]["draft"]["comment"] == "half done"
    assert join(store, expected["open_link"], participant="script-B") == token
    assert len(rate(store, token, chance)) == 2
    assert rater_actions.current(store, token)["code"] == "C0DE"


def test_the_home_opens_and_its_raters_go_on(kept, chance, capsys):
    with Store(kept / "home") as store:
        check_whole(kept, store, chance, capsys)


def test_its_database_restores_as_a_backup(kept, store, chance, capsys):
    restore(store.home, kept / "home" / "graftlab.db")
    check_whole(kept, store, chance, capsys)


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_its_exports_import(kept, store, format, capsys):
    import_study(store, kept / f"export-{format}")
    check_figures(kept, store.home, capsys)
    assert read_preferences(kept / f"export-{format}" / "preferences.jsonl")


def test_its_round_is_listed_and_loads(kept):
    [round_] = list_rounds(kept / "home")
    assert history_of(round_.folder).prompts
    assert Engine.load(round_.base_model).describe(round_.folder)["adapter_hash"] == round_.hash
