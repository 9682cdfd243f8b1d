"""Shares of the votes: between two systems, by level and by aspect, and for length and side."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import get_args

from ...engine.canvas.notation import Level
from .. import votes
from ..bootstrap import share_of
from ..records import Choice, RatingRecord
from ..report_data import ALL_LEVELS, AspectRate, Bias, WinRate
from .ranking import WORTH


def by_level(ratings: Sequence[RatingRecord], systems: Sequence[str]) -> Iterator[WinRate]:
    preferences = votes.preferences(ratings)
    groups = defaultdict(list)
    for rating in votes.compared(ratings):
        pair, vote = rating.pair, votes.vote(rating)
        for level in (pair.level, ALL_LEVELS):
            groups[pair.first.system, pair.second.system, level].append((pair, vote))
    for first, second in combinations(systems, 2):
        for name in (*get_args(Level), ALL_LEVELS):
            cast = groups[first, second, name]
            if wins := [(pair.item, WORTH[vote]) for pair, vote in cast if vote]:
                tally: Counter[str] = Counter(vote or "dropped" for _, vote in cast)
                outcomes = Counter(preferences[id_] for id_ in {pair.id for pair, _ in cast})
                yield WinRate(
                    first=first,
                    second=second,
                    level=name,
                    votes={kind: tally[kind] for kind in (*get_args(Choice), "dropped")},
                    preferences=dict(sorted(outcomes.items())),
                    **share_of(wins),
                )


def by_aspect(ratings: Sequence[RatingRecord], systems: Sequence[str]) -> Iterator[AspectRate]:
    groups: dict[tuple[str, str], dict[str, list[tuple[str, Choice]]]] = defaultdict(dict)
    for rating in ratings:
        pair = rating.pair
        for aspect, choice in rating.aspects.items():
            of_both = groups[pair.first.system, pair.second.system]
            of_both.setdefault(aspect, []).append((pair.item, choice))
    for first, second in combinations(systems, 2):
        for aspect, cast in groups[first, second].items():
            tally = Counter(choice for _, choice in cast)
            yield AspectRate(
                first=first,
                second=second,
                aspect=aspect,
                votes={kind: tally[kind] for kind in get_args(Choice)},
                **share_of([(item, WORTH[choice]) for item, choice in cast]),
            )


def biases(ratings: Sequence[RatingRecord]) -> Iterator[Bias]:
    """From verdicts, not votes: a choice against one's own scores is just where bias shows."""
    wins: dict[str, list[tuple[str, float]]] = {"longer": [], "left": []}
    for rating in votes.compared(ratings):
        pair, choice = rating.pair, votes.verdict(rating)
        if choice in votes.SIDES:
            first_won = choice == "first"
            if rating.first_on_left is not None:  # a judge sees one output at a time
                wins["left"].append((pair.item, first_won == rating.first_on_left))
            if pair.first.length != pair.second.length:
                first_is_longer = pair.first.length > pair.second.length
                wins["longer"].append((pair.item, first_won == first_is_longer))
    for side, of_side in wins.items():
        if of_side:
            yield Bias(side=side, choices=len(of_side), **share_of(of_side))
