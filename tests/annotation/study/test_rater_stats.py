from simulated_records import SYSTEMS, pair, rater, rating, study

from graftlab.annotation.study.rater_stats import disputed_items, rater_stats


def scored(number, by, choice, total, **fields):
    return rating(pair(number), by, choice, (total, 0, 0, 0), (total, 0, 0, 0), **fields)


RECORDS = study(
    [
        scored(0, rater(1), "first", 10, seconds=30),
        scored(0, rater(2), "first", 20),
        scored(0, rater(3), "second", 30),
        scored(0, rater(4, excluded=True), "second", 40),
        scored(1, rater(1), "first", 25, seconds=50, first_on_left=False),
        scored(1, rater(2), "first", 20, flagged=True),
        scored(2, rater(1), "tie", 5, seconds=900),
        scored(2, rater(2), "tie", 5),
        scored(3, rater(5), "tie", 5),
    ]
)


def test_each_rater_is_compared_with_the_other_people_who_count():
    first, _, _, excluded, alone = rater_stats(RECORDS)
    assert (first.ratings, first.median_seconds, first.left_share) == (3, 50, 0.5)
    assert first.choice_agreement == (0.5 + 1 + 1) / 3
    assert (first.score_gap, first.leniency) == (20 / 3, -10 / 3)
    assert (excluded.choice_agreement, excluded.leniency) == (1 / 3, 20)
    assert (alone.choice_agreement, alone.score_gap, alone.left_share) == (None, None, None)


def test_side_bias_needs_enough_choices():
    def biased(count):
        ratings = [rating(pair(n), rater(1), "first") for n in range(count)]
        return rater_stats(study(ratings))[0].side_biased

    assert (biased(3), biased(12)) == (False, True)


def test_disputes_come_most_first_and_name_no_system():
    disputes = disputed_items(RECORDS)
    assert [
        (d.item, round(d.choice_disagreement, 2), d.score_range, d.flags) for d in disputes
    ] == [
        ("item-0", 0.67, 20, 0),
        ("item-1", 0, 5, 1),
    ]
    assert disputed_items(RECORDS, limit=1) == disputes[:1]
    assert not any(system in repr((disputes, rater_stats(RECORDS))) for system in SYSTEMS)
