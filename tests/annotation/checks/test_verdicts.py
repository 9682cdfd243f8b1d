import pytest
from checking import CHECKS, answer

from graftlab.annotation.checks.prose import find_phrase
from graftlab.annotation.checks.text_checks import text_checks
from graftlab.annotation.checks.verdicts import Verdict, included_spans, verdicts
from graftlab.engine.canvas.styles_and_moves import MOVES


def recognise(task, passage):
    return CHECKS.recogniser(task).name(passage)


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("Cold, water! And cold water.", "cold water", ["Cold, water", "cold water"]),
        ("A scold waters.", "cold water", []),
        ("Große 🐝 STRASSE, the sun’s", "the sun's", ["the sun’s"]),
        ("Die Große Straße.", "strasse", ["Straße"]),
        ("我爱蜜蜂的舞", "蜜蜂", ["蜜蜂"]),
        ("So :-) it is", ":-)", [":-)"]),
    ],
)
def test_a_phrase_is_found_at_its_place(text, phrase, found):
    assert [text[start:stop] for start, stop in find_phrase(text, phrase)] == found


def test_only_phrases_after_the_anchor_count_and_are_highlighted():
    checked = answer("Use wax and honey.", "<include>wax | honey</include>", " Add Honey.")
    assert verdicts(*checked, None) == [Verdict(False, missing=["wax"])]
    assert included_spans(*checked) == [[], [], [(5, 10)]]
    assert text_checks(*checked)["phrases"] == 0


def test_an_echo_of_the_anchor_is_not_highlighted():
    checked = answer("So.", "<include>wax</include>", " include: wax")
    assert verdicts(*checked, None) == [Verdict(False, missing=["wax"])]
    assert included_spans(*checked) == [[], [], []]


def test_a_move_s_verdict_is_the_one_that_reports_count():
    found = []
    for move in MOVES:
        checked = answer("So.", f"<discourse>{move}</discourse>", " Suppose that it rained daily.")
        [verdict] = verdicts(*checked, recognise)
        assert verdict.followed == CHECKS("Why?", *checked)["move"]
        assert verdict.followed == (verdict.read_as == move)
        found.append(verdict.followed)
    assert sum(found) == 1


def test_free_text_and_a_missing_recogniser_give_no_verdict():
    assert verdicts(*answer("a", "<style>as a pirate</style>", "b"), recognise) == [Verdict(None)]
    assert verdicts(*answer("a", "<style>serene</style>", "b"), None) == [Verdict(None)]
