"""How each rater works, and where raters differ. Nothing here tells a system or its results."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from ..bootstrap import wilson
from ..panels import by_link
from ..records import RaterRecord, RatingRecord, StudyRecords
from ..votes import SIDES, scored_sides, verdict


@dataclass(frozen=True)
class RaterStats:
    """The others are the people who are not excluded. A figure with no data is None.

    choice_agreement: the share of the others on a pair who chose the same, from 0 to 1.
    score_gap: how far an output's raw total is from the others' mean, in points out of 100.
    leniency: the same with its sign, so above 0 is kinder than the others.
    left_share: of the choices that picked an output, the share for the left one.
    side_biased: whether that share's 95% interval leaves out one half.
    """

    rater: RaterRecord
    ratings: int
    median_seconds: float | None
    choice_agreement: float | None
    score_gap: float | None
    leniency: float | None
    left_share: float | None
    side_biased: bool


@dataclass(frozen=True)
class Dispute:
    """An item, among the people who are not excluded.

    choice_disagreement: the share of two raters of one pair who chose differently, from 0 to 1.
    score_range: an output's highest raw total minus its lowest, averaged over the outputs.
    """

    item: str
    level: str | None
    ratings: int
    flags: int
    choice_disagreement: float | None
    score_range: float | None


def rater_stats(records: StudyRecords) -> list[RaterStats]:
    """Every rater, excluded or not, in the study's order."""
    people = _Consensus(by_link(records))
    by_rater = defaultdict(list)
    for rating in records.ratings:
        by_rater[rating.rater.id].append(rating)
    return [_stats(rater, by_rater[rater.id], people) for rater in records.raters]


def disputed_items(records: StudyRecords, limit: int = 10) -> list[Dispute]:
    """The items with any disagreement, most first. Choices and scores weigh the same."""
    by_item = defaultdict(list)
    for rating in by_link(records):
        by_item[rating.pair.item].append(rating)

    def heat(dispute: Dispute) -> float:
        return (dispute.choice_disagreement or 0) + (dispute.score_range or 0) / 100

    disputes = filter(heat, map(_dispute, by_item.values()))
    return sorted(disputes, key=lambda dispute: (-heat(dispute), dispute.item))[:limit]


class _Consensus:
    """The choices made on each pair, and the totals given to each output."""

    def __init__(self, ratings: Sequence[RatingRecord]) -> None:
        self.choices: dict[int, Counter[str]] = defaultdict(Counter)
        self.totals: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for rating in ratings:
            if not rating.pair.single:
                self.choices[rating.pair.id][verdict(rating)] += 1
            for output, total in _totals(rating):
                self.totals[output][rating.rater.id].append(total)

    def totals_of(self, output: int, without: int | None = None) -> list[float]:
        """One for each rater, who may have met the output in several pairs."""
        return [fmean(given) for rater, given in self.totals[output].items() if rater != without]


def _stats(rater: RaterRecord, ratings: list[RatingRecord], people: _Consensus) -> RaterStats:
    own = int(rater.kind != "judge" and not rater.excluded)  # their own part in the consensus
    agreements, gaps, lefts = [], [], []
    for rating in ratings:
        for output, total in _totals(rating):
            if totals := people.totals_of(output, without=rater.id):
                gaps.append(total - fmean(totals))
        if rating.pair.single:
            continue
        choice, choices = verdict(rating), people.choices[rating.pair.id]
        if others := choices.total() - own:
            agreements.append((choices[choice] - own) / others)
        if choice in SIDES and rating.first_on_left is not None:
            lefts.append((choice == "first") == rating.first_on_left)
    seconds = [rating.seconds for rating in ratings if rating.seconds > 0]
    low, high = wilson(fmean(lefts), len(lefts)) if lefts else (0, 1)
    return RaterStats(
        rater=rater,
        ratings=len(ratings),
        median_seconds=median(seconds) if seconds else None,
        choice_agreement=_mean(agreements),
        score_gap=_mean([abs(gap) for gap in gaps]),
        leniency=_mean(gaps),
        left_share=_mean(lefts),
        side_biased=not low <= 0.5 <= high,
    )


def _dispute(ratings: list[RatingRecord]) -> Dispute:
    people = _Consensus(ratings)
    disagreements = [
        1 - sum(count * (count - 1) for count in choices.values()) / (size * (size - 1))
        for choices in people.choices.values()
        if (size := choices.total()) > 1
    ]
    ranges = [
        max(totals) - min(totals)
        for totals in map(people.totals_of, people.totals)
        if len(totals) > 1
    ]
    pair, flags = ratings[0].pair, sum(rating.flagged for rating in ratings)
    return Dispute(pair.item, pair.level, len(ratings), flags, _mean(disagreements), _mean(ranges))


def _totals(rating: RatingRecord) -> list[tuple[int, float]]:
    """Each output's raw total, from 0 to 100 whatever the rubric's range."""
    least, most = rating.pair.sheet.bounds("total")
    sides = zip(rating.pair.outputs, scored_sides(rating), strict=False)
    return [(output.id, (sum(side) - least) * 100 / (most - least)) for output, side in sides]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
