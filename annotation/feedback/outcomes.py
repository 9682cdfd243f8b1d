"""Which side each pair's raters prefer and how strongly, or why the pair gives no preference."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import votes
from ..panels import PEOPLE, SCRIPTED, by_link, counted
from ..records import PairRecord, RatingRecord, StudyRecords

WAITING = "waiting for more raters"
JUDGES_ONLY = "rated by judges only"
SINGLE = "in a study that rates one output at a time"
_UNCOUNTED = "rated only by raters who are excluded or screened out"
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


def outcomes(records: StudyRecords, judges: bool, settled: bool = False) -> Iterator[Outcome]:
    """People decide a pair if any rated it, else scripted raters, else judges.

    With `settled`, a pair that awaits raters counts only if they could not overturn it.
    """
    seated = Counter(rating.pair.id for rating in by_link(records))
    flagged = {rating.pair.item for rating in by_link(records) if rating.flagged}
    rated = {rating.pair.id for rating in records.ratings}
    decided = {
        **_decisions(counted(records, "judge")),
        **_decisions(counted(records, "scripted")),
        **_decisions(counted(records, "person")),
    }
    for pair in records.pairs:
        if pair.single or pair.id not in decided:
            unrated = _UNCOUNTED if pair.id in rated else "not rated"
            yield Outcome(pair, SINGLE if pair.single else unrated)
            continue
        outcome, ratings = decided[pair.id]
        outcome = "flagged" if pair.item in flagged else outcome
        by_judges = ratings[0].rater.kind == "judge"
        awaited = records.raters_per_pair + pair.extra_raters - seated[pair.id]
        for_it = sum(votes.vote(rating) == outcome for rating in ratings)
        may_turn = not by_judges and awaited > 0 and 2 * for_it <= len(ratings) + awaited
        if by_judges and not judges:
            yield Outcome(pair, JUDGES_ONLY)
        elif settled and may_turn and outcome not in ("flagged", "identical"):
            yield Outcome(pair, WAITING)
        elif outcome not in votes.SIDES:
            yield Outcome(pair, _NO_PREFERENCE[outcome])
        else:
            yield Outcome(pair, outcome, _labelled_by(ratings), _strength(outcome, ratings))


def _decisions(panel: Sequence[RatingRecord]) -> dict[int, tuple[str, list[RatingRecord]]]:
    by_pair = defaultdict(list)
    for rating in panel:
        by_pair[rating.pair.id].append(rating)
    return {pair: (outcome, by_pair[pair]) for pair, outcome in votes.preferences(panel).items()}


def _labelled_by(ratings: Sequence[RatingRecord]) -> str:
    if ratings[0].rater.kind == "judge":
        return f"model-labelled ({', '.join(sorted({r.rater.label for r in ratings}))})"
    return PEOPLE if ratings[0].rater.kind == "person" else SCRIPTED


def _strength(side: str, ratings: Sequence[RatingRecord]) -> float:
    """The votes for the side less those against it, as a share of the raters.

    Where those for it gave scores, a lead under twice the margin takes off up to half.
    """
    cast = [votes.vote(rating) for rating in ratings]
    agreement = sum(1 if vote == side else -(vote in votes.SIDES) for vote in cast) / len(cast)
    clear = [_clearness(r) for r, vote in zip(ratings, cast, strict=True) if vote == side]
    return round(agreement * sum(clear) / len(clear), 3)


def _clearness(rating: RatingRecord) -> float:
    if not ((sides := votes.adjusted_scores(rating)) and (margin := rating.pair.sheet.margin)):
        return 1.0
    # Under a user's own rubric, a choice may go against its rater's totals.
    lead = (sides[0]["total"] - sides[1]["total"]) * (1 if votes.vote(rating) == "first" else -1)
    return min(max(lead / (2 * margin), 0.5), 1.0)
