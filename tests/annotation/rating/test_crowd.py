"""Participant ids, consent, shares, completion codes, pseudonyms and erasure."""

from datetime import timedelta

import pytest
from sqlalchemy import update
from studying import entry_for, exercises, make_study, next_pair, rate, rows_of

from graftlab import InputError
from graftlab.annotation.agreement.agreement_tables import render_agreement
from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.annotation.copies.backups import back_up
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.rating.crowd import roster, set_crowd
from graftlab.annotation.rating.joining import join
from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.reporting.report_tables import render_report
from graftlab.annotation.storage.schema import Rater, Rating, now
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.overview import progress


def open_study(store, **design):
    make_study(store, **design)
    return raters.set_link(store, None, None, active=True)


def seen(store, view):
    with store.read() as session:
        return view(session, lifecycle.find_study(session, None))


def unblind(store):
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)


def test_a_participant_who_comes_back_is_the_same_rater(store, chance):
    link = open_study(store)
    token = join(store, link, participant="5f3aB1")
    rate(store, token, chance, most=2)
    assert join(store, link, participant="5F3AB1") == token
    link = raters.set_link(store, None, None, active=True)
    assert (
        rater_actions.current(store, join(store, link, participant="5f3aB1"))["progress"]["done"]
        == 2
    )
    raters.set_link(store, None, "5f3ab1", active=False)
    with pytest.raises(raters.AccessError):
        join(store, link, participant="5f3aB1")


def test_an_id_never_opens_a_named_rater_s_work(store, chance):
    link = open_study(store)
    [ann] = raters.invite(store, None, ["Ann"]).values()
    rate(store, ann, chance, most=1)
    for id_ in ("Ann", "rater-1"):
        assert rater_actions.history(store, join(store, link, participant=id_)) == {"rated": []}
    assert rater_actions.current(store, join(store, link, "rater-1"))["rater"] == "rater-1 (2)"
    with pytest.raises(InputError, match="is rater-1 and rater-2"):
        raters.erase(store, None, "ann")


@pytest.mark.parametrize("id_", ["", "{{%PROLIFIC_PID%}}", "${workerId}", "=1+1", "x" * 81, "a\n"])
def test_a_placeholder_is_no_participant(store, id_):
    with pytest.raises(InputError, match="no valid participant id"):
        join(store, "any", participant=id_)


def test_nothing_is_stored_or_shown_before_consent(store):
    link = open_study(store)
    set_crowd(store, None, consent="A first draft.")
    set_crowd(store, None, consent="We keep your ratings.\r\n")
    assert join(store, link, participant="p1") is join(store, link, "Ann") is None
    assert rows_of(store, Rater) == []
    [invited] = raters.invite(store, None, unnamed=1).values()
    work = rater_actions.current(store, link)["work"]
    asked = {"stage": "consent", "consent": "We keep your ratings.", "work": work}
    assert rater_actions.current(store, invited, begin=True) == asked
    assert rater_actions.current(store, invited, consent=True)["stage"] == "instructions"
    token = join(store, link, participant="p1", consent=True)
    assert join(store, link, participant="p1") == token
    assert all(row["consented_at"] for row in seen(store, roster))
    with pytest.raises(InputError, match="have agreed"):
        set_crowd(store, None, consent="Something else.")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_consent_text_keeps_its_lines_with_any_line_end(store, end):
    open_study(store)
    assert set_crowd(store, None, consent=f"One.{end}Two.{end}").consent == "One.\nTwo."


def test_the_code_comes_after_the_share_which_holds_every_check(store, tmp_path, chance):
    link = open_study(store, limit=40, checks=exercises(tmp_path / "checks", 2))
    with pytest.raises(InputError, match="3 to"):
        set_crowd(store, None, pairs_per_rater=2)
    set_crowd(store, None, completion_code="C0DE", pairs_per_rater=6)
    assert seen(store, progress).raters_needed == 40 * 3 // 4
    for number in range(4):
        token = join(store, link, participant=f"p{number}")
        rater_actions.skip(store, token, entry_for(next_pair(store, token, chance)["pair"], chance))
        rate(store, token, chance, most=5)
        page = next_pair(store, token, chance)
        assert page["progress"] == {"done": 5, "most": 6}
        assert "C0DE" not in str(page)
        assert len(rate(store, token, chance)) == 1
        assert rater_actions.current(store, token)["code"] == "C0DE"
    assert {(row["pairs"], row["checks_seen"]) for row in seen(store, roster)} == {(6, 2)}


def test_closing_gives_the_code_to_those_who_worked(store, chance):
    link = open_study(store)
    set_crowd(store, None, completion_code="C0DE")
    rate(store, join(store, link, participant="worked"), chance, most=1)
    join(store, link, participant="idle")
    lifecycle.set_closed(store, None, True)
    pages = (
        rater_actions.current(store, join(store, link, participant=p)) for p in ("worked", "idle")
    )
    assert [page["code"] for page in pages] == ["C0DE", None]
    with pytest.raises(InputError, match="closed"):
        join(store, link, participant="late")


