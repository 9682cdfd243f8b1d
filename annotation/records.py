"""Everything that statistics need of one study, as plain values.

`study/loading.py` reads them from a store. Practice pairs, attention checks, skips
and drafts are never among them.
"""

from dataclasses import dataclass, field
from typing import Literal

from ..engine.canvas.notation import Level

StudyKind = Literal["rubric", "preference"]
RaterKind = Literal["person", "judge"]
Choice = Literal["first", "second", "tie", "both_bad"]
# In the order that people get them.
Sample = Literal["priority", "random", "rest"]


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
    function. `anchor_shown` is False where an output lacked its marker, so people saw neither's.
    `flagged_in_skip` says that a rater who is not excluded flagged the item and skipped it.
    `sample` is "random" unless the study was prioritised.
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
    sample: Sample = "random"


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
    """A rater's latest rating of a pair. A person rates at most one pair of an item.

    Scores are raw, in the order of `rubric.criteria(pair.level)`, and None where the pair was
    rated by preference only. `conflict` holds C1 to C3, for scored L2 pairs.

    A judge rates every pair, with the means of its runs and no sides. It leaves `choice` as None
    or, where it used no rubric, gives `overall`: the two outputs' scores, from 10 to 100.
    """

    pair: PairRecord
    rater: RaterRecord
    first_on_left: bool | None
    choice: Choice | None
    first_scores: tuple[float, ...] | None = None
    second_scores: tuple[float, ...] | None = None
    conflict: tuple[float, ...] | None = None
    flagged: bool = False
    seconds: float = 0.0
    overall: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class JudgementRecord:
    """One run of a judge on one output or, where `output` is None, on an item's ConflictScore.

    `scores` are ordered as a rating's are, or are one score from 1 to 10, or are None with the
    reason in `missing`.
    """

    rater: RaterRecord
    item: str
    output: int | None
    run: int
    scores: tuple[float, ...] | None
    missing: str = ""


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
    judgements: tuple[JudgementRecord, ...] = ()
    erased_raters: int = 0
    erased_after_unblinding: int = 0
    # What each system is, by its name. Empty until the study is unblinded.
    descriptions: dict[str, str] = field(default_factory=dict)
