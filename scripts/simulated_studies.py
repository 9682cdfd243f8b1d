"""Whole studies, simulated rating by rating, for interval_coverage.py.

An output's quality is its system's plus luck. A rater sees it through noise of their own, votes
for the output that looks better unless it is close, and scores both.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from graftlab.annotation.bootstrap import SHARE, Moments, Scale, p_value
from graftlab.annotation.records import Design
from graftlab.annotation.reporting import item_means
from graftlab.annotation.reporting.bradley_terry import BradleyTerry
from graftlab.annotation.reporting.paired_tests import SIGNIFICANCE, holm
from graftlab.annotation.reporting.study_size import Assumptions, plan_size
from graftlab.annotation.rubric import paper_rubric
from graftlab.annotation.study.design.matchups import matchups
from graftlab.annotation.study.design.rubric_files import read_rubric

Chance = np.random.Generator

TOTAL = item_means.score_scale(paper_rubric().sheet("L3"), item_means.TOTAL)
LIKERT = item_means.score_scale(
    read_rubric("likert").sheet(None), item_means.Measure("dimension", "fluency")
)
_POINTS = 8  # of the total, for one unit of quality
_CLOSE = 0.25


@dataclass(frozen=True)
class Simulation:
    """`qualities` are the systems', in standard deviations of the luck and of the noise."""

    qualities: tuple[float, ...]
    design: Design = "all-pairs"
    raters: int = 3
    scored: bool = True

    def wins(self, chance: Chance, items: int) -> np.ndarray:
        """(items, i, j): the votes for i against j."""
        pairs, seen = self.seen(chance, items)
        return self._wins(pairs, _votes(seen))

    def findings(self, chance: Chance, studies: int, items: int) -> np.ndarray:
        """(studies, two systems, measure): which of the report's corrected tests find a gap."""
        batch = max(1, 20_000 // (items * len(self.qualities)))
        sizes = np.diff([*range(0, studies, batch), studies])
        p = np.concatenate([self._p_values(chance, size, items) for size in sizes])
        return np.reshape([holm(study.ravel().tolist()) for study in p], p.shape) < SIGNIFICANCE

    def assumptions(self, by_votes: bool) -> Assumptions:
        """What a very large pilot would say of the first system and the last."""
        ends = Simulation((self.qualities[0], self.qualities[-1]), raters=2)
        _, seen = ends.seen(np.random.default_rng(0), 200_000)
        values = 1 - _votes(seen)[:, 0] if by_votes else _POINTS * np.diff(seen)[:, 0, :, 0]
        return Assumptions(
            win_rate=values.mean() if by_votes else None,
            difference=None if by_votes else values.mean(),
            systems=len(self.qualities),
            design=self.design,
            raters_per_pair=self.raters,
            rubric=replace(paper_rubric(), scoring=self.scored),
            sd=values.std(),
            ties=np.mean(_votes(seen) == 0.5),
            agreement=np.corrcoef(values.T)[0, 1],
        )

    def seen(self, chance: Chance, items: int) -> tuple[np.ndarray, np.ndarray]:
        """Each item's (pairs, 2) systems, and what is seen of them: (pairs, raters, 2)."""
        systems = len(self.qualities)
        if self.design == "sampled":  # each system once an item
            pairs = chance.random((items, systems)).argsort().reshape(items, -1, 2)
        else:
            pairs = np.tile(matchups(self.design, systems), (items, 1, 1))
        quality = chance.normal(self.qualities, size=(items, systems))
        shown = quality[np.arange(items)[:, None, None], pairs][:, :, None, :]
        return pairs, chance.normal(shown, size=(*pairs.shape[:2], self.raters, 2))

    def _wins(self, pairs: np.ndarray, votes: np.ndarray) -> np.ndarray:
        wins = np.zeros((len(pairs), len(self.qualities), len(self.qualities)))
        items, (first, second) = np.arange(len(pairs))[:, None], pairs.transpose(2, 0, 1)
        wins[items, first, second] = votes.sum(axis=2)
        wins[items, second, first] = self.raters - votes.sum(axis=2)
        return wins

    def _p_values(self, chance: Chance, studies: int, items: int) -> np.ndarray:
        pairs, seen = self.seen(chance, studies * items)
        totals, systems = _POINTS * seen.mean(axis=2), len(self.qualities)

        def tested(values: np.ndarray, scale: Scale, even: float = 0.0) -> np.ndarray:
            return p_value(_moments(values.reshape(studies, items, -1)), scale, even)

        found = []
        if self.design in item_means.SELDOM_MEET:
            sides = 1 if self.design == "single" else 2
            order = pairs[..., :sides].reshape(len(pairs), -1).argsort()
            by_system = np.take_along_axis(totals[..., :sides].reshape(order.shape), order, axis=1)
            totals = by_system[:, list(combinations(range(systems), 2))]
        if self.design == "sampled":
            wins = self._wins(pairs, _votes(seen)).reshape(studies, items, systems, systems)
            found.append(np.array([_ranking_p_values(study) for study in wins]))
        elif self.design != "single":
            found.append(tested(_votes(seen).mean(axis=2), SHARE, 0.5))
        if self.scored:
            found.append(tested(np.diff(totals), TOTAL.of_differences()))
        return np.stack(found, axis=2)


def _votes(seen: np.ndarray) -> np.ndarray:
    """For the first of the two."""
    lead = seen[..., 0] - seen[..., 1]
    return np.where(np.abs(lead) < _CLOSE, 0.5, lead > 0)


def _moments(values: np.ndarray) -> Moments:
    """As `Moments.of`, along the items of (studies, items, tests) values."""
    items, deviations = values.shape[1], values - values.mean(axis=1, keepdims=True)
    squares, cubes = ((deviations**2 * factor).sum(axis=1) for factor in (1, deviations))
    slope = cubes / np.maximum(squares, 1e-300)
    return Moments(items, values.mean(axis=1), squares / (items - 1), slope)


def _ranking_p_values(wins: np.ndarray) -> np.ndarray:
    model, compared = BradleyTerry(wins, wins.shape[1]), list(combinations(range(wins.shape[1]), 2))
    if len(model.ranked) < wins.shape[1]:
        return np.ones(len(compared))
    leads = np.array([model.lead(*both) for both in compared])
    return p_value(Moments(*leads.T), SHARE.of_differences())


DESIGNS = {
    "2 systems, one rater, choice alone": Simulation((0, 0), raters=1, scored=False),
    "2 systems, three raters, votes and totals": Simulation((0, 0)),
    "4 systems, all pairs": Simulation((0,) * 4),
    "4 systems, baseline": Simulation((0,) * 4, "baseline"),
    "8 systems, sampled": Simulation((0,) * 8, "sampled"),
    "15 systems, single": Simulation((0,) * 15, "single"),
}
# The last system is better than the first. Any others lie midway.
PLANS = {
    "Win rate of 60%, three raters": Simulation((0, 0.5), scored=False),
    "Win rate of 75%, one rater": Simulation((0, 1.35), raters=1, scored=False),
    "4 points": Simulation((0, 0.5)),
    "12 points": Simulation((0, 1.5)),
    "Win rate of 65%, 4 systems, baseline": Simulation((0, 0.4, 0.4, 0.8), "baseline", 3, False),
    "Win rate of 70%, 8 systems, sampled": Simulation((0, *[0.5] * 6, 1), "sampled", 3, False),
    "8 points, 8 systems, sampled": Simulation((0, *[0.5] * 6, 1), "sampled"),
    "8 points, 15 systems, single": Simulation((0, *[0.5] * 13, 1), "single"),
}


def planned_and_found(name: str, studies: int) -> tuple[int, float, float]:
    """The items that the plan asks for, its power, and how often those tell the two apart."""
    simulation = PLANS[name]
    size = plan_size(simulation.assumptions(by_votes=not simulation.scored))
    chance = np.random.default_rng(list(PLANS).index(name))
    first_and_last = len(simulation.qualities) - 2
    found = simulation.findings(chance, studies, size.items)[:, first_and_last]
    return size.items, size.power, float(found.any(axis=1).mean())
