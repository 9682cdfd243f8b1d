import pytest
from simulated_records import pair, rater, rating

from graftlab.annotation.votes import preferences, vote


@pytest.mark.parametrize(
    ("choice", "lead", "expected"),
    [
        ("first", -4, "first"),
        ("first", -5, None),
        ("second", 5, None),
        ("second", -20, "second"),
        ("tie", 20, "tie"),
        ("both_bad", 20, "both_bad"),
        (None, 4, "tie"),
        (None, 5, "first"),
        (None, -5, "second"),
    ],
)
def test_a_choice_stands_unless_the_totals_oppose_it_by_the_margin(choice, lead, expected):
    assert vote(rating(pair(0), rater(1), choice, (20 + lead, 0, 0, 0), (20, 0, 0, 0))) == expected


@pytest.mark.parametrize(("conflict", "expected"), [(0, None), (60, "first")])
def test_the_margin_applies_to_adjusted_totals(conflict, expected):
    scores = (0, 10, 0, 0), (0, 16, 0, 0)
    assert vote(rating(pair(0, "L2"), rater(1), "first", *scores, conflict=conflict)) == expected


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        (["first"], "first"),
        (["second", "second", "first"], "second"),
        (["first", "tie"], "no_majority"),
        (["first", "tie", "tie"], "tie"),
        (["both_bad", "both_bad", "first"], "both_bad"),
    ],
)
def test_a_preference_needs_more_than_half_of_the_raters(choices, expected):
    ratings = [rating(pair(0), rater(n), choice) for n, choice in enumerate(choices)]
    assert preferences(ratings) == {0: expected}


def test_dropped_votes_flags_and_identical_outputs_give_no_preference():
    ratings = [
        rating(pair(0), rater(1), "first"),
        rating(pair(0), rater(2), "first", (0, 0, 0, 0), (9, 0, 0, 0)),
        rating(pair(1), rater(1), "first"),
        rating(pair(1), rater(2), "first", flagged=True),
        rating(pair(2, identical=True), rater(1), "first"),
    ]
    assert preferences(ratings) == {0: "no_majority", 1: "flagged", 2: "identical"}
