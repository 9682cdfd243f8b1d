"""The chance that the report's paired test finds a difference, by simulating that very test."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import ndtri

from ..bootstrap import SHARE, Moments, Scale, p_value
from .paired_tests import SIGNIFICANCE

USUAL_POWER = 0.8
MOST_ITEMS = 100_000
_STUDIES = 4000
_STEPS = 32  # that stand for a normal distribution
_SIZES = np.unique(np.geomspace(2, MOST_ITEMS, 1000).round().astype(int)).tolist()


@dataclass(frozen=True)
class Population:
    """An item's possible values, with their chances. At a mean of `even`, nothing differs."""

    values: np.ndarray
    chances: np.ndarray
    scale: Scale
    even: float = 0.0

    @classmethod
    def normal(cls, mean: float, sd: float, scale: Scale, even: float = 0.0) -> "Population":
        steps = ndtri((np.arange(_STEPS) + 0.5) / _STEPS)
        return cls(mean + sd * steps / steps.std(), np.full(_STEPS, 1 / _STEPS), scale, even)

    @classmethod
    def of_votes(cls, win_rate: float, ties: float, agreement: float, raters: int) -> "Population":
        """A rater gives the item's own verdict or a fresh draw, so that two correlate as stated."""
        vote = np.array([1 - win_rate - ties / 2, ties, win_rate - ties / 2]).clip(0)
        given_verdict = agreement**0.5 * np.eye(3) + (1 - agreement**0.5) * vote
        sums = np.array([reduce(np.convolve, [one] * raters) for one in given_verdict])
        chances = vote @ sums
        return cls(np.linspace(0, 1, 2 * raters + 1), chances / chances.sum(), SHARE, 0.5)

    def power(self, items: int, tests: int) -> float:
        """Under Holm's correction for this many tests, if none of the others finds anything."""
        if items < 2:
            return 0.0
        counts = np.random.default_rng(0).multinomial(items, self.chances, _STUDIES)
        mean = counts @ self.values / items
        deviations = self.values - mean[:, None]
        weighted = counts * deviations**2
        squares = weighted.sum(axis=1)
        slope = (weighted * deviations).sum(axis=1) / np.maximum(squares, 1e-300)
        p = p_value(Moments(items, mean, squares / (items - 1), slope), self.scale, self.even)
        return float(np.mean(p < SIGNIFICANCE / tests))

    def items_needed(self, tests: int, power: float = USUAL_POWER) -> int | None:
        """None where MOST_ITEMS are too few."""
        place = bisect_left(_SIZES, True, key=lambda items: self.power(items, tests) >= power)
        return _SIZES[place] if place < len(_SIZES) else None
