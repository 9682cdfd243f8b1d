"""Whether two systems differ: a paired test over the items, with Holm's correction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .. import votes
from ..bootstrap import SHARE, Moments, Scale, estimate, p_value, share_moments
from ..records import Design, RatingRecord, StudyRecords
from ..report_data import PairedTest
from ..rubric import Rubric
from .bradley_terry import BradleyTerry
from .item_means import TOTAL, ItemMeans, Measure, over_all_items
from .ranking import WORTH

SIGNIFICANCE = 0.05
VOTES = Measure("votes", "votes")
RANKING = Measure("ranking", "ranking")


@dataclass(frozen=True)
class Contrast:
    """The first system against the second. They are level where the sample's mean is `even`."""

    first: str
    second: str
    measure: Measure
    sample: Moments
    scale: Scale
    even: float = 0.0


def tested_measures(rubric: Rubric, design: Design) -> list[Measure]:
    """Dimensions and questions are tested only where they mean the same for every item."""
    measures = [TOTAL] * bool(rubric.keys("criteria"))
    if not rubric.by_level:
        sheet = rubric.sheet(None)
        parts = sheet.dimensions if len(sheet.dimensions) > 1 else ()
        measures += [Measure("dimension", key) for key in parts]
        measures += [Measure("question", question.key) for question in sheet.questions]
    if design == "single":
        return measures
    # In a sampled design two systems seldom meet, but all their other votes bear on them.
    choice = RANKING if design == "sampled" else VOTES
    return [choice, *measures, *(Measure("aspect", key) for key in rubric.keys("aspects"))]


def contrasts(
    records: StudyRecords,
    ratings: Sequence[RatingRecord],
    means: ItemMeans,
    model: BradleyTerry | None,
) -> Iterator[Contrast]:
    measures = tested_measures(records.rubric, records.design)
    if means.overall != TOTAL:
        measures.append(means.overall)
    wins = defaultdict(list)
    for rating in votes.compared(ratings):
        pair, aspects = rating.pair, rating.aspects.items()
        choices = [(VOTES, votes.vote(rating)), *((Measure("aspect", k), c) for k, c in aspects)]
        for measure, choice in choices:
            if choice:
                wins[pair.first.system, pair.second.system, measure].append(
                    (pair.item, WORTH[choice])
                )
    ranked = [records.systems[place] for place in model.ranked] if model else []
    for both in combinations(records.systems, 2):
        leads = means.lead(*both)
        for measure in measures:
            if measure == RANKING and model and set(both) <= set(ranked):
                lead = model.lead(*map(ranked.index, both))
                yield Contrast(*both, measure, lead, SHARE.of_differences())
            elif won := wins.get((*both, measure)):
                yield Contrast(*both, measure, share_moments(won), SHARE, even=0.5)
            elif sample := over_all_items(leads, measure):
                yield Contrast(*both, measure, sample, means.scale(measure, paired=True))


def run_tests(family: Sequence[Contrast]) -> list[PairedTest]:
    """One for each contrast, all corrected together. One item allows no test."""
    raw = {
        place: float(p_value(contrast.sample, contrast.scale, contrast.even))
        for place, contrast in enumerate(family)
        if contrast.sample.items > 1
    }
    corrected = dict(zip(raw, holm(list(raw.values())), strict=True))
    tests = []
    for place, contrast in enumerate(family):
        kind, key = contrast.measure
        ahead = contrast.first if contrast.sample.mean > contrast.even else contrast.second
        differs = corrected.get(place, 1) < SIGNIFICANCE
        tests.append(
            PairedTest(
                **estimate([contrast.sample], contrast.scale),
                first=contrast.first,
                second=contrast.second,
                kind=kind,
                measure=key,
                p=raw.get(place),
                p_holm=corrected.get(place),
                differs=differs,
                better=ahead if differs and kind != "question" else None,
            )
        )
    return tests


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values, in the order given."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(1, stepped)[np.argsort(order)].tolist()


def beaten(tests: Sequence[PairedTest]) -> dict[str, set[str]]:
    """Whom each system is shown to beat: in votes or in total, with neither saying otherwise."""
    claims = {
        (test.better, test.second if test.better == test.first else test.first)
        for test in tests
        if test.better and test.decides
    }
    found = defaultdict(set)
    for winner, loser in claims:
        if (loser, winner) not in claims:
            found[winner].add(loser)
    return found
