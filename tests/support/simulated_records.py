"""Study records for testing statistics: written out by the test, or drawn at random."""

import random
from itertools import combinations

from graftlab.annotation.records import (
    OutputRecord,
    PairRecord,
    RaterRecord,
    RatingRecord,
    StudyRecords,
)
from graftlab.annotation.rubric import criteria

SYSTEMS = ("vanilla", "graft")
LEVELS = ("L1-embed", "L1-include", "L2", "L3")


def rater(number, **fields):
    return RaterRecord(number, f"rater-{number}", **fields)


def pair(number, level="L3", *, lengths=(10, 20), systems=SYSTEMS, **fields):
    first, second = (OutputRecord(2 * number + n, systems[n], lengths[n]) for n in (0, 1))
    return PairRecord(number, f"item-{number}", level, None, first, second, **fields)


def spread(level, dimensions):
    """Criterion scores that add up to the given D1 to D4."""
    left = dict(zip(("D1", "D2", "D3", "D4"), dimensions, strict=True))
    scores = []
    for criterion in criteria(level):
        scores.append(min(criterion.points, left[criterion.dimension]))
        left[criterion.dimension] -= scores[-1]
    assert not any(left.values())
    return tuple(scores)


def rating(of_pair, by, choice="tie", first=None, second=None, *, conflict=0, **fields):
    """`first` and `second` are D1 to D4."""
    if first:
        fields["first_scores"] = spread(of_pair.level, first)
        fields["second_scores"] = spread(of_pair.level, second)
        if of_pair.level == "L2":
            third = conflict * 3 // 10
            fields["conflict"] = ((conflict - third) // 2, (conflict - third + 1) // 2, third)
    return RatingRecord(of_pair, by, choice=choice, **{"first_on_left": True, **fields})


def study(ratings, systems=SYSTEMS, *, kind="rubric", unblinded=True):
    raters = tuple(dict.fromkeys(r.rater for r in ratings))
    pairs = tuple(dict.fromkeys(r.pair for r in ratings))
    return StudyRecords("trial", kind, tuple(systems), unblinded, raters, pairs, tuple(ratings))


def random_study(items, systems=SYSTEMS, *, noise=1.0, seed=0):
    """Three raters a pair. With `noise` 1 they ignore the outputs; with 0 they all see the same.

    Even at 1, each pair of systems has its own habitual winner, and each level its own scale.
    """
    generator = random.Random(seed)

    def blend(truth, points):
        return round(points * ((1 - noise) * truth + noise * generator.random()))

    ratings = []
    matches = list(combinations(range(len(systems)), 2))
    for item in range(items):
        level, clash = LEVELS[item % 4], generator.random()
        quality = [generator.random() for _ in systems]
        outputs = [
            OutputRecord(item * len(systems) + n, system, generator.randrange(50, 99))
            for n, system in enumerate(systems)
        ]
        for index, (one, other) in enumerate(matches):
            number = item * len(matches) + index
            of_pair = PairRecord(number, f"item-{item}", level, None, outputs[one], outputs[other])
            for by in range(3 * index + 1, 3 * index + 4):
                scores = [
                    tuple(blend(quality[n], c.points) for c in criteria(level))
                    for n in (one, other)
                ]
                first_wins = quality[one] > quality[other]
                if generator.random() < noise:
                    first_wins = generator.random() < (0.85 if index % 2 else 0.15)
                conflict = tuple(blend(clash, points) for points in (35, 35, 30))
                ratings.append(
                    RatingRecord(
                        of_pair,
                        rater(by),
                        generator.random() < 0.5,
                        "first" if first_wins else "second",
                        *scores,
                        conflict if level == "L2" else None,
                    )
                )
    return study(ratings, systems)
