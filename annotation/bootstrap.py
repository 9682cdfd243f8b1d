"""Percentile bootstrap intervals, from resamples of whole groups, and Wilson's for shares."""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

RESAMPLES = 1000
FEW_GROUPS = 20  # below this, intervals still run somewhat narrow
_BATCH_WEIGHTS = 1_000_000
_Z = NormalDist().inv_cdf(0.975)

# Weights (resamples, groups), each the number of times that a group was drawn, to estimates
# (resamples,) or (resamples, figures). An undefined estimate is NaN.
Statistic = Callable[[np.ndarray], np.ndarray]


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


def interval(estimates: np.ndarray, groups: int) -> tuple[float, float] | tuple[None, None]:
    """A 95% interval from the resamples of `groups` groups, unless most are undefined.

    Plain percentiles run narrow on small samples, so these are moved outward to where Student's
    t would put them: the expanded percentile interval.
    """
    from scipy.special import stdtrit  # Student's t; scipy.stats is far slower to import

    defined = estimates[np.isfinite(estimates)]
    if groups < 2 or len(defined) * 2 < len(estimates):
        return None, None
    tail = NormalDist().cdf(stdtrit(groups - 1, 0.025) * (groups / (groups - 1)) ** 0.5)
    low, high = np.quantile(defined, [tail, 1 - tail])
    return float(low), float(high)


def wilson(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` independent trials."""
    pull = _Z**2 / count
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return min(max(0.0, low), share), max(min(1.0, high), share)


def share_of(wins: Sequence[tuple[str, float]]) -> dict[str, Any]:
    """The mean of (item, win) observations, with an interval that resamples their items."""
    names, values = zip(*wins, strict=True)
    items = np.unique(names, return_inverse=True)[1]
    won, played = np.bincount(items, values), np.bincount(items)
    value = float(won.sum() / played.sum())
    shares = resample(lambda weights: (weights @ won) / (weights @ played), len(won))
    low, high = interval(shares, len(won))
    if low is not None and low == high:
        low, high = wilson(value, len(won))  # a clean sweep of a few items is no certainty
    return {"value": value, "low": low, "high": high, "items": len(won)}
