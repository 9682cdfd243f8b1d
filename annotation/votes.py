"""What a rating counts for: its adjusted scores, its vote, and its pair's preference."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from .records import Choice, RatingRecord
from .rubric import CONFLICT_BETA

MARGIN = 5  # for scores out of 100
SIDES = ("first", "second")

# A side, or the reason that the pair gives no preference.
Preference = Choice | Literal["identical", "flagged", "no_majority"]


def scored_sides(rating: RatingRecord) -> list[Sequence[float]]:
    """The scores of each of the pair's outputs, or nothing for a preference alone."""
    sides = [rating.first_scores, rating.second_scores][: len(rating.pair.outputs)]
    return list(filter(None, sides)) if all(sides) else []


def adjusted_scores(rating: RatingRecord, beta: float = CONFLICT_BETA) -> list[dict[str, float]]:
    """The dimensions and the total of each scored side, under the rater's own ConflictScore."""
    sheet = rating.pair.sheet
    return [sheet.adjusted_scores(side, rating.conflict, beta) for side in scored_sides(rating)]


def compared(ratings: Iterable[RatingRecord]) -> list[RatingRecord]:
    """The ratings that set two outputs against each other."""
    return [rating for rating in ratings if not rating.pair.single]


def verdict(rating: RatingRecord) -> Choice:
    """The stated choice. With none, as from a judge, the margin decides."""
    if rating.pair.single:
        raise ValueError("A rating of one output chooses nothing.")
    return rating.choice or _by_totals(rating)


def vote(rating: RatingRecord) -> Choice | None:
    """The verdict, or None for a single output, and where the rater's own totals overrule it."""
    if rating.pair.single:
        return None
    choice = verdict(rating)
    checked = choice in SIDES and rating.pair.sheet.totals_overrule
    return None if checked and _by_totals(rating) not in (choice, "tie") else choice


def preferences(ratings: Iterable[RatingRecord]) -> dict[int, Preference]:
    """Each rated pair's outcome, by the pair's id. Pass only the ratings that should count."""
    by_pair: dict[int, list[RatingRecord]] = defaultdict(list)
    flagged_items = set()
    for rating in compared(ratings):
        by_pair[rating.pair.id].append(rating)
        if rating.flagged or rating.pair.flagged_in_skip:
            flagged_items.add(rating.pair.item)

    def outcome(of_pair: list[RatingRecord]) -> Preference:
        if of_pair[0].pair.item in flagged_items:
            return "flagged"
        if of_pair[0].pair.identical:
            return "identical"
        return _decided(of_pair) or "no_majority"

    return {pair: outcome(of_pair) for pair, of_pair in by_pair.items()}


def favoured(lead: float, margin: float = MARGIN) -> Choice:
    """The side that the first output's lead in points favours."""
    # Rounded, so that a lead of exactly the margin is not lost to floating point.
    if not (lead := round(lead, 9)) or abs(lead) < round(margin, 9):
        return "tie"
    return "first" if lead > 0 else "second"


def _decided(ratings: Sequence[RatingRecord]) -> Choice | None:
    """By a majority. Once a pair is adjudicated, two or more votes that lead all others will do.

    Otherwise no fourth rater could settle a pair that three left undecided.
    """
    if not (counted := Counter(filter(None, map(vote, ratings))).most_common()):
        return None
    (leader, count), *others = counted
    leads = count > max((votes for _, votes in others), default=1)
    adjudicated = any(rating.adjudicates for rating in ratings)
    return leader if count * 2 > len(ratings) or (adjudicated and leads) else None


def _by_totals(rating: RatingRecord) -> Choice:
    if not (sides := adjusted_scores(rating)):
        return "tie"
    return favoured(sides[0]["total"] - sides[1]["total"], rating.pair.sheet.margin)
