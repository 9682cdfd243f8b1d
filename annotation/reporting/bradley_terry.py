"""The Bradley-Terry model: a strength for each system, from who beat whom on which item."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.special import expit

from ..bootstrap import MANY_ITEMS, Bounds, Moments, moments_interval, unseen_share

# A ridge penalty, too weak to show in a printed figure. Without it, a system that never lost
# would have an infinite strength.
RIDGE = 1e-3
_MAX_STEPS = 500


class BradleyTerry:
    """The fit of the largest set of systems that comparisons connect, whose indices are `ranked`.

    `items` gives a matrix for each item: [i, j] is how often i beat j, a tie counting half for
    both. `strengths` are log odds, and `shares` are what each system would win against the other
    ranked ones. These, and the methods' arguments, follow the order of `ranked`.
    """

    def __init__(self, items: Iterable[np.ndarray], systems: int) -> None:
        # The jackknife leaves out one item at a time or, where there are many, one batch.
        batches, met = np.zeros((MANY_ITEMS, systems, systems)), np.zeros(systems, dtype=int)
        for number, wins in enumerate(items):
            batches[number % MANY_ITEMS] += wins
            met += (wins + wins.T).any(axis=1)
        steps = shortest_path(batches.any(axis=0), directed=False, unweighted=True)
        connected = np.isfinite(steps)
        self.ranked = np.flatnonzero(connected[connected.sum(axis=1).argmax()])
        self.items = met[self.ranked]
        self._steps = steps[np.ix_(self.ranked, self.ranked)]
        batches = batches[:, self.ranked][:, :, self.ranked]
        batches = batches[batches.any(axis=(1, 2))]
        self._wins = batches.sum(axis=0)
        self.strengths = fit(self._wins[None])[0]
        self.shares = win_shares(self.strengths[None])[0]
        self._left_out = win_shares(fit(self._wins - batches, self.strengths))

    def intervals(self) -> list[Bounds]:
        """For each share: the jackknife's, widened to allow for items unlike those drawn."""
        worst, best = self._with_unseen_items(-1), self._with_unseen_items(1)
        bounds: list[Bounds] = []
        for index, share in enumerate(self.shares):
            if self.items[index] < 2:
                bounds.append((None, None))
                continue
            sample = self._moments(share, self._left_out[:, index], self.items[index])
            low, high = moments_interval([sample])
            low = min(worst[index], share if low is None else low)
            high = max(best[index], share if high is None else high)
            bounds.append((max(0.0, float(low)), min(1.0, float(high))))
        return bounds

    def lead(self, first: int, second: int) -> Moments:
        """Of one share minus another. It draws on every comparison, not only those of the two."""
        return self._moments(
            self.shares[first] - self.shares[second],
            self._left_out[:, first] - self._left_out[:, second],
            min(self.items[first], self.items[second]),
        )

    def _moments(self, value: float, left_out: np.ndarray, items: int) -> Moments:
        """The jackknife's error, as if from a sample of only the items that hold the system."""
        jackknife = Moments.of((1 - len(left_out)) * left_out)
        part = items / jackknife.items
        return Moments(int(items), float(value), jackknife.variance * part, jackknife.slope * part)

    def _with_unseen_items(self, sign: int) -> np.ndarray:
        """Each share, if a kind of item that the sample missed always went for it, or against it.

        On such an item, of any two systems the one fewer comparisons away from it wins, or loses.
        """
        nearer = np.sign(self._steps[:, None, :] - self._steps[:, :, None])  # (system, i, j)
        unseen = np.array([unseen_share(items) for items in self.items])[:, None, None]
        changed = (self._wins + self._wins.T) * (sign * nearer > 0)
        wins = np.where(nearer, (1 - unseen) * self._wins + unseen * changed, self._wins)
        return win_shares(fit(wins)).diagonal()


def fit(wins: np.ndarray, start: np.ndarray | float = 0.0) -> np.ndarray:
    """Strengths (fits, systems) with a mean of 0, by Newton's method, from (fits, i, j) wins."""
    played, identity = wins + wins.transpose(0, 2, 1), np.eye(wins.shape[1])
    strengths, moving = np.zeros(wins.shape[:2]) + start, np.arange(len(wins))
    for _ in range(_MAX_STEPS):
        if not len(moving):
            break
        chances, games = expit(_gaps(strengths[moving])), played[moving]
        gradient = (wins[moving] - games * chances).sum(axis=2) - RIDGE * strengths[moving]
        weights = games * chances * (1 - chances)
        hessian = (weights.sum(axis=2)[:, :, None] + RIDGE) * identity - weights
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        # A step shortened like this always improves a logistic model's fit.
        size = np.maximum(np.abs(_gaps(step) * (games > 0)).max(axis=(1, 2)), 1e-12)
        strengths[moving] += step * (np.log1p(size) / size)[:, None]
        moving = moving[size > 1e-6]
    return strengths


def win_shares(strengths: np.ndarray) -> np.ndarray:
    """Each system's mean chance of beating another, from (fits, systems) strengths."""
    return (expit(_gaps(strengths)).sum(axis=2) - 0.5) / max(1, strengths.shape[1] - 1)


def _gaps(strengths: np.ndarray) -> np.ndarray:
    return strengths[:, :, None] - strengths[:, None, :]
