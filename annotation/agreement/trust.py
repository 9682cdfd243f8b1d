"""How far a judge can stand in for a person.

The judge is set against one person at a time. Against the mean of several it would look better
than people do against each other, only because a mean is less noisy.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..bootstrap import Statistic, mean_interval, ratio_values
from .alpha import pairable, weighted_alpha, why_undefined
from .figures import Figure, Scores, Trust
from .uncertainty import MIN_TELLING, coefficient_interval, telling_groups


def trust(scores: Scores, judge: str) -> Trust:
    """`scores` hold the people's and the judge's. Only things that both rated count."""
    by_judge = scores.raters == scores.rater_names.index(judge)
    judged = np.full(scores.units.max() + 1, -1)
    judged[scores.units[by_judge]] = np.flatnonzero(by_judge)
    # Two indices into the scores: each of a person's, and the judge's for the same thing.
    theirs = np.flatnonzero(~by_judge & (judged[scores.units] >= 0))
    its = judged[scores.units[theirs]]
    if not len(theirs):
        return Trust()
    couples = np.tile(np.arange(len(theirs)), 2)
    figures = Trust(
        items=len(np.unique(scores.groups[theirs])),
        alpha=_alpha(scores, np.concatenate([its, theirs]), couples, scores.units[theirs]),
        people_alpha=_alpha(scores, theirs, scores.units[theirs], scores.units[theirs]),
    )
    if scores.metric == "nominal":
        return figures
    by_unit = defaultdict(list)
    for index in theirs:
        by_unit[scores.units[index]].append(index)
    both_ways = [two for indices in by_unit.values() for two in permutations(indices, 2)]
    one, another = np.array(both_ways, dtype=np.intp).reshape(-1, 2).T
    return replace(
        figures,
        rank_correlation=_spearman(scores, its, theirs),
        people_rank_correlation=_spearman(scores, one, another),
        bias=_bias(scores, its, theirs),
    )


def _alpha(scores: Scores, chosen: np.ndarray, units: np.ndarray, things: np.ndarray) -> Figure:
    keep, units = pairable(units)
    values = scores.values[chosen][keep].astype(float)
    if why_undefined(units, values) or len(np.unique(things)) < 2:
        return Figure()
    group_of_unit = np.empty(units.max() + 1, dtype=np.intp)
    group_of_unit[units] = _groups(scores, chosen[keep])
    statistic = weighted_alpha(units, values, scores.metric, group_of_unit)
    return _figure(statistic, group_of_unit, telling_groups(group_of_unit[units], values))


def _spearman(scores: Scores, one: np.ndarray, other: np.ndarray) -> Figure:
    if len(np.unique(scores.units[one])) < 2:
        return Figure()
    groups = _groups(scores, one)
    sides = [np.unique(scores.values[side], return_inverse=True)[1] for side in (one, other)]

    def correlation(group_weights: np.ndarray) -> np.ndarray:
        weights = group_weights.take(groups, axis=1)
        ours, theirs = (_midranks(codes, weights) for codes in sides)
        both, *squares = (
            np.einsum("rs,rs,rs->r", weights, a, b)
            for a, b in ((ours, theirs), (ours, ours), (theirs, theirs))
        )
        with np.errstate(invalid="ignore"):
            return both / np.sqrt(squares[0] * squares[1])

    return _figure(correlation, groups, min(telling_groups(groups, codes) for codes in sides))


def _midranks(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each score's rank under each row of weights, less the mean rank."""
    totals = np.array([np.bincount(codes, row) for row in weights])
    return (totals.cumsum(axis=1) - totals / 2 - totals.sum(axis=1, keepdims=True) / 2)[:, codes]


def _bias(scores: Scores, its: np.ndarray, theirs: np.ndarray) -> Figure:
    """Each thing weighs the same, however many people rated it."""
    groups, units = _groups(scores, theirs), scores.units[theirs]
    shares = 1 / np.bincount(units)[units]
    gaps = np.bincount(groups, shares * (scores.values[its] - scores.values[theirs]))
    sizes = np.bincount(groups, shares)
    bounds = mean_interval([ratio_values(gaps, sizes)]) if len(gaps) >= MIN_TELLING else ()
    return Figure(float(gaps.sum() / sizes.sum()), *bounds)


def _groups(scores: Scores, chosen: np.ndarray) -> np.ndarray:
    return np.unique(scores.groups[chosen], return_inverse=True)[1]


def _figure(statistic: Statistic, groups: np.ndarray, telling: int) -> Figure:
    count = int(groups.max()) + 1
    value = float(statistic(np.ones((1, count)))[0])
    if not np.isfinite(value):
        return Figure()
    return Figure(value, *coefficient_interval(statistic, count, telling, len(groups)))
