from statistics import NormalDist

import numpy as np
import pytest
from interval_coverage import TRIALS, coverage
from scipy.stats import ttest_1samp

from graftlab.annotation.bootstrap import (
    SHARE,
    Moments,
    Scale,
    interval,
    mean_interval,
    p_value,
    resample,
)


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


def test_a_mean_of_even_values_has_students_interval():
    assert mean_interval([np.arange(5.0)]) == pytest.approx((0.0368, 3.9632), abs=1e-4)
    assert mean_interval([np.arange(5.0), np.ones(1)], SHARE) == (None, None)


def test_many_items_have_the_interval_that_the_bootstrap_gives():
    values = np.random.default_rng(0).normal(70, 8, 100)
    resampled = interval(resample(lambda weights: weights @ values / 100, 100), 100)
    assert mean_interval([values], Scale(0, 100, 50)) == pytest.approx(resampled, abs=0.2)


@pytest.mark.parametrize("name", TRIALS)
def test_printed_intervals_cover_the_truth(name):
    """A small part of the manual's simulation."""
    studies = 50 if any(slow in name.lower() for slow in ("rank", "judge")) else 150
    found = [coverage(name, studies, items) for items in (3, 10, 20, 40)]
    covered, printed = np.sum(found, axis=0)
    assert printed > studies and covered / printed >= 0.92


def test_a_test_rejects_just_where_the_interval_excludes():
    generator = np.random.default_rng(0)
    rejected = 0
    for items in generator.integers(2, 130, 400):
        values = generator.binomial(3, generator.uniform(0.3, 1), items) / 3
        low, high = mean_interval([values], SHARE)
        rejects = p_value(Moments.of(values), SHARE, 0.5) < 0.05
        assert rejects == (not low <= 0.5 <= high)
        rejected += rejects
    assert 100 < rejected < 300


def test_many_even_values_have_the_p_of_students_test():
    half = np.random.default_rng(0).normal(0, 10, 60)
    values = np.concatenate([half, -half]) + 2
    expected = ttest_1samp(values, 0).pvalue
    assert p_value(Moments.of(values), Scale(-100, 100, 50)) == pytest.approx(expected)
