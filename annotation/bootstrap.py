"""95% intervals: the bootstrap of whole groups, and intervals and tests for means of items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import hypot
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

RESAMPLES = 1000
MANY_ITEMS = 100  # from here on, a sample is trusted to show its own spread
_BATCH_WEIGHTS = 1_000_000
_Z = NormalDist().inv_cdf(0.975)

# Weights (resamples, groups), each the number of times that a group was drawn, to estimates
# (resamples,) or (resamples, figures). An undefined estimate is NaN.
Statistic = Callable[[np.ndarray], np.ndarray]
Bounds = tuple[float, float] | tuple[None, None]


@dataclass(frozen=True)
class Scale:
    """An item's possible values. `surprise` is how far from the mean an unseen item may lie."""

    lowest: float
    highest: float
    surprise: float

    def of_differences(self) -> "Scale":
        return Scale(self.lowest - self.highest, self.highest - self.lowest, self.surprise)


SHARE = Scale(0, 1, surprise=2)  # from one end to the other, in a difference too


class Moments(NamedTuple):
    """What an interval needs of a sample. `slope` is its third moment over its second."""

    items: int
    mean: Any
    variance: Any
    slope: Any

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        mean = float(values.mean())
        deviations = values - mean
        if not (squares := float(deviations @ deviations)):
            return cls(len(values), mean, 0.0, 0.0)
        slope = float(deviations**2 @ deviations) / squares
        return cls(len(values), mean, squares / (len(values) - 1), slope)


