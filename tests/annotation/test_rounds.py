import json
import shutil

import pytest
from preferring import choose, fake_round, judge
from studying import FakeSystem, rows_of

from graftlab.annotation import rounds
from graftlab.annotation.feedback.round_studies import rounds_overview
from graftlab.annotation.rating import raters
from graftlab.annotation.storage.schema import Event
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.planning import StudyPlan, against_parent, plan_study
from graftlab.annotation.study.starter_items import starter_items
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.adapter_names import (
    RECORD,
    WEIGHTS,
    adapter_at,
    find_adapter,
    starters_for,
)
from graftlab.engine.model.families import DEFAULT_MODEL, SMALL_MODEL


class RoundSystem(FakeSystem):
    def provenance(self):
        adapter_hash = find_adapter(self.options["adapter"], "fake").hash
        return {"model": "fake", **self.options, "adapter_hash": adapter_hash}


def trained_on(adapter, model="fake"):
    return rounds.history_of(find_adapter(adapter, model)).trained_on


def test_only_whole_rounds_are_listed_in_their_order(tmp_path):
    for number in (10, 2, 3, 4, 5):
        fake_round(tmp_path, number, model="other" if number == 10 else "fake")
    folder = tmp_path / "rounds"
    (folder / "round-3" / WEIGHTS).unlink()
    (folder / "round-4" / RECORD).write_text('{"format": 1}')
    (folder / "round-5" / RECORD).write_text('{"form')
    shutil.copytree(folder / "round-2", folder / "unfinished-1")
    assert [round_.name for round_ in rounds.list_rounds(tmp_path)] == ["round-2", "round-10"]
    assert rounds.latest_round(tmp_path, "fake").number == 2
    assert rounds.next_round_folder(tmp_path).name == "round-11"
    (folder / "round-5" / RECORD).write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        rounds.history_of(adapter_at(folder / "round-5"))


def test_items_are_known_by_prompt_or_in_a_record_without_prompts_by_id(tmp_path):
    trained = trained_on(fake_round(tmp_path, 1, prompts=["Why sleep?"]))
    assert trained(Item("x", " why  SLEEP?", "{2}")) and not trained(Item("a", "Why not?", "{2}"))
    (tmp_path / RECORD).write_text(json.dumps({"format": 1, "item_ids": ["a"]}))
    assert trained_on(tmp_path)(Item("a", "Why not?", "{2}"))
    assert not trained_on(None)(Item("a", "Why not?", "{2}"))


@pytest.mark.parametrize(
    ("model", "adapter"), [(m, a) for m in (DEFAULT_MODEL, SMALL_MODEL) for a in starters_for(m)]
)
def test_no_built_in_test_item_trained_a_shipped_adapter(model, adapter):
    assert rounds.history_of(find_adapter(adapter, model)).prompts
    assert not any(map(trained_on(adapter, model), starter_items("evaluate")))


def test_an_evaluation_leaves_out_what_trained_its_adapters(store):
    home, items = store.home, starter_items("evaluate")
    fake_round(home, 1, prompts=[items[0].prompt, items[30].prompt])
    fake_round(home, 2, "round-1", prompts=[items[2].prompt])
    plan = plan_study("s", systems=against_parent(home, None), home=home, limit=3)
    assert [system.name for system in plan.systems] == ["round-2", "round-1"]
    assert plan.items == [items[1], items[3], items[4]]
    assert "adapters: 2, such as 'evaluate-01', 'evaluate-03'" in plan.notices()[0]
    create_study(store, plan)
    assert rows_of(store, Event)[-1].action == "Left out items that trained a system: 2"
    with pytest.raises(InputError, match="'evaluate-01' trained one"):
        StudyPlan("s", items, plan.systems)
    with pytest.raises(InputError, match="Every item trained"):
        plan_study("s", items[:1], systems=["vanilla", "b:adapter=round-1"], home=home)
    with pytest.raises(InputError, match="no round-3 in this home"):
        plan_study("s", systems=["vanilla", "round-3"], home=home)
    (home / "rounds" / "round-1" / WEIGHTS).write_text("other weights")
    with pytest.raises(InputError, match="round-1, is not in this home, or has changed"):
        against_parent(home, 2)


def test_a_study_collects_on_two_seeds_of_the_latest_round(tmp_path):
    def systems(**options):
        plan = plan_study("s", purpose="collect", home=tmp_path, **options)
        return [(system.options["adapter"], system.seed_offset) for system in plan.systems]

    assert systems() == [("starter", 0), ("starter", 1)]
    fake_round(tmp_path, 1)
    latest = str(fake_round(tmp_path, 2, "round-1").resolve())
    assert systems() == [(latest, 0), (latest, 1)]
    assert systems(model="another") == [("starter", 0), ("starter", 1)]


@pytest.mark.parametrize("systems", [["round-1", "starter"], ["starter", "round-1"]])
def test_a_win_rate_shows_only_once_unblinded(store, systems):
    fake_round(store.home, 1)
    others = ["cool:adapter=round-1,temperature=0.1", "vanilla"]
    plan = plan_study("s", systems=systems + others, home=store.home, limit=4, kind="preference")
    create_study(store, plan)
    list(generate_outputs(store, "s", lambda spec: RoundSystem(spec.name, **spec.options)))
    judge(store, "s", lambda name: 9 if name == "round-1" else 2)
    for token in raters.invite(store, "s", unnamed=18).values():
        choose(store, token, lambda _: "tie")

    def shown():
        with store.read() as session:
            [study] = rounds_overview(session, store.home)[0]["studies"]
        return study

    lifecycle.set_closed(store, "s", True)
    assert shown() == {"name": "s", "state": "closed", "win_rates": []}
    lifecycle.unblind(store, "s")
    people, judged = shown()["win_rates"]
    assert (people["value"], judged["panel"], judged["value"]) == (0.5, "judge a-judge", 1)
    assert (judged["low"], judged["high"]) == pytest.approx((0.40, 1), abs=0.01)
