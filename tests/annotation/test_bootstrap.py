from statistics import NormalDist

import numpy as np
import pytest

from graftlab.annotation.bootstrap import interval, resample


@pytest.mark.parametrize(("groups", "t"), [(10, 2.262), (30, 2.045), (1000, 1.962)])
def test_an_interval_is_as_wide_as_students(groups, t):
    estimates = np.random.default_rng(0).normal(size=400_000)
    reach = t * (groups / (groups - 1)) ** 0.5
    assert interval(estimates, groups) == pytest.approx((-reach, reach), abs=0.02)


def test_three_groups_use_the_exact_t():
    """With two degrees of freedom t is 4.303, where the usual series gives 3.85."""
    low, _ = interval(np.linspace(0, 1, 11), 3)
    assert low == pytest.approx(NormalDist().cdf(-4.302653 * 1.5**0.5), rel=1e-4)


def test_one_group_or_mostly_undefined_estimates_give_no_interval():
    assert interval(resample(lambda weights: weights[:, 0], 1), 20) == (None, None)
    assert interval(np.array([1, np.nan, np.nan]), 20) == (None, None)


def test_resamples_do_not_depend_on_the_size_of_a_batch():
    whole, batched = (resample(lambda weights: weights, 8, width=width) for width in (0, 10**5))
    assert (whole.sum(axis=1) == 8).all()
    assert (whole == batched).all()
