"""Everything that statistics need of one study, as plain values.

`graftlab.annotation.loading` reads them from a store. Practice pairs, attention checks, skips
and drafts are never among them.
"""

from dataclasses import dataclass
from typing import Literal

from graftlab.engine.canvas import Level

StudyKind = Literal["rubric", "preference"]
RaterKind = Literal["person", "judge"]
Choice = Literal["first", "second", "tie", "both_bad"]


@dataclass(frozen=True, slots=True)
class OutputRecord:
    """`length` counts the characters that a reader sees."""

    id: int
    system: str
    length: int


@dataclass(frozen=True, slots=True)
class PairRecord:
    """Two outputs for one item. `first` is from the earlier of `StudyRecords.systems`.

    `level` is None where the canvas has no anchor or mixes levels. `move` names an L3 item's
    function. `anchor_shown` is False where an output lacked its marker, so neither showed it.
    `flagged_in_skip` says that a rater who is not excluded flagged the item and skipped it.
    """

    id: int
    item: str
    level: Level | None
    move: str | None
    first: OutputRecord
    second: OutputRecord
    identical: bool = False
    anchor_shown: bool = True
    flagged_in_skip: bool = False


@dataclass(frozen=True, slots=True)
class RaterRecord:
    """`label` is unique in the study. `excluded_after_unblinding` implies `excluded`."""

    id: int
    label: str
    kind: RaterKind = "person"
    excluded: bool = False
    excluded_after_unblinding: bool = False
    included_after_unblinding: bool = False


@dataclass(frozen=True, slots=True)
class RatingRecord:
    """A rater's latest rating of a pair. A rater rates at most one pair of an item.

    Scores are raw, in the order of `rubric.criteria(pair.level)`, and None where the pair was
    rated by preference only. `conflict` holds C1 to C3, for scored L2 pairs. Only a judge may
    leave `choice` as None.
    """

    pair: PairRecord
    rater: RaterRecord
    first_on_left: bool
    choice: Choice | None
    first_scores: tuple[int, ...] | None = None
    second_scores: tuple[int, ...] | None = None
    conflict: tuple[int, ...] | None = None
    flagged: bool = False
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class StudyRecords:
    """`systems` are codes until the study is unblinded. `ratings` include excluded raters'."""

    name: str
    kind: StudyKind
    systems: tuple[str, ...]
    unblinded: bool
    raters: tuple[RaterRecord, ...]
    pairs: tuple[PairRecord, ...]
    ratings: tuple[RatingRecord, ...]
