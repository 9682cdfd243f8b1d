"""What each earlier version stored must open whole."""

import json
import shutil
from pathlib import Path

import pytest
from preferring import fake_round
from sqlalchemy import delete, text
from sqlmodel import select
from studying import rate, rows_of, wait_until

from graftlab import Engine
from graftlab.annotation.copies.backups import opened, restore
from graftlab.annotation.copies.merging import merge
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.feedback.preference_files import read_preferences
from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.joining import join
from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.rounds import history_of, list_rounds
from graftlab.annotation.storage.schema import Event, Output, Pair, StudyItem, System
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.lifecycle import find_study, set_closed
from graftlab.annotation.study.planning import against_parent, plan_study
from graftlab.cli import main
from graftlab.engine.model.families import SMALL_MODEL
from graftlab.train.trainers.round_plan import plan_round
from graftlab.webapp.runtime.engine_host import EngineHost
from graftlab.webapp.runtime.jobs import GenerationJobs
from graftlab.webapp.runtime.model_choice import choose_model

HOMES = sorted((Path(__file__).parents[2] / "homes").glob("*/"))


@pytest.fixture(params=HOMES, ids=lambda folder: folder.name)
def kept(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "kept")


def totals_of(home, study):
    return {
        f"{panel.name} {score.system} {score.level}": score.value
        for panel in study_report(home, study).panels
        for score in panel.scores
        if score.dimension == "total"
    }


def check_figures(kept, home, capsys):
    expected = json.loads((kept / "expected.json").read_text())
    assert totals_of(home, "finished") == pytest.approx(expected["totals"], abs=1e-6)
    assert main(["agreement", "--home", str(home), "--study", "finished", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    alphas = {f"{r['panel']} {r['level']} {r['dimension']}": r["alpha"] for r in rows}
    assert {k: alphas[k] for k in expected["alphas"]} == pytest.approx(expected["alphas"], abs=1e-6)


def check_whole(kept, store, chance, capsys):
    expected = json.loads((kept / "expected.json").read_text())
    with store.read() as session:
        rows = {t: session.scalar(text(f'SELECT count(*) FROM "{t}"')) for t in expected["rows"]}
    assert rows == expected["rows"]
    assert "other" not in {event.kind for event in rows_of(store, Event)}
    check_figures(kept, store.home, capsys)
    for study, totals in expected.get("other_totals", {}).items():
        assert totals_of(store.home, study) == pytest.approx(totals, abs=1e-6)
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
    assert ("erased", "rater-4") in [(e.kind, e.subject) for e in rows_of(store, Event)]
    assert read_preferences(kept / f"export-{format}" / "preferences.jsonl")


def test_its_round_is_listed_and_loads(kept):
    [round_] = list_rounds(kept / "home")
    assert history_of(round_.adapter).prompts
    assert (
        Engine.load(round_.base_model).describe(round_.adapter.name)["adapter_hash"]
        == round_.adapter.hash
    )


def test_its_snapshot_merges_by_the_events_that_it_held(kept, store):
    snapshot = kept / "home" / "graftlab.db"
    restore(store.home, snapshot)
    set_link(store, "running", None, active=False)
    events = len(rows_of(store, Event))
    with opened(snapshot) as older:
        assert merge(store, older) == 0
    with store.read() as session:
        assert find_study(session, "running").open_link_hash is None
    assert len(rows_of(store, Event)) == events


def test_its_work_stays_on_the_backbone_of_its_rounds(kept):
    home = kept / "home"
    assert choose_model(home, None, None)[:2] == (SMALL_MODEL, "starter")
    assert plan_round(home, None, None, None, False).model == SMALL_MODEL
    assert plan_study("s", purpose="collect", home=home).model == SMALL_MODEL
    for number, parent in ((1, "none"), (2, "starter")):
        if number == 2:
            fake_round(home, 2, "starter", model=SMALL_MODEL)
        plan = plan_study("s", systems=against_parent(home, number), home=home)
        assert (plan.model, plan.systems[1].adapter) == (SMALL_MODEL, parent)


def test_its_first_round_would_train_the_backbone_that_was_rated(kept):
    shutil.rmtree(kept / "home" / "rounds")
    with Store(kept / "home") as store:
        set_closed(store, "running", True)
    plan = plan_round(kept / "home", None, None, None, False)
    assert (plan.model, plan.parent.trained_on) == (SMALL_MODEL, SMALL_MODEL)


@pytest.mark.parametrize("by", ["command", "app"])
def test_its_unfinished_study_resumes_as_it_began(kept, tiny_model, capsys, by):
    with Store(kept / "home") as store:
        with store.write() as session:
            study = find_study(session, "running")
            of_study = select(StudyItem).where(StudyItem.study_id == study.id)
            item = session.exec(of_study.where(StudyItem.role == "study")).first()
            item.canvas = "{2}<style>serene</style>{2}"
            session.execute(delete(Output).where(Output.item_id == item.id))
        pairs, systems = len(rows_of(store, Pair)), rows_of(store, System)
        if by == "app":
            jobs = GenerationJobs(store, EngineHost(str(tiny_model), "auto"))
            jobs.start("running")
            wait_until(lambda: not jobs.state("running")["running"])
            assert jobs.state("running")["error"] is None
        else:
            resume = ["study", "resume", "running", "--home", str(store.home)]
            assert main([*resume, "--dtype", "float16"]) == 2
            began = systems[-1].provenance["precision"]
            assert f"began with precision {began}" in capsys.readouterr().err
            assert main(resume) == 0
        assert len(rows_of(store, Pair)) == pairs + 1
        assert rows_of(store, System) == systems
