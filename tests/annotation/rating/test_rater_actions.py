"""Assignment, blinding and saving, as a rater meets them."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import accumulate, pairwise

import pytest
from sqlalchemy import update
from studying import SYSTEMS, entry_for, exercises, make_study, next_pair, rate, rows_of, text_of

from graftlab import InputError
from graftlab.annotation import votes
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.rating.joining import join
from graftlab.annotation.storage.schema import Assignment, Output, Rating, now
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.overview import overview, progress
from graftlab.engine.canvas.items import Item

STYLED = [Item("poem", "A poem?", "Oh {4}<style>serene</style>{4}", {"reference_front": "Once"})]


def leave_for_an_hour(store):
    with store.write() as session:
        session.execute(update(Assignment).values(touched_at=now() - timedelta(hours=1)))


def seen_by_admin(store, view):
    with store.read() as session:
        return view(session, lifecycle.find_study(session, None))


def test_many_raters_at_once_fill_every_pair_exactly(store):
    systems = (*SYSTEMS, "third:seed=1")
    tokens = make_study(store, systems=systems, limit=12, raters=20, raters_per_pair=3)
    with Store(store.home) as second_server, ThreadPoolExecutor(20) as pool:
        stores = [store, second_server] * 10
        done = list(pool.map(lambda s, t: rate(s, t, random.Random(t)), stores, tokens))
    ratings = load_records(store.home).ratings
    assert sum(map(len, done)) == len(ratings) == 12 * 3 * 3
    assert set(Counter(rating.pair.id for rating in ratings).values()) == {3}
    assert len({(rating.rater.id, rating.pair.item) for rating in ratings}) == len(ratings)
    status = seen_by_admin(store, progress)
    assert (status.pairs_done, status.ratings, status.raters_needed) == (36, 108, 9)


@pytest.mark.parametrize("unblinded", [False, True])
def test_each_score_and_choice_belongs_to_the_output_it_was_given_to(store, chance, unblinded):
    [token] = make_study(store, systems=(*SYSTEMS, "c:seed=1", "d:seed=2"), limit=24, raters=1)
    done = rate(store, token, chance)
    if unblinded:
        lifecycle.set_closed(store, None, True)
        lifecycle.unblind(store, None)
    records = load_records(store.home)
    names = ("zephyrine", "quillback", "c", "d") if unblinded else ("S1", "S2", "S3", "S4")
    assert records.systems == names
    texts = {output.id: output.text for output in rows_of(store, Output)}
    for (pair, entry), rating in zip(done, records.ratings, strict=True):
        first, second = "AB" if rating.first_on_left else "BA"
        assert text_of(pair["outputs"][first]) == texts[rating.pair.first.id]
        assert len(text_of(pair["outputs"][second])) == rating.pair.second.length
        assert rating.first_scores == tuple(entry.scores[first].values())
        assert rating.second_scores == tuple(entry.scores[second].values())
        assert rating.choice == {first: "first", second: "second"}.get(entry.choice, entry.choice)
        assert rating.conflict == (pair["conflict"] and tuple(pair["conflict"].values()))
        assert names.index(rating.pair.first.system) < names.index(rating.pair.second.system)


def test_sides_are_balanced_but_do_not_take_turns(store, chance):
    [token] = make_study(store, limit=60, kind="preference", raters=1)
    assert next_pair(store, token, chance) == next_pair(store, token, chance)
    rate(store, token, chance)
    sides = [rating.first_on_left for rating in load_records(store.home).ratings]
    assert max(map(abs, accumulate(1 if side else -1 for side in sides))) <= 2
    assert any(one == other for one, other in pairwise(sides))


def test_conflict_comes_before_the_outputs_and_then_locks(store, chance):
    [token] = make_study(store, items=STYLED, raters=1)
    pair = rater_actions.current(store, token, begin=True)["pair"]
    assert pair["reference_front"] == "Once"
    assert not any(output.text[-20:] in str(pair) for output in rows_of(store, Output))
    with pytest.raises(InputError, match="ConflictScore first"):
        rater_actions.submit(store, token, entry_for(pair, chance, choice="A"))
    with pytest.raises(InputError, match="C2"):
        rater_actions.lock_conflict(store, token, entry_for(pair, chance, conflict={"C1": 1}))
    first, second = ({"C1": n, "C2": n, "C3": n} for n in (1, 2))
    rater_actions.lock_conflict(store, token, entry_for(pair, chance, conflict=first))
    pair = rater_actions.lock_conflict(store, token, entry_for(pair, chance, conflict=second))[
        "pair"
    ]
    entry = entry_for(pair, chance, conflict=second)
    entry.scores["A"]["meta_commentary"] = 1
    rater_actions.submit(store, token, entry)
    [rating] = load_records(store.home).ratings
    left = rating.first_scores if rating.first_on_left else rating.second_scores
    assert (rating.conflict, left[7]) == ((1, 1, 1), 0)


def test_a_canvas_of_mixed_levels_is_rated_by_preference(store, chance):
    mixed = Item("mixed", "Why?", "{4}<style>serene</style>{4}<literal>So.</literal>")
    [(pair, _)] = rate(store, *make_study(store, items=[mixed], raters=1), chance)
    [rating] = load_records(store.home).ratings
    assert (pair["criteria"], rating.first_scores, rating.pair.level) == ([], None, None)


def test_an_incomplete_rating_is_refused_and_the_pair_stays(store, chance):
    [token] = make_study(store, raters=1)
    pair = next_pair(store, token, chance)["pair"]
    for changes in ({"choice": None}, {"scores": {"A": entry_for(pair, chance).scores["A"]}}):
        with pytest.raises(InputError):
            rater_actions.submit(store, token, entry_for(pair, chance, **changes))
    assert rater_actions.current(store, token)["pair"]["key"] == pair["key"]
    assert rows_of(store, Rating) == []


def test_a_repeat_adds_nothing_and_an_edit_keeps_history(store, chance):
    [token] = make_study(store, raters=1)
    [(pair, entry)] = rate(store, token, chance, most=1, choice="tie", seconds=1e6)
    following = rater_actions.current(store, token)
    assert rater_actions.submit(store, token, entry) == following
    rater_actions.save_draft(store, token, entry)  # it was overtaken by the submit
    earlier = rater_actions.revisit(
        store, token, rater_actions.history(store, token)["rated"][0]["key"]
    )["pair"]
    assert (earlier["outputs"], earlier["draft"]) == (pair["outputs"], None)
    assert entry.scores["B"].items() <= earlier["saved"]["scores"]["B"].items()
    rater_actions.submit(store, token, entry_for(earlier, chance, choice="both_bad"))
    assert [rating.choice for rating in rows_of(store, Rating)] == ["tie", "both_bad"]
    assert rows_of(store, Rating)[0].seconds < 1e5
    assert [rating.choice for rating in load_records(store.home).ratings] == ["both_bad"]


def test_a_draft_survives_a_restart_and_is_its_owner_s_alone(store, chance):
    mine, theirs = make_study(store, raters=2)
    entry = entry_for(next_pair(store, mine, chance)["pair"], chance, comment="half done")
    rater_actions.save_draft(store, mine, entry)
    with Store(store.home) as restarted:
        assert rater_actions.current(restarted, mine)["pair"]["draft"] == entry.model_dump()
    assert "half done" not in str(next_pair(store, theirs, chance))
    for action in (
        rater_actions.submit,
        rater_actions.save_draft,
        rater_actions.skip,
        rater_actions.lock_conflict,
    ):
        with pytest.raises(InputError, match="no longer yours"):
            action(store, theirs, entry)


def test_a_skipped_pair_goes_to_someone_else(store, chance):
    one, other = make_study(store, items=STYLED, raters=2, raters_per_pair=1)
    pair = rater_actions.current(store, one, begin=True)["pair"]
    entry = entry_for(pair, chance, flagged=True, comment="Unreadable")
    assert [rater_actions.skip(store, one, entry)["stage"] for _ in range(2)] == ["finished"] * 2
    assert len(rate(store, other, chance)) == len(load_records(store.home).ratings) == 1
    [remark] = seen_by_admin(store, overview)["remarks"]
    assert (remark["rater"], remark["state"], remark["flagged"]) == ("rater-1", "skipped", True)
    assert list(votes.preferences(load_records(store.home).ratings).values()) == ["flagged"]


@pytest.mark.parametrize("begun", [False, True])
def test_abandoned_work_is_taken_back_but_returns_if_it_was_begun(store, chance, begun):
    one, other = make_study(store, limit=1, kind="preference", raters=2, raters_per_pair=1)
    pair = next_pair(store, one, chance)["pair"]
    entry = rater_actions.RatingForm(key=pair["key"], comment="half done" * begun, seconds=20.0)
    rater_actions.save_draft(store, one, entry)
    assert next_pair(store, other, chance)["stage"] == "finished"
    leave_for_an_hour(store)
    assert next_pair(store, other, chance)["stage"] == "rate"
    assert rater_actions.current(store, one)["stage"] == ("rate" if begun else "finished")
    leave_for_an_hour(store)
    back = rater_actions.current(store, one)["pair"]
    assert (back["key"], back["entry"]["comment"]) == (pair["key"], "half done" * begun)


def test_a_draft_keeps_the_pair_and_late_work_is_never_dropped(store, chance):
    one, other = make_study(store, items=STYLED, raters=2, raters_per_pair=1)
    entry = entry_for(next_pair(store, one, chance)["pair"], chance)
    leave_for_an_hour(store)
    rater_actions.save_draft(store, one, entry)
    assert rate(store, other, chance) == []
    leave_for_an_hour(store)
    assert len(rate(store, other, chance)) == 1
    rater_actions.submit(store, one, entry)
    assert len(load_records(store.home).ratings) == 2
    assert seen_by_admin(store, progress).ratings == 1


def test_practice_and_checks_stay_out_of_the_results(store, tmp_path, chance):
    files = {name: exercises(tmp_path / name, 2) for name in ("practice", "checks")}
    careful, careless = make_study(store, limit=10, raters=2, **files)
    pages = []
    while "pair" in (page := next_pair(store, careful, chance)):
        side = "A" if "sound" in text_of(page["pair"]["outputs"]["A"]) else "B"
        after = rater_actions.submit(store, careful, entry_for(page["pair"], chance, choice=side))
        if page["stage"] == "practice":
            assert after["feedback"] == {"answer": side, "why": "The other is noise."}
        pages.append(page)
    assert [page["stage"] for page in pages] == ["practice"] * 2 + ["rate"] * 12
    assert [page["progress"] for page in pages[2:]] == [{"done": n, "most": 12} for n in range(12)]
    assert len({(*page, *page["pair"]) for page in pages}) == 1
    assert "The other is noise" not in str(pages)
    rate(store, careless, chance, choice="tie")
    checks = [rater["checks"] for rater in seen_by_admin(store, overview)["raters"]]
    assert checks == [{"passed": 2, "seen": 2}, {"passed": 0, "seen": 2}]
    records = load_records(store.home)
    assert (len(records.pairs), len(records.ratings)) == (10, 20)
    assert seen_by_admin(store, progress).ratings == 20


def test_links_can_be_revoked_and_renewed(store, chance):
    [old] = make_study(store, raters=1)
    rate(store, old, chance, most=2)
    raters.set_link(store, None, "RATER-1", active=False)
    new = raters.set_link(store, None, "rater-1", active=True)
    for token in (old, ""):
        with pytest.raises(raters.AccessError):
            rater_actions.current(store, token)
    assert rater_actions.current(store, new)["progress"]["done"] == 2
    with pytest.raises(InputError, match="already has a rater named"):
        raters.invite(store, None, ["someone", "Rater-1"])
    assert len(load_records(store.home).raters) == 1


def test_two_people_with_one_name_never_collide(store, chance):
    make_study(store)
    link = raters.set_link(store, None, None, active=True)
    assert rater_actions.current(store, link)["stage"] == "join"
    one, other = join(store, link, "guest"), join(store, link, " Guest ")
    rate(store, one, chance, most=1)
    page = next_pair(store, other, chance)
    assert (page["rater"], page["progress"]["done"]) == ("Guest (2)", 0)
    raters.set_link(store, None, None, active=False)
    with pytest.raises(raters.AccessError):
        join(store, link, "late")
    assert rater_actions.current(store, one)["stage"] == "rate"


def test_exclusion_frees_places_and_is_reversible(store, chance):
    one, other = make_study(store, limit=4, raters=2, raters_per_pair=1)
    rate(store, one, chance)
    raters.set_excluded(store, None, "rater-1", True)
    raters.set_excluded(store, None, "rater-1", False)
    assert rate(store, other, chance) == []
    raters.set_excluded(store, None, "rater-1", True)
    assert len(rate(store, other, chance)) == 4

    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)
    raters.set_excluded(store, None, "rater-1", False)
    raters.set_excluded(store, None, "rater-2", True)
    late = [
        (rater.included_after_unblinding, rater.excluded_after_unblinding)
        for rater in load_records(store.home).raters
    ]
    assert late == [(True, False), (False, True)]


def test_closing_stops_rating_and_unblinding_is_final(store, chance):
    [token] = make_study(store, raters=1)
    entry = entry_for(next_pair(store, token, chance)["pair"], chance)
    with pytest.raises(InputError, match="Close it first"):
        lifecycle.unblind(store, None)
    lifecycle.set_closed(store, None, True)
    with pytest.raises(InputError, match="has closed"):
        rater_actions.submit(store, token, entry)
    lifecycle.set_closed(store, None, False)
    rater_actions.submit(store, token, entry)
    assert "zephyrine" not in str(seen_by_admin(store, overview))
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)
    with pytest.raises(InputError, match="cannot reopen"):
        lifecycle.set_closed(store, None, False)
    log = [event["action"] for event in seen_by_admin(store, overview)["log"]]
    assert log == ["Created", "Closed", "Reopened", "Closed", "Unblinded"]


def test_each_rater_meets_the_items_in_an_order_of_their_own(store, chance):
    tokens = make_study(store, limit=12, raters=2, kind="preference")
    one, other = ([pair["prompt"] for pair, _ in rate(store, token, chance)] for token in tokens)
    assert one != other and sorted(one) == sorted(other)
