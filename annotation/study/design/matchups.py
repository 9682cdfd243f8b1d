"""Which of an item's outputs meet, in each design. Systems go by their place in the study."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from math import ceil
from random import Random

from ...records import Design

# Two systems, the earlier first. In the single design, one system twice.
Matchup = tuple[int, int]


def matchups(design: Design, systems: int) -> list[Matchup]:
    """All that the design allows. `sampled` draws from these."""
    if design == "single":
        return [(system, system) for system in range(systems)]
    if design == "baseline":
        return [(0, other) for other in range(1, systems)]
    return list(combinations(range(systems), 2))


def pairs_per_item(design: Design, seeds: Sequence[int], sampled: int | None = None) -> int:
    """`seeds` has each system's. Two systems meet until every seed of both has been in a pair."""
    if design == "sampled":
        return sampled or 0
    return sum(max(seeds[one], seeds[other]) for one, other in matchups(design, len(seeds)))


def raters_needed(per_item: int, raters_per_pair: int, meetings: int | None) -> int:
    """The fewest who can give every pair its raters."""
    return max(raters_per_pair, ceil(per_item * raters_per_pair / (meetings or per_item)))


class BalancedDraw:
    """Draws the matchups that have been used least, and of those the least busy systems'.

    `met` counts each matchup's pairs so far, so that added items and systems keep the balance.
    """

    def __init__(self, systems: int, met: Mapping[Matchup, int], chance: Random) -> None:
        self.met, self._chance = Counter(met), chance
        self._all = matchups("sampled", systems)
        self._load = Counter[int]()
        for matchup, count in met.items():
            self._load.update(dict.fromkeys(matchup, count))
        self._due: dict[int, set[int]] = {}

    def draw(self, count: int, taken: Collection[Matchup] = ()) -> list[Matchup]:
        """For one item, which already has the matchups `taken`."""
        drawn: list[Matchup] = []
        barred = set(taken)
        while len(drawn) < count and len(barred) < len(self._all):
            if matchup := self._next(barred):
                drawn.append(matchup)
                barred.add(matchup)
            else:
                self._refill(barred)
        self._due = {} if taken else self._due  # they were the least used only for this item
        return drawn

    def _next(self, barred: set[Matchup]) -> Matchup | None:
        for one in sorted(self._due, key=self._busyness):
            if free := [other for other in self._due[one] if _ordered(one, other) not in barred]:
                other = min(free, key=self._busyness)
                self._due[one].remove(other)
                self._due[other].remove(one)
                self._load.update((one, other))
                self.met[matchup := _ordered(one, other)] += 1
                return matchup
        return None

    def _refill(self, barred: set[Matchup]) -> None:
        fewest = min(self.met[matchup] for matchup in self._all if matchup not in barred)
        self._due = defaultdict(set)
        for one, other in self._all:
            if self.met[one, other] <= fewest:
                self._due[one].add(other)
                self._due[other].add(one)

    def _busyness(self, system: int) -> tuple[int, float]:
        return self._load[system], self._chance.random()


def _ordered(one: int, other: int) -> Matchup:
    return (one, other) if one < other else (other, one)
