"""A 95% interval for a coefficient that runs up to 1, such as alpha or a correlation."""

import numpy as np

from ..bootstrap import (
    MANY_ITEMS,
    Bounds,
    Moments,
    Statistic,
    interval,
    leave_one_out,
    resample,
    students_reach,
    unseen_share,
)

MIN_TELLING = 5


def telling_groups(groups: np.ndarray, values: np.ndarray) -> int:
    """How many groups have a score other than the commonest. The rest say little of agreement."""
    distinct, counts = np.unique(values, return_counts=True)
    return len(np.unique(groups[values != distinct[counts.argmax()]]))


def coefficient_interval(statistic: Statistic, groups: int, telling: int, width: int) -> Bounds:
    """None where too few groups carry the coefficient. `width` is that of `resample`."""
    if telling < MIN_TELLING:
        return None, None
    value = float(statistic(np.ones((1, groups)))[0])
    if groups < MANY_ITEMS:
        low, high = _jackknife(leave_one_out(statistic, groups, width), value)
    else:
        low, high = interval(resample(statistic, groups, width=width), groups)
    if low is None or high is None:
        return None, None
    if telling < MANY_ITEMS or low == high:
        # Groups unlike those drawn may be rated by chance, or alike. A group whose raters agree
        # on a rare score holds it twice, and so counts double.
        unseen = unseen_share(telling)
        low = min(low, value - unseen * value)
        high = max(high, value + 2 * unseen / (1 + unseen) * (1 - value))
    return min(max(low, -1.0), value), min(high, 1.0)


def _jackknife(left_out: np.ndarray, value: float) -> Bounds:
    """Student's interval from leaving out each group in turn. Resamples of few run too narrow."""
    if not np.isfinite(left_out).all():
        return None, None
    below, above = students_reach(Moments.of((1 - len(left_out)) * left_out))
    low, high = value - below, value + above
    if 0 < value < 1:
        # An estimate that came out too near 1 has too small an error, which Fisher's z undoes.
        low = min(low, float(np.tanh(np.arctanh(value) - min(below, above) / (1 - value**2))))
    return low, high
