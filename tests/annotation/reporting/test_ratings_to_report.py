"""From ratings entered blind, through the database, to agreement and the report."""

import json

import pytest

from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.reporting.report import build_report
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.answers import Answer
from graftlab.annotation.study.creation import StudyPlan, create_study
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.starter_items import starter_items
from graftlab.annotation.study.system_notation import ImportedSystem
from graftlab.cli import main

POINTS = {"middling": 2, "weakest": 1, "strongest": 4}  # on every criterion, and in stars


def rate_everything(store, token):
    """Score each output by its count of stars, as a rater who sees only the text."""
    page = rater_actions.current(store, token, begin=True)
    while page["stage"] == "rate":
        shown = page["pair"]
        keys = [criterion["key"] for criterion in shown["criteria"]]
        if "outputs" not in shown:
            entry = rater_actions.RatingForm(key=shown["key"], conflict=dict.fromkeys(keys, 20))
            page = rater_actions.lock_conflict(store, token, entry)
            continue
        stars = {side: json.dumps(text).count("*") for side, text in shown["outputs"].items()}
        scores = {side: dict.fromkeys(keys, count) for side, count in stars.items()}
        entry = rater_actions.RatingForm(
            key=shown["key"], scores=scores, choice=max(stars, key=stars.get)
        )
        page = rater_actions.submit(store, token, entry)


def test_every_score_ends_up_with_its_own_system(tmp_path, capsys):
    items = starter_items("evaluate")[:4]
    systems = [
        ImportedSystem(name, {item.id: Answer("*" * stars, None) for item in items})
        for name, stars in POINTS.items()
    ]
    with Store(tmp_path, create=True) as store:
        create_study(store, StudyPlan("pilot", items, systems, raters_per_pair=2))
        for token in raters.invite(store, "pilot", unnamed=6).values():
            rate_everything(store, token)

        assert main(["agreement", "--home", str(tmp_path), "--study", "pilot", "--json"]) == 0
        printed = capsys.readouterr().out
        assert not any(name in printed for name in POINTS)
        rows = json.loads(printed)["rows"]
        assert [row["alpha"] for row in rows if row["dimension"] == "total"] == [1] * 4
        assert [row["raw_agreement"] for row in rows if row["dimension"] == "winner"] == [1] * 3

        export_study(store, "pilot", tmp_path / "export", "csv")
        assert main(["agreement", str(tmp_path / "export" / "ratings.csv")]) == 2
        assert "a study's export" in capsys.readouterr().err

        lifecycle.set_closed(store, "pilot", True)
        lifecycle.unblind(store, "pilot")
    (panel,) = build_report(load_records(tmp_path)).panels
    assert panel.ratings == 24
    for score in panel.scores:
        if score.dimension == "Overall":
            points = POINTS[score.system]
            adjustment = (25 - 3 * points) * 0.6 * 0.5
            assert score.value == pytest.approx(((12 + 10 + 10) * points + adjustment) / 3)
    assert {(w.first, w.second): w.value for w in panel.win_rates if w.level == "all"} == {
        ("middling", "weakest"): 1,
        ("middling", "strongest"): 0,
        ("weakest", "strongest"): 0,
    }
    assert panel.biases[0].value == 1
    assert sum(score.dimension == "Overall" for score in panel.scores) == 6
