"""Guidance: the negative canvas that a step's logits are pushed away from.

FoCore here is our reconstruction from the paper's abstract and a fragment of its algorithm.
"""

import math
import random
from collections.abc import Sequence
from statistics import fmean

from ..model.sampler import Sampler

TOP_K = 8
_DECAY = 0.7
# Open positions past the window that FoCore watches, so that they have a history in theirs.
_LOOKAHEAD = 4

Distribution = dict[int, float]


class Guidance:
    """No guidance. The other kinds add to this."""

    def watched(self, committed: list[int], ahead: list[int]) -> list[int]:
        """The positions outside the window at which the conditional logits are needed too."""
        return []

    def withheld(self, committed: list[int]) -> Sequence[int]:
        """The positions to mask in the negative canvas. With none, that row is not run."""
        return []

    def observe(self, distributions: dict[int, Distribution]) -> None:
        """Take note of this step's top tokens at each position that was read."""

    def is_needed(self, open_positions: list[int]) -> bool:
        return True

    def instability(self, committed: list[int]) -> float:
        return math.inf


class ClassifierFree(Guidance):
    def __init__(self, given: list[int]) -> None:
        self._given = given

    def withheld(self, committed: list[int]) -> Sequence[int]:
        return self._given


class FoCore(Guidance):
    """Withholds the committed tokens whose distributions moved most from step to step."""

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self._sampler = sampler
        self._random = random.Random(seed)
        self._last: dict[int, Distribution] = {}
        self._scores: dict[int, float] = {}

    def watched(self, committed: list[int], ahead: list[int]) -> list[int]:
        if self._sampler.follows_live:
            return [*committed, *ahead]
        # With a lasting cache, looking ahead would be over a third of a step's work.
        return [] if self._sampler.blocks_per_refresh else ahead[:_LOOKAHEAD]

    def withheld(self, committed: list[int]) -> Sequence[int]:
        count = (
            min(self._sampler.focore_tokens, len(committed)) if self._sampler.focore_weight else 0
        )
        if self._sampler.focore_variant == "random":
            return self._random.sample(committed, count)
        return sorted(committed, key=lambda position: -self._scores.get(position, 0.0))[:count]

    def observe(self, distributions: dict[int, Distribution]) -> None:
        for position, now in distributions.items():
            if position in self._last:
                moved = jensen_shannon(now, self._last[position])
                before = self._scores.get(position, moved)
                self._scores[position] = _DECAY * before + (1 - _DECAY) * moved
        self._last.update(distributions)

    def is_needed(self, open_positions: list[int]) -> bool:
        """A step commits its surest position, and guidance seldom changes a sure token."""
        if not self._sampler.guides_by_doubt:
            return True
        surest = max(max(self._last[position].values()) for position in open_positions)
        return surest < self._sampler.focore_guide_below

    def instability(self, committed: list[int]) -> float:
        scores = [self._scores[position] for position in committed if position in self._scores]
        return fmean(scores) if scores else math.inf


def guidance_for(sampler: Sampler, given: list[int], seed: int) -> Guidance:
    if sampler.uses_focore:
        return FoCore(sampler, seed)
    return ClassifierFree(given) if sampler.guidance_scale else Guidance()


def jensen_shannon(p: Distribution, q: Distribution) -> float:
    """In bits, so from 0 to 1."""
    total = 0.0
    for one, other in ((p, q), (q, p)):
        for token, share in one.items():
            if share > 0:
                total += share * math.log2(2 * share / (share + other.get(token, 0.0)))
    return max(total / 2, 0.0)