def resample(statistic: Statistic, groups: int, seed: int = 0, width: int = 0) -> np.ndarray:
    """The statistic on each resample. The seed is fixed, so a figure never changes by itself.

    `width` bounds the memory of a statistic that spreads each resample over more than its groups.
    """
    generator = np.random.default_rng(seed)
    batch = max(1, _BATCH_WEIGHTS // max(groups, width))
    estimates = []
    for start in range(0, RESAMPLES, batch):
        draws = generator.integers(groups, size=(min(batch, RESAMPLES - start), groups))
        weights = np.array([np.bincount(row, minlength=groups) for row in draws], dtype=float)
        estimates.append(statistic(weights))
    # Every resample of a single group is that group, which says nothing of the spread.
    return np.concatenate(estimates) * (1 if groups > 1 else np.nan)


def leave_one_out(statistic: Statistic, groups: int, width: int = 0) -> np.ndarray:
    """The statistic without each group in turn. `width` is that of `resample`."""
    weights, batch = 1 - np.eye(groups), max(1, _BATCH_WEIGHTS // max(groups, width))
    return np.concatenate([statistic(weights[n : n + batch]) for n in range(0, groups, batch)])


def interval(estimates: np.ndarray, groups: int) -> Bounds:
    """A 95% interval from the resamples of `groups` groups, unless most are undefined.

    Plain percentiles run narrow on small samples, so these are moved outward to where Student's
    t would put them: the expanded percentile interval.
    """
    defined = estimates[np.isfinite(estimates)]
    if groups < 2 or len(defined) * 2 < len(estimates):
        return None, None
    tail = NormalDist().cdf(-_students_t(groups) * (groups / (groups - 1)) ** 0.5)
    low, high = np.quantile(defined, [tail, 1 - tail])
    return float(low), float(high)


def wilson(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` independent trials."""
    pull = _Z**2 / count
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return min(max(0.0, low), share), max(min(1.0, high), share)


def mean_interval(strata: Sequence[np.ndarray], scale: Scale | None = None) -> Bounds:
    """For the mean of the strata's means. Each stratum has a value for each of its items."""
    return moments_interval([Moments.of(values) for values in strata], scale)


def moments_interval(strata: Sequence[Moments], scale: Scale | None = None) -> Bounds:
    """A stratum of one item gives none. Nor do equal values whose scale is not known."""
    if min(stratum.items for stratum in strata) < 2:
        return None, None
    means = [stratum.mean for stratum in strata]
    below, above = (hypot(*side) for side in zip(*map(students_reach, strata), strict=True))
    varies = below + above > 1e-9 * max(map(abs, means))
    if scale and (sum(stratum.items for stratum in strata) < MANY_ITEMS or not varies):
        for stratum in strata:
            unseen = unseen_share(stratum.items)
            below = max(below, unseen * min(scale.surprise, stratum.mean - scale.lowest))
            above = max(above, unseen * min(scale.surprise, scale.highest - stratum.mean))
    elif not varies:
        return None, None
    low, high = (float(sum(means) + reach) / len(strata) for reach in (-below, above))
    return (max(low, scale.lowest), min(high, scale.highest)) if scale else (low, high)


def students_reach(sample: Moments) -> tuple[float, float]:
    """How far Student's interval reaches below and above the mean, stretched toward a long tail.

    A sample that drew too little of its tail has too small a variance too. So the variance is
    taken at the bound, as in Wilson's interval, and the third moment gives its slope.
    """
    pull = _students_t(sample.items) ** 2 / sample.items
    shifts = (pull * max(0.0, side * sample.slope) / 2 for side in (-1, 1))
    below, above = (shift + (shift**2 + pull * sample.variance) ** 0.5 for shift in shifts)
    return below, above


def p_value(sample: Moments, scale: Scale, null: float = 0.0) -> np.ndarray:
    """Two-sided, that the mean is `null`. It is below 0.05 just where the interval excludes that.

    The moments may be arrays, with an entry for each of many samples of two items or more.
    """
    from scipy.special import stdtr

    gap, above = np.abs(sample.mean - null), sample.mean > null
    variance = sample.variance + np.maximum(0, sample.slope * (null - sample.mean))
    t = gap * np.sqrt(sample.items / np.maximum(variance, 1e-300))
    room = np.where(above, sample.mean - scale.lowest, scale.highest - sample.mean)
    # The share of unseen items that would close the gap, and the chance of missing them all.
    closing = np.minimum(1, gap / np.clip(room, 1e-300, scale.surprise))
    doubted = (sample.items < MANY_ITEMS) | (sample.variance < 1e-18)
    tail = np.maximum(stdtr(sample.items - 1, -t), doubted * (1 - closing) ** sample.items)
    return np.minimum(1, 2 * tail)


def unseen_share(items: int) -> float:
    """How common a kind of item may be though the sample has none (Clopper and Pearson)."""
    return 1 - 0.025 ** (1 / items)


def ratio_values(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A value for each item, whose mean is sum(sums) / sum(sizes) and varies as that does."""
    ratio = sums.sum() / sizes.sum()
    return ratio + (sums - ratio * sizes) / sizes.mean()


def share_moments(wins: Sequence[tuple[str, float]]) -> Moments:
    """Of the mean of (item, win) observations, in which an item counts once."""
    names, values = zip(*wins, strict=True)
    items = np.unique(names, return_inverse=True)[1]
    won, played = np.bincount(items, values), np.bincount(items)
    return Moments.of(ratio_values(won, played))._replace(mean=float(won.sum() / played.sum()))


def estimate(strata: Sequence[Moments], scale: Scale | None) -> dict[str, Any]:
    """The fields of a `report_data.Estimate`."""
    low, high = moments_interval(strata, scale)
    value = sum(stratum.mean for stratum in strata) / len(strata)
    return {"value": value, "low": low, "high": high, "items": sum(s.items for s in strata)}


def share_of(wins: Sequence[tuple[str, float]]) -> dict[str, Any]:
    """The mean of (item, win) observations, with an interval over their items."""
    return estimate([share_moments(wins)], SHARE)


@cache
def _students_t(count: int) -> float:
    from scipy.special import stdtrit  # scipy.stats is far slower to import

    return float(stdtrit(count - 1, 0.975))
