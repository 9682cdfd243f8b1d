"""Which side each pair's raters prefer and how strongly, or why the pair gives no preference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import votes
from ..panels import PEOPLE, counted
from ..records import PairRecord, RatingRecord, StudyRecords

WAITING = "waiting for more raters"
JUDGES_ONLY = "rated by judges only"
_NO_PREFERENCE = {
    "tie": "a tie",
    "both_bad": "both outputs bad",
    "identical": "identical outputs",
    "flagged": "a flagged item",
    "no_majority": "no majority of the raters",
}


class Outcome(NamedTuple):
    """`outcome` is one of `votes.SIDES`, or a reason in words."""

    pair: PairRecord
    outcome: str
    labelled_by: str = ""
    strength: float = 1.0


def outcomes(records: StudyRecords, judges: bool, awaited: int = 0) -> Iterator[Outcome]:
    """Judges speak only for the pairs that no person has rated, and never outvote people.

    While a pair has fewer than the `awaited` raters, it needs more than half of that many.
    """
    panels = [counted(records, "person"), counted(records, "judge")]
    flagged = {rating.pair.item for rating in panels[0] if rating.flagged}
    rated = {rating.pair.id for rating in records.ratings}
    decided: dict[int, tuple[str, list[RatingRecord]]] = {}
    for panel in reversed(panels):
        by_pair = defaultdict(list)
        for rating in panel:
            by_pair[rating.pair.id].append(rating)
        decided |= {id_: (found, by_pair[id_]) for id_, found in votes.preferences(panel).items()}
    for pair in records.pairs:
        if pair.id not in decided:
            yield Outcome(
                pair, "rated by excluded raters only" if pair.id in rated else "not rated"
            )
            continue
        outcome, ratings = decided[pair.id]
        by_judges = ratings[0].rater.kind == "judge"
        for_it = sum(votes.vote(rating) == outcome for rating in ratings)
        if by_judges and not judges:
            yield Outcome(pair, JUDGES_ONLY)
        elif pair.item in flagged or outcome in ("flagged", "identical"):
            yield Outcome(pair, _NO_PREFERENCE["flagged" if pair.item in flagged else outcome])
        elif not by_judges and len(ratings) < awaited and 2 * for_it <= awaited:
            yield Outcome(pair, WAITING)
        elif outcome not in votes.SIDES:
            yield Outcome(pair, _NO_PREFERENCE[outcome])
        else:
            yield Outcome(pair, outcome, _labelled_by(ratings), _strength(outcome, ratings))


def _labelled_by(ratings: Sequence[RatingRecord]) -> str:
    if ratings[0].rater.kind == "judge":
        return f"model-labelled ({', '.join(sorted({r.rater.label for r in ratings}))})"
    return PEOPLE


def _strength(side: str, ratings: Sequence[RatingRecord]) -> float:
    """The votes for the side less those against it, as a share of the raters.

    Where those for it gave scores, a lead under twice the margin takes off up to half.
    """
    cast = [votes.vote(rating) for rating in ratings]
    agreement = sum(1 if vote == side else -(vote in votes.SIDES) for vote in cast) / len(cast)
    clear = [_clearness(r) for r, vote in zip(ratings, cast, strict=True) if vote == side]
    return round(agreement * sum(clear) / len(clear), 3)


def _clearness(rating: RatingRecord) -> float:
    if not (sides := votes.adjusted_scores(rating)):
        return 1.0
    lead = abs(sides[0]["total"] - sides[1]["total"])
    return min(max(lead / (2 * votes.MARGIN), 0.5), 1.0)
