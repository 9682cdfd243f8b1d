"""The server orders a rater's changes by version, and says what it did with each."""

import pytest
from studying import entry_for, make_study, next_pair, rate, rows_of

from graftlab import InputError
from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.storage.schema import Assignment, Rating
from graftlab.annotation.study.loading import load_records
from graftlab.engine.canvas.items import Item

ITEMS = [Item(key, f"Why {key}?", "{4}<literal>So.</literal>{4}") for key in "abc"]
STYLED = [Item("poem", "A poem?", "{4}<style>serene</style>{4}")]


def versioned(pair, chance, **changes):
    return entry_for(pair, chance, **{"version": pair["version"]} | changes)


def everything(store):
    return [row.model_dump() for table in (Assignment, Rating) for row in rows_of(store, table)]


@pytest.mark.parametrize("earlier", ["save_draft", "submit", "skip"])
@pytest.mark.parametrize("later", ["save_draft", "submit", "skip"])
def test_a_change_that_builds_on_an_old_version_stores_nothing(store, chance, earlier, later):
    [token] = make_study(store, items=ITEMS, raters=1)
    pair = next_pair(store, token, chance)["pair"]
    newer, stale = versioned(pair, chance), versioned(pair, chance, seconds=999.0)
    assert getattr(rater_actions, earlier)(store, token, newer)["version"] == 1
    before = everything(store)
    reply = getattr(rater_actions, later)(store, token, stale)
    assert (reply["outcome"], reply["pair"]["entry"]["scores"]) == ("stale", newer.scores)
    assert everything(store) == before


@pytest.mark.parametrize(("action", "outcome"), [("submit", "saved"), ("skip", "skipped")])
def test_a_repeat_gets_the_same_receipt(store, chance, action, outcome):
    [token] = make_study(store, items=ITEMS, raters=1)
    entry = versioned(next_pair(store, token, chance)["pair"], chance)
    first, again = (getattr(rater_actions, action)(store, token, entry) for _ in range(2))
    assert first == again and first["outcome"] == outcome
    assert len(rows_of(store, Rating)) == 1


def test_a_second_lock_is_confirmed_only_if_it_is_the_same(store, chance):
    [token] = make_study(store, items=STYLED, raters=1)
    pair = rater_actions.current(store, token, begin=True)["pair"]
    one, other = versioned(pair, chance), versioned(pair, chance)
    replies = [rater_actions.lock_conflict(store, token, entry) for entry in (one, one, other)]
    assert [reply["outcome"] for reply in replies] == ["locked", "locked", "stale"]
    assert replies[2]["pair"]["conflict"] == one.conflict


def test_a_caller_with_no_version_cannot_overwrite_a_later_edit(store, chance):
    [token] = make_study(store, items=ITEMS, raters=1)
    [(pair, first)] = rate(store, token, chance, most=1)
    edit = entry_for(rater_actions.revisit(store, token, pair["key"])["pair"], chance)
    rater_actions.submit(store, token, edit)
    with pytest.raises(InputError, match="another device"):
        rater_actions.submit(store, token, first)
    assert (
        rater_actions.revisit(store, token, pair["key"])["pair"]["saved"]["scores"] == edit.scores
    )


def test_an_edit_is_discarded_only_as_it_was_last_seen(store, chance):
    [token] = make_study(store, items=ITEMS, raters=1)
    [(pair, saved)] = rate(store, token, chance, most=1)
    seen = versioned(rater_actions.revisit(store, token, pair["key"])["pair"], chance)
    version = rater_actions.save_draft(store, token, seen)["version"]
    assert rater_actions.history(store, token)["rated"][0]["unsaved"]
    assert rater_actions.discard(store, token, seen)["outcome"] == "stale"
    latest = versioned(pair, chance, version=version)
    assert rater_actions.discard(store, token, latest)["outcome"] == "discarded"
    shown = rater_actions.revisit(store, token, pair["key"])["pair"]
    assert shown["entry"]["scores"] == saved.scores


def test_an_undone_skip_counts_towards_the_share_and_no_more_is_asked(store, chance):
    [token] = make_study(store, items=ITEMS, raters=1)
    set_crowd(store, None, completion_code="C0DE", pairs_per_rater=1)
    entry = versioned(next_pair(store, token, chance)["pair"], chance)
    rater_actions.skip(store, token, entry)
    [skipped] = rater_actions.history(store, token)["skipped"]
    pair = rater_actions.revisit(store, token, skipped["key"])["pair"]
    assert (pair["state"], pair["entry"]["scores"]) == ("skipped", entry.scores)
    assert rater_actions.submit(store, token, versioned(pair, chance))["code"] == "C0DE"
    assert len(load_records(store.home).ratings) == 1
    assert [row.state for row in rows_of(store, Assignment)] == ["rated", "lapsed"]