def test_no_export_or_report_says_who_a_rater_is(store, tmp_path, chance):
    link = open_study(store, limit=3)
    set_crowd(store, None, "Agree?", "SECRET-CODE")
    tokens = [*raters.invite(store, None, ["Invited Person"]).values()]
    tokens += [join(store, link, "Typed Person", consent=True)]
    tokens += [join(store, link, participant="Platform-Person", consent=True)]
    for token in tokens:
        rater_actions.current(store, token, consent=True)
        rate(store, token, chance)
    raters.set_excluded(store, None, "typed person", True)
    raters.set_link(store, None, "Invited Person", active=True)
    unblind(store)
    export_study(store, None, tmp_path / "out", "csv")
    public = "".join(path.read_text() for path in tmp_path.glob("out/**/*.csv"))
    public += render_report(study_report(store.home, None), "json")
    public += render_agreement(study_agreement(load_records(store.home)), "json")
    assert "Excluded rater-2" in public
    assert "Person" not in public
    assert "SECRET-CODE" not in public
    assert [row["participant"] for row in seen(store, roster)] == [None, None, "Platform-Person"]


def test_an_erased_rater_leaves_no_trace_but_a_count(store, tmp_path, chance):
    link = open_study(store, limit=4, raters_per_pair=1)
    gone = join(store, link, participant="forget-this-id")
    rate(store, gone, chance, comment="forget-this-comment")
    assert raters.erase(store, None, "forget-this-id") == "rater-1"
    back_up(store)
    assert not [f for f in store.home.rglob("*.db*") if b"forget-this" in f.read_bytes()]
    with pytest.raises(raters.AccessError):
        rater_actions.current(store, gone)

    assert len(rate(store, join(store, link, "Next"), chance, most=2)) == 2
    assert len(rate(store, join(store, link, "Last"), chance)) == 1
    assert [rater.label for rater in load_records(store.home).raters] == ["rater-2", "rater-3"]
    unblind(store)
    raters.erase(store, None, "Next")
    export_study(store, None, tmp_path / "out", "jsonl")
    import_study(store, tmp_path / "out", "copy")
    assert "erased: 2, of them 1 after" in render_report(
        study_report(store.home, "copy"), "markdown"
    )


def test_a_latecomer_to_a_full_study_gets_no_check_and_no_code(store, tmp_path, chance):
    link = open_study(store, limit=1, raters_per_pair=1, checks=exercises(tmp_path / "checks", 1))
    set_crowd(store, None, completion_code="C0DE")
    assert len(rate(store, join(store, link, participant="first"), chance)) == 2
    page = rater_actions.current(store, join(store, link, participant="late"), begin=True)
    assert (page["stage"], page["code"]) == ("finished", None)


def test_a_latecomer_is_told_before_consent_and_practice(store, tmp_path, chance):
    practice = exercises(tmp_path / "practice", 1)
    link = open_study(store, limit=1, raters_per_pair=1, practice=practice)
    set_crowd(store, None, consent="Agree?", completion_code="C0DE")
    [invited] = raters.invite(store, None, unnamed=1).values()
    first = join(store, link, participant="first", consent=True)
    assert rater_actions.current(store, first)["stage"] == "instructions"
    # The only place is kept for the one who is reading the instructions, but not for ever.
    assert rater_actions.current(store, link)["work"] is None
    assert rater_actions.current(store, invited)["turned_away"]
    with store.write() as session:
        session.execute(update(Rater).values(admitted_at=now() - timedelta(hours=1)))
    assert rater_actions.current(store, invited, consent=True)["stage"] == "instructions"
    assert rater_actions.current(store, first, begin=True)["turned_away"]


def test_one_who_began_gets_the_code_if_the_study_fills_but_not_for_skipping(
    store, tmp_path, chance
):
    link = open_study(store, limit=3, raters_per_pair=1, practice=exercises(tmp_path / "p", 1))
    set_crowd(store, None, completion_code="C0DE")
    slow, skipping, quick = (join(store, link, participant=id_) for id_ in "abc")
    assert next_pair(store, slow, chance)["stage"] == "practice"
    while pair := next_pair(store, skipping, chance).get("pair"):
        rater_actions.skip(store, skipping, entry_for(pair, chance))
    assert len(rate(store, quick, chance)) == 1 + 3
    assert len(rate(store, slow, chance)) == 1
    assert [rater_actions.current(store, who)["code"] for who in (slow, skipping)] == ["C0DE", None]


def test_the_door_goes_by_the_share_and_by_the_study_s_own_pace(store, chance):
    link = open_study(store, limit=12, kind="preference")
    set_crowd(store, None, pairs_per_rater=10)
    rate(store, join(store, link, "Ann"), chance)
    with store.write() as session:
        session.execute(update(Rating).values(seconds=120))
    work = rater_actions.current(store, link)["work"]
    assert (work["most"], work["minutes"]) == (10, 21)
