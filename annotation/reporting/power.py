"""The chance that the report tells two systems apart, by simulating its own paired tests."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..bootstrap import SHARE, Moments, Scale, p_value
from .paired_tests import SIGNIFICANCE

USUAL_POWER = 0.8
MOST_ITEMS = 100_000
_STUDIES = 4000
_DRAWS = 10_000  # of items, where their chances have no formula
_STEPS = 32  # that stand for a normal distribution
_SIZES = np.unique(np.geomspace(2, MOST_ITEMS, 1000).round().astype(int)).tolist()


class Tested(NamedTuple):
    """One measure's value for each kind of item. At a mean of `even`, nothing differs."""

    values: np.ndarray
    scale: Scale
    even: float = 0.0


@dataclass(frozen=True)
class Population:
    """The kinds of item that a study draws from: their chances, and what is measured on them."""

    chances: np.ndarray
    measures: list[Tested]

    @classmethod
    def normal(cls, mean: float, sd: float, scale: Scale, even: float = 0.0) -> "Population":
        steps = ndtri((np.arange(_STEPS) + 0.5) / _STEPS)
        values = mean + sd * steps / steps.std()
        return cls(np.full(_STEPS, 1 / _STEPS), [Tested(values, scale, even)])

    @classmethod
    def of_votes(cls, win_rate: float, ties: float, agreement: float, raters: int) -> "Population":
        """A rater gives the item's own verdict or a fresh draw, so that two correlate as stated."""
        vote = np.array([1 - win_rate - ties / 2, ties, win_rate - ties / 2]).clip(0)
        given_verdict = agreement**0.5 * np.eye(3) + (1 - agreement**0.5) * vote
        chances = vote @ np.array([reduce(np.convolve, [one] * raters) for one in given_verdict])
        return cls(chances / chances.sum(), [Tested(np.linspace(0, 1, len(chances)), SHARE, 0.5)])

    @classmethod
    def of_scores_and_votes(
        cls, lead: float, sd: float, scale: Scale, ties: float, agreement: float, raters: int
    ) -> "Population":
        """A rater votes for the output that they scored higher, but calls the closest a tie."""
        noise = np.random.default_rng(0).normal(size=(_DRAWS, raters + 1))
        noise = np.concatenate([noise, -noise]) / np.sqrt(np.mean(noise**2, axis=0))
        leads = lead + sd * (agreement**0.5 * noise[:, :1] + (1 - agreement) ** 0.5 * noise[:, 1:])
        tied = np.abs(leads) < np.quantile(np.abs(leads), ties)
        totals, won = leads.mean(axis=1), np.where(tied, 0.5, leads > 0).mean(axis=1)
        # Items with nearly the same total and the same votes are one kind.
        step = totals.argsort().argsort() * _STEPS // len(totals)
        kinds = np.unique(step + _STEPS * np.round(won * 6), return_inverse=True)[1]
        sizes = np.bincount(kinds)
        totals, won = (np.bincount(kinds, values) / sizes for values in (totals, won))
        return cls(sizes / sizes.sum(), [Tested(totals, scale), Tested(won, SHARE, 0.5)])

    def power(self, items: int, tests: int) -> float:
        """That some measure differs, under Holm's correction for this many tests in all."""
        if items < 2:
            return 0.0
        counts = np.random.default_rng(0).multinomial(items, self.chances, _STUDIES)
        found = np.zeros(_STUDIES, dtype=bool)
        for values, scale, even in self.measures:
            mean, second, third = (counts @ values**order / items for order in (1, 2, 3))
            spread, skew = second - mean**2, third - 3 * mean * second + 2 * mean**3
            varies = spread > 1e-12 * second  # or it is only rounding
            slope = np.divide(skew, spread, out=np.zeros(_STUDIES), where=varies)
            sample = Moments(items, mean, varies * spread * items / (items - 1), slope)
            found |= p_value(sample, scale, even) < SIGNIFICANCE / tests
        return float(found.mean())

    def items_needed(self, tests: int, power: float = USUAL_POWER) -> int | None:
        """None where MOST_ITEMS are too few."""
        place = bisect_left(_SIZES, True, key=lambda items: self.power(items, tests) >= power)
        return _SIZES[place] if place < len(_SIZES) else None
