"""What a rating counts for: its adjusted scores, its vote, and its pair's preference."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from .records import Choice, RatingRecord
from .rubric import CONFLICT_BETA, adjusted_d2, dimension_scores

MARGIN = 5
SIDES = ("first", "second")

# A side, or the reason that the pair gives no preference.
Preference = Choice | Literal["identical", "flagged", "no_majority"]


def scored_sides(rating: RatingRecord) -> list[Sequence[float]]:
    """The first output's scores and the second's, or nothing for a preference alone."""
    if rating.first_scores is None or rating.second_scores is None:
        return []
    return [rating.first_scores, rating.second_scores]


def adjusted_scores(rating: RatingRecord, beta: float = CONFLICT_BETA) -> list[dict[str, float]]:
    """D1 to D4 and the total of each scored side. The rater's own ConflictScore adjusts L2's D2."""
    sides = []
    for scores in scored_sides(rating):
        assert rating.pair.level is not None
        side: dict[str, float] = {**dimension_scores(rating.pair.level, scores)}
        if rating.pair.level == "L2":
            assert rating.conflict is not None
            side["D2"] = adjusted_d2(side["D2"], sum(rating.conflict), beta)
        sides.append({**side, "total": sum(side.values())})
    return sides


def verdict(rating: RatingRecord) -> Choice:
    """The stated choice. With none, as from a judge, the margin decides."""
    return rating.choice or _by_totals(rating)


def vote(rating: RatingRecord) -> Choice | None:
    """The verdict, or None where the rater's own totals favour the other side by the margin."""
    choice = verdict(rating)
    contradicted = choice in SIDES and _by_totals(rating) not in (choice, "tie")
    return None if contradicted else choice


def preferences(ratings: Iterable[RatingRecord]) -> dict[int, Preference]:
    """Each rated pair's outcome, by the pair's id. Pass only the ratings that should count."""
    by_pair: dict[int, list[RatingRecord]] = defaultdict(list)
    flagged_items = set()
    for rating in ratings:
        by_pair[rating.pair.id].append(rating)
        if rating.flagged or rating.pair.flagged_in_skip:
            flagged_items.add(rating.pair.item)

    def outcome(of_pair: list[RatingRecord]) -> Preference:
        if of_pair[0].pair.item in flagged_items:
            return "flagged"
        if of_pair[0].pair.identical:
            return "identical"
        leader, count = Counter(vote(rating) for rating in of_pair).most_common(1)[0]
        return leader if leader and count * 2 > len(of_pair) else "no_majority"

    return {pair: outcome(of_pair) for pair, of_pair in by_pair.items()}


def favoured(lead: float) -> Choice:
    """The side that the first output's lead in points favours."""
    # Rounded, so that a lead of exactly the margin is not lost to floating point.
    return "tie" if abs(round(lead, 9)) < MARGIN else "first" if lead > 0 else "second"


def _by_totals(rating: RatingRecord) -> Choice:
    sides = adjusted_scores(rating)
    return favoured(sides[0]["total"] - sides[1]["total"]) if sides else "tie"
