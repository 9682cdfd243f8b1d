"""Krippendorff's alpha.

`units` numbers the thing that each of the `values` was given to. Units are numbered from 0 with
none left out, and each has two values or more: see `pairable`.
"""

from typing import Literal

import krippendorff
import numpy as np

from ...engine.common.errors import InputError
from ..bootstrap import Statistic

Metric = Literal["nominal", "ordinal", "interval", "ratio"]

MAX_COUNTS = 30_000_000  # units × distinct values, for the metrics that count each value
_PACKAGE_BYTES = 150 * 2**20  # the package needs about 24 bytes × units × values²


def pairable(units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which values share their unit with another, and the units of those, numbered afresh."""
    shared = np.bincount(units) > 1
    keep = shared[units]
    return keep, (np.cumsum(shared) - 1)[units[keep]]


def why_undefined(units: np.ndarray, values: np.ndarray) -> str | None:
    if not len(units):
        return "nothing was rated by two raters"
    if not units.any():
        return "only one thing was rated by two raters"  # the formula would give 0 regardless
    if values.min() == values.max():
        return "every score is the same"
    return None


def alpha(units: np.ndarray, values: np.ndarray, metric: Metric) -> float:
    """From the krippendorff package where its memory fits, and from sums elsewhere."""
    if 24 * (int(units.max()) + 1) * len(np.unique(values)) ** 2 > _PACKAGE_BYTES:
        return alpha_from_sums(units, values, metric)
    domain, counts = _value_counts(units, values)
    return float(
        krippendorff.alpha(value_counts=counts, value_domain=domain, level_of_measurement=metric)
    )


def alpha_from_sums(units: np.ndarray, values: np.ndarray, metric: Metric) -> float:
    if metric == "ordinal":
        _, codes, totals = np.unique(values, return_inverse=True, return_counts=True)
        values, metric = (totals.cumsum() - totals / 2)[codes], "interval"
    one_group = np.zeros(units.max() + 1, dtype=np.intp)
    return float(weighted_alpha(units, values, metric, one_group)(np.ones((1, 1)))[0])


def weighted_alpha(
    units: np.ndarray, values: np.ndarray, metric: Metric, group_of_unit: np.ndarray
) -> Statistic:
    """Alpha as a function of how many times each group counts, which makes a resample cheap."""
    if metric == "interval":
        return _interval_alpha(units, values, group_of_unit)
    domain, counts = _value_counts(units, values)  # (values,), (units, values)
    if metric == "ordinal":
        return _ordinal_alpha(counts, group_of_unit)
    if metric == "nominal":
        distance = 1 - np.eye(len(domain))
    else:
        distance = _divide(domain[:, None] - domain, domain[:, None] + domain, 0) ** 2
    within = np.einsum("uv,uv->u", counts @ distance, counts) / (counts.sum(axis=1) - 1)

    def statistic(weights: np.ndarray) -> np.ndarray:
        weights = weights.take(group_of_unit, axis=1)
        totals = weights @ counts
        between = ((totals @ distance) * totals).sum(axis=1)
        return _alpha(totals.sum(axis=1), weights @ within, between)

    return statistic


def _interval_alpha(units: np.ndarray, values: np.ndarray, group_of_unit: np.ndarray) -> Statistic:
    values = values - values.mean()  # or large scores would drown their differences
    sizes, sums, squares = (np.bincount(units, part) for part in (None, values, values**2))
    parts = [sizes, sums, squares, (sizes * squares - sums**2) / (sizes - 1)]
    table = np.stack([np.bincount(group_of_unit, part) for part in parts], axis=1)

    def statistic(weights: np.ndarray) -> np.ndarray:
        size, total, square, within = (weights @ table).T
        between = size * square - total**2
        # A resample of equal scores leaves only rounding error.
        return _alpha(size, within, np.where(between > 1e-12 * size * square, between, 0))

    return statistic


def _ordinal_alpha(counts: np.ndarray, group_of_unit: np.ndarray) -> Statistic:
    """Ordinal alpha is interval alpha on the midranks, which each resample sets anew."""
    sizes = counts.sum(axis=1)

    def statistic(group_weights: np.ndarray) -> np.ndarray:
        weights = group_weights.take(group_of_unit, axis=1)
        totals = weights @ counts  # (resamples, values)
        size = totals.sum(axis=1)
        ranks = totals.cumsum(axis=1) - totals / 2 - size[:, None] / 2  # their mean is 0
        square = (totals * ranks**2).sum(axis=1)
        weights /= sizes - 1
        sums = ranks @ counts.T  # (resamples, units)
        within = square + ((weights @ counts) * ranks**2).sum(axis=1)
        within -= np.einsum("ru,ru,ru->r", weights, sums, sums)
        return _alpha(size, within, size * square)

    return statistic


def _alpha(size: np.ndarray, within: np.ndarray, between: np.ndarray) -> np.ndarray:
    return np.minimum(1, 1 - _divide((size - 1) * within, between, np.nan))


def _divide(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(top.shape, otherwise, float), where=bottom != 0)


def _value_counts(units: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    domain = np.unique(values)
    shape = (int(units.max()) + 1, len(domain))
    if max(shape) * len(domain) > MAX_COUNTS:
        raise InputError(
            f"{len(domain):,} different scores on {shape[0]:,} items are too many for this "
            "metric. Round the scores, or use --metric interval."
        )
    cells = units * len(domain) + np.searchsorted(domain, values)
    return domain, np.bincount(cells, np.ones(len(cells)), shape[0] * shape[1]).reshape(shape)
