"""A study's ratings as sets of scores to measure agreement on. None tells a result by system."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean, median, multimode
from typing import get_args

import numpy as np

from graftlab.annotation.agreement import WINNER, Agreement, Scores, measure, numbered
from graftlab.annotation.alpha import Metric
from graftlab.annotation.panels import PEOPLE, counted, judge_panels, people_panels
from graftlab.annotation.records import Choice, RatingRecord, StudyRecords
from graftlab.annotation.rubric import dimension_scores
from graftlab.annotation.votes import scored_sides, verdict
from graftlab.engine.canvas import Level

CONFLICT = "ConflictScore"


def study_agreement(records: StudyRecords, metric: Metric = "interval") -> list[Agreement]:
    """Among the people, among the judges, then the people against each judge.

    `metric` is for scores. The winner is always nominal.
    """

    def sets(panel: str, ratings: list[RatingRecord]) -> Iterator[Scores]:
        for scores in _score_sets(ratings, records.systems, metric):
            yield replace(scores, panel=panel)

    people = people_panels(records)
    panels = people | {"judges": counted(records, "judge")}
    rows = [measure(scores) for name in panels for scores in sets(name, panels[name])]
    for judge, judged in judge_panels(records).items() if PEOPLE in people else ():
        for scores in sets(f"{PEOPLE} against {judge}", people[PEOPLE] + judged):
            if judged[0].rater.label in scores.rater_names:
                rows.append(measure(_against(scores, judged[0].rater.label)))
    return rows


def _score_sets(
    ratings: list[RatingRecord], systems: Sequence[str], metric: Metric
) -> Iterator[Scores]:
    scored, by_systems = defaultdict(list), defaultdict(list)
    for rating in ratings:
        by_systems[rating.pair.first.system, rating.pair.second.system].append(rating)
        if scored_sides(rating):
            scored[rating.pair.level].append(rating)
    for level in get_args(Level):
        if scored[level]:
            yield from _level_sets(scored[level], level, metric)
    # Never pooled: which system tends to win would pass for agreement.
    for both in combinations(systems, 2):
        if compared := by_systems[both]:
            choices = [get_args(Choice).index(verdict(rating)) for rating in compared]
            pairs = [rating.pair.id for rating in compared]
            winner = _scores(compared, pairs, choices, None, WINNER, "nominal")
            yield replace(winner, systems=both)


def _level_sets(ratings: list[RatingRecord], level: Level, metric: Metric) -> Iterator[Scores]:
    twice = [rating for rating in ratings for _ in range(2)]
    outputs = [output.id for r in ratings for output in (r.pair.first, r.pair.second)]
    table = np.array([side for rating in ratings for side in scored_sides(rating)])
    totals = _scores(twice, outputs, table.sum(axis=1), level, "total", metric)
    for dimension, values in dimension_scores(level, list(table.T)).items():
        yield replace(totals, dimension=dimension, values=np.asarray(values))
    yield totals
    if level == "L2":
        items = [rating.pair.item for rating in ratings]
        conflicts = [sum(rating.conflict or ()) for rating in ratings]
        yield _scores(ratings, items, conflicts, level, CONFLICT, metric)


def _scores(
    ratings: list[RatingRecord],
    units: Sequence[int | str],
    values: Sequence[int],
    level: Level | None,
    dimension: str,
    metric: Metric,
) -> Scores:
    groups, items = numbered([rating.pair.item for rating in ratings])
    raters, names = numbered([rating.rater.label for rating in ratings])
    return Scores(
        level=level,
        dimension=dimension,
        metric=metric,
        items=len(items),
        units=numbered(units)[0],
        groups=groups,
        raters=raters,
        rater_names=names,
        values=np.array(values),
    )


def _against(scores: Scores, judge: str) -> Scores:
    """Two raters: the judge, and the people's consensus on each unit that the judge rated."""
    by_judge = scores.raters == scores.rater_names.index(judge)
    given = defaultdict(list)
    for unit, value in zip(scores.units[~by_judge], scores.values[~by_judge].tolist(), strict=True):
        given[unit].append(value)
    consensus = {unit: _consensus(values, scores.metric) for unit, values in given.items()}
    shared = [i for i in np.flatnonzero(by_judge) if consensus.get(scores.units[i]) is not None]
    units, groups = scores.units[shared], scores.groups[shared]
    return replace(
        scores,
        items=len(np.unique(groups)),
        units=np.tile(units, 2),
        groups=np.tile(groups, 2),
        raters=np.repeat([0, 1], len(shared)),
        rater_names=[judge, PEOPLE],
        values=np.array([*scores.values[shared], *(consensus[unit] for unit in units)]),
    )


def _consensus(values: list[float], metric: Metric) -> float | None:
    if metric == "nominal":
        leaders = multimode(values)
        return leaders[0] if len(leaders) == 1 else None
    return median(values) if metric == "ordinal" else fmean(values)
