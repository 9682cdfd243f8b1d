import json
from collections import Counter

import pytest
from studying import SYSTEMS, make_study, rate, rows_of

from graftlab.annotation.oversight.changes import home_version
from graftlab.annotation.oversight.item_view import item_view
from graftlab.annotation.oversight.next_step import Host
from graftlab.annotation.oversight.status import study_setup, study_status
from graftlab.annotation.rating import raters
from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.storage.schema import Output, StudyItem, System
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.running.adding import add_to_study


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield store


def read(store, view, *more):
    with store.read() as session:
        return view(session, lifecycle.find_study(session, None), *more)


def unblind(store):
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)


def texts_of(shown):
    return ["".join(part["text"] for part in parts) for parts in shown["outputs"].values()]


def test_a_blind_item_tells_no_system_by_name_code_or_place(store):
    make_study(store, limit=40)
    system_of = {output.text: output.system_id for output in rows_of(store, Output)}
    views = [read(store, item_view, item.key) for item in rows_of(store, StudyItem)]
    firsts = Counter(system_of[texts_of(view["pairs"][0]["view"])[0]] for view in views)
    assert len(firsts) == 2  # by chance this fails once in 2**39 runs
    for system in rows_of(store, System):
        assert system.name not in json.dumps(views) and f'"{system.code}"' not in json.dumps(views)
        assert system.code not in json.dumps(read(store, study_setup))


def test_a_blind_item_does_not_show_which_system_has_fewer_seeds(store):
    make_study(store, limit=1, systems=("one", "many:seeds=2,temperature=0.2"))
    assert len(read(store, item_view, "evaluate-01")["pairs"]) == 1


def test_a_blind_baseline_item_shows_one_pair(store):
    make_study(store, limit=1, systems=(*SYSTEMS, "c:seed=1"), design="baseline")
    view = read(store, item_view, "evaluate-01")
    assert (len(view["pairs"]), view["more"]) == (1, 1)
    unblind(store)
    names = sorted(pair["names"] for pair in read(store, item_view, "evaluate-01")["pairs"])
    assert names == [["zephyrine", "c"], ["zephyrine", "quillback"]]


@pytest.mark.parametrize("design", ["all-pairs", "single"])
def test_each_rating_stands_under_the_output_that_it_was_given_to(store, chance, design):
    [token] = make_study(store, limit=6, raters=1, design=design)
    given, chosen = {}, set()
    for pair, entry in rate(store, token, chance):
        for side, text in zip("AB", texts_of(pair), strict=False):
            given[text] = sum(entry.scores[side].values())
            chosen |= {text} if design != "single" and entry.choice == side else set()
    for _ in ("blind", "unblinded"):
        shown, won = {}, set()
        for item in rows_of(store, StudyItem):
            for pair in read(store, item_view, item.key)["pairs"]:
                cells = dict(zip(pair["header"], pair["ratings"][0]["cells"], strict=True))
                for name, text in zip(pair["names"], texts_of(pair["view"]), strict=True):
                    shown[text] = int(cells[f"Scores of {name}"].split()[0])
                    won |= {text} if cells.get("Choice") == name else set()
        assert (shown, won) == (given, chosen)
        unblind(store)


def test_every_change_moves_the_version_and_names_a_next_step(store, chance):
    [token] = make_study(store, limit=1, raters=1, raters_per_pair=1, kind="preference")
    life = [
        (lambda: rate(store, token, chance), "close"),
        (lambda: raters.set_excluded(store, None, "rater-1", True), "raters"),
        (lambda: raters.invite(store, None, unnamed=1), None),
        (lambda: set_crowd(store, None, completion_code="C0DE"), None),
        (lambda: raters.erase(store, None, "rater-2"), "raters"),
        (lambda: add_to_study(store, None, limit=1), "resume"),
        (lambda: lifecycle.rename_study(store, None, "other"), "resume"),
        (lambda: lifecycle.set_archived(store, None, True), "unarchive"),
        (lambda: lifecycle.set_archived(store, None, False), "unblind"),
        (lambda: lifecycle.unblind(store, None), "results"),
    ]
    for change, step in life:
        before = read(store, lambda session, _: home_version(session))
        change()
        assert read(store, lambda session, _: home_version(session)) != before
        found = read(store, study_status, store.home, Host(can_generate=True))["next"]
        assert found["text"] and found["step"] == step
