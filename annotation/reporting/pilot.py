"""What a pilot study says of the next one's noise and pace. It tells nothing of who is ahead."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np

from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from .. import votes
from ..formats import listed
from ..panels import before_adjudication, judge_panels, people_panels
from ..records import RatingRecord, StudyRecords
from .conclusion import raters_text
from .item_means import SELDOM_MEET
from .ranking import WORTH
from .study_size import MOST_TIES, Assumptions

MIN_ITEMS = 5

# For each two systems, and each pair of their outputs: a value from each of its raters.
_Values = dict[tuple[str, str], list[list[float]]]


def from_pilot(records: StudyRecords, by_votes: bool = False) -> Assumptions:
    """The pilot's design, with what it measures: of its totals or, if `by_votes`, of its votes."""
    if records.design == "single" and not records.rubric.keys("criteria"):
        raise InputError("A plan needs votes or points, and this pilot asks for neither.")
    panels = people_panels(before_adjudication(records)) | judge_panels(records)
    ratings = next(iter(panels.values()), [])
    scored = any(map(votes.scored_sides, ratings))
    by_votes = records.design != "single" and (by_votes or not scored)
    ratings = [r for r in ratings if (votes.vote(r) if by_votes else votes.scored_sides(r))]
    if (items := len({rating.pair.item for rating in ratings})) < MIN_ITEMS:
        raise InputError(
            f"The pilot {records.name!r} has {plural(items, 'item')} with "
            f"{'votes' if by_votes else 'scores'}, and needs {MIN_ITEMS}. Rate more of it, or "
            "leave out --pilot."
        )
    apart = records.design in SELDOM_MEET and not by_votes
    values = _across_outputs(ratings, records.systems) if apart else _in_pairs(ratings, by_votes)
    variance = _pooled([value for pair in pairs for value in pair] for pairs in values.values())
    between_raters = _pooled(pair for pairs in values.values() for pair in pairs)
    measured = {}
    if cast := list(filter(None, map(votes.vote, ratings))):
        measured["ties"] = min(MOST_TIES, fmean(vote not in votes.SIDES for vote in cast))
    if not by_votes and variance is not None:
        measured["sd"] = variance**0.5
    if variance and between_raters is not None:
        measured["agreement"] = max(0.0, 1 - between_raters / variance)
    if seconds := [r.seconds for r in ratings if r.seconds >= 1 and r.rater.kind == "person"]:
        measured["seconds"] = fmean(seconds)
    source = (
        f"From the pilot {records.name}, with {plural(items, 'item')} rated by "
        f"{raters_text(ratings)}: {listed(['the design', *(f'--{name}' for name in measured)])}, "
        "unless you gave or changed them. A small pilot measures these only roughly."
    )
    design = Assumptions(
        systems=max(2, len(records.systems)),
        design=records.design,
        pairs_per_item=records.pairs_per_item,
        raters_per_pair=records.raters_per_pair,
        meetings=records.meetings or "all",
        rubric=records.rubric,
        source=source,
    )
    return design.but(**measured)


def _in_pairs(ratings: Iterable[RatingRecord], by_votes: bool) -> _Values:
    by_pair = defaultdict(list)
    for rating in ratings:
        totals = [side["total"] for side in votes.adjusted_scores(rating)]
        vote = votes.vote(rating)
        by_pair[rating.pair].append(WORTH[vote] if by_votes and vote else totals[0] - totals[1])
    values: _Values = defaultdict(list)
    for pair, of_pair in by_pair.items():
        values[pair.first.system, pair.second.system].append(of_pair)
    return values


def _across_outputs(ratings: Iterable[RatingRecord], systems: Sequence[str]) -> _Values:
    """Each system's totals less the next system's, item by item."""
    totals: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rating in sorted(ratings, key=lambda rating: (rating.pair.first.draw, rating.rater.id)):
        for output, side in zip(rating.pair.outputs, votes.adjusted_scores(rating), strict=True):
            totals[output.system][rating.pair.item].append(side["total"])
    return {
        (one, other): [
            [ours - theirs for ours, theirs in zip(scores, totals[other][item], strict=False)]
            for item, scores in totals[one].items()
        ]
        for one, other in pairwise(systems)
    }


def _pooled(groups: Iterable[list[float]]) -> float | None:
    """The variance within the groups, or None where none has two values."""
    parts = [(np.var(group) * len(group), len(group) - 1) for group in groups if len(group) > 1]
    return float(np.divide(*np.sum(parts, axis=0))) if parts else None
