"""Single outputs, meeting an item again, and pass marks, as a rater meets them."""

from collections import Counter

import pytest
from studying import SYSTEMS, entry_for, exercises, make_study, next_pair, rate, text_of

from graftlab import InputError
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.loading import load_records
from graftlab.engine.canvas.items import Item

THREE = (*SYSTEMS, "third:seed=1")
STYLED = [Item(key, f"A poem on {key}?", "{4}<style>serene</style>{4}") for key in "abcd"]


def test_a_rater_scores_every_single_output_with_one_conflict_score_an_item(store, chance):
    [token] = make_study(store, items=STYLED, systems=THREE, design="single", raters=1)
    asked = 0
    while pair := rater_actions.current(store, token, begin=True).get("pair"):
        asked += "outputs" not in pair
        [(pair, _)] = rate(store, token, chance, most=1)
        assert list(pair["outputs"]) == ["A"]
    ratings = load_records(store.home).ratings
    assert len({rating.pair.first.id for rating in ratings}) == len(ratings) == 12
    assert asked == len({(rating.pair.item, rating.conflict) for rating in ratings}) == 4
    assert {(rating.choice, rating.second_scores) for rating in ratings} == {(None, None)}


def test_a_rater_meets_every_item_before_any_again_and_no_more_than_allowed(store, chance):
    [token] = make_study(store, items=STYLED, systems=THREE, meetings=2, raters=1)
    assert next_pair(store, token, chance)["progress"]["most"] == 8
    prompts = [pair["prompt"] for pair, _ in rate(store, token, chance)]
    assert len(set(prompts[:4])) == 4
    assert list(Counter(prompts).values()) == [2] * 4
    assert len({rating.pair.id for rating in load_records(store.home).ratings}) == 8


@pytest.mark.parametrize(
    ("role", "mark"), [("practice", "practice_pass"), ("checks", "check_pass")]
)
def test_one_who_misses_a_pass_mark_is_stopped_with_the_other_code(
    store, tmp_path, chance, role, mark
):
    design = {role: exercises(tmp_path / role, 2), mark: 1, "kind": "preference"}
    careless, careful = make_study(store, limit=4, raters=2, raters_per_pair=1, **design)
    with pytest.raises(InputError, match="its own"):
        set_crowd(store, None, completion_code="SAME", screen_out_code="SAME")
    set_crowd(store, None, completion_code="PAID", screen_out_code="0UT")
    rate(store, careless, chance, choice="tie")
    while pair := next_pair(store, careful, chance).get("pair"):
        side = "A" if "sound" in text_of(pair["outputs"]["A"]) else "B"
        rater_actions.submit(store, careful, entry_for(pair, chance, choice=side))
    counted = [rating for rating in load_records(store.home).ratings if not rating.rater.excluded]
    assert len(counted) == 4
    for closed in (False, True):
        lifecycle.set_closed(store, None, closed)
        stopped = {"stage": "screened_out", "failed": role, "code": "0UT"}
        assert rater_actions.current(store, careless) == stopped
        assert rater_actions.current(store, careful)["code"] == "PAID"


def test_a_script_is_marked_when_invited_or_later(store):
    make_study(store, limit=1, raters=2)
    raters.invite(store, None, unnamed=1, scripted=True)
    raters.mark_scripted(store, None, "rater-2")
    assert [r.kind for r in load_records(store.home).raters] == ["person", "scripted", "scripted"]
