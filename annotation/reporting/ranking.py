"""Systems in order: by the Bradley-Terry model of the votes, or by score where nobody voted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .. import votes
from ..bootstrap import estimate
from ..records import Choice, RatingRecord
from ..report_data import Rank
from .bradley_terry import BradleyTerry
from .item_means import ItemMeans, over_all_items

# To the first output.
WORTH: dict[Choice, float] = {"first": 1.0, "second": 0.0, "tie": 0.5, "both_bad": 0.5}
_ONE_ITEM = "it was rated on only one item"


def fit_votes(ratings: Iterable[RatingRecord], systems: Sequence[str]) -> BradleyTerry | None:
    """None where there is no vote. Its indices are those of `systems`."""
    places, by_item = {system: place for place, system in enumerate(systems)}, defaultdict(list)
    for rating in ratings:
        if vote := votes.vote(rating):
            first, second = (places[output.system] for output in rating.pair.outputs)
            by_item[rating.pair.item].append((first, second, WORTH[vote]))

    def matrices() -> Iterator[np.ndarray]:
        for item in sorted(by_item):
            wins = np.zeros((len(systems), len(systems)))
            for first, second, worth in by_item[item]:
                wins[first, second] += worth
                wins[second, first] += 1 - worth
            yield wins

    return BradleyTerry(matrices(), len(systems)) if by_item else None


def rank_by_votes(model: BradleyTerry | None, systems: Sequence[str]) -> list[Rank]:
    if model is None:
        return []
    rows = zip(model.shares, model.intervals(), model.items, model.strengths, strict=True)
    places = model.ranked.tolist()
    return _best_first(
        Rank(float(share), low, high, int(items), systems[place], float(strength), _reason(low))
        for place, (share, (low, high), items, strength) in zip(places, rows, strict=True)
    )


def rank_by_total(means: ItemMeans, systems: Sequence[str]) -> list[Rank]:
    ranks = []
    for system in systems:
        if sample := over_all_items(means.of(system), means.overall):
            figure = estimate([sample], means.scale(means.overall))
            ranks.append(Rank(**figure, system=system, reason=_reason(figure["low"])))
    return _best_first(ranks)


def _reason(low: float | None) -> str | None:
    return _ONE_ITEM if low is None else None


def _best_first(ranks: Iterable[Rank]) -> list[Rank]:
    return sorted(ranks, key=lambda rank: -round(rank.value, 9))  # equals keep the study's order
