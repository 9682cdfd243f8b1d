"""Study records for testing statistics: written out by the test, or drawn at random."""

import random
from dataclasses import replace
from itertools import combinations

from graftlab.annotation.records import (
    OutputRecord,
    PairRecord,
    RaterRecord,
    RatingRecord,
    StudyRecords,
)
from graftlab.annotation.rubric import paper_rubric

SYSTEMS = ("vanilla", "graft")
LEVELS = ("L1-embed", "L1-include", "L2", "L3")


def criteria(level):
    return paper_rubric().sheet(level).criteria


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


def planted_study(qualities, items, design="all-pairs", *, rubric=None, drawn=None, seed=0, **more):
    """Three raters see each output's quality, which is its system's plus luck, through noise.

    `qualities` gives each system's, in standard deviations of that luck. An item of the sampled
    design has `drawn` pairs.
    """
    generator, rubric, systems = random.Random(seed), rubric or paper_rubric(), list(qualities)
    matchups = {
        "single": [(n, n) for n in range(len(systems))],
        "baseline": [(0, n) for n in range(1, len(systems))],
    }.get(design, list(combinations(range(len(systems)), 2)))
    raters, ratings = [rater(n, **more) for n in (1, 2, 3)], []

    def score(criterion, seen):
        share = min(1, max(0, 0.6 + 0.12 * seen + generator.gauss(0, 0.05)))
        return criterion.least + round(share * (criterion.points - criterion.least))

    for item in range(items):
        level = ("L1-embed", "L2", "L3")[item % 3]
        sheet, luck = rubric.sheet(level), [generator.gauss(q, 1) for q in qualities.values()]
        outputs = [OutputRecord(item * len(systems) + n, s, 50) for n, s in enumerate(systems)]
        for one, other in generator.sample(matchups, drawn) if drawn else matchups:
            both = outputs[one], outputs[other]
            of_pair = PairRecord(len(ratings), f"item-{item}", level, None, *both, rubric=rubric)
            for by in raters:
                seen = [generator.gauss(luck[n], 1) for n in dict.fromkeys((one, other))]
                scores = [tuple(score(c, side) for c in sheet.criteria) or None for side in seen]
                choice = None if one == other else "first" if seen[0] > seen[1] else "second"
                ratings.append(
                    RatingRecord(
                        *(of_pair, by, choice and generator.random() < 0.5, choice, *scores),
                        conflict=tuple(part.points // 2 for part in sheet.conflict) or None,
                        answers=tuple({q.key: int(x < 0) for q in sheet.questions} for x in seen),
                        aspects={aspect.key: choice for aspect in sheet.aspects if choice},
                    )
                )
    return replace(study(ratings, systems), design=design, rubric=rubric, pairs_per_item=drawn)
