"""Everything that statistics need of one study, as plain values.

`study/loading.py` reads them from a store. Practice pairs, attention checks, skips
and drafts are never among them.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..engine.canvas.notation import Level
from .rubric import Choice as Choice
from .rubric import Rubric, Sheet, paper_rubric
from .rubric import StudyKind as StudyKind

Design = Literal["all-pairs", "baseline", "sampled", "single"]
# A script uses a link and fills places as a person does, but is reported apart.
RaterKind = Literal["person", "scripted", "judge"]
# Which pass mark a rater missed, if any.
Failure = Literal["", "practice", "checks"]
# In the order that people get them.
Sample = Literal["priority", "random", "rest"]


@dataclass(frozen=True, slots=True)
class OutputRecord:
    """`length` counts the characters that a reader sees. `draw` numbers its system's seeds."""

    id: int
    system: str
    length: int
    draw: int = 0


@dataclass(frozen=True, slots=True)
class PairRecord:
    """Two outputs for one item. `first` is from the earlier of `StudyRecords.systems`.

    In the single design there is one output, which is both `first` and `second`.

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
    extra_raters: int = 0
    mixes_moves: bool = False
    rubric: Rubric = field(default_factory=paper_rubric)

    @property
    def single(self) -> bool:
        return self.first.id == self.second.id

    @property
    def outputs(self) -> tuple[OutputRecord, ...]:
        return (self.first,) if self.single else (self.first, self.second)

    @property
    def sheet(self) -> Sheet:
        """What its scores, where it has any, were given by."""
        if self.mixes_moves:
            return self.rubric.sheet(None)
        return self.rubric.sheet(self.level, self.move)


@dataclass(frozen=True, slots=True)
class RaterRecord:
    """`label` is unique in the study. `excluded_after_unblinding` implies `excluded`.

    A rater who was screened out is excluded too.
    """

    id: int
    label: str
    kind: RaterKind = "person"
    excluded: bool = False
    excluded_after_unblinding: bool = False
    included_after_unblinding: bool = False
    screened_out: Failure = ""


@dataclass(frozen=True, slots=True)
class RatingRecord:
    """A rater's latest rating of a pair. A person may rate several pairs of an item.

    Scores are raw, in the order of `pair.sheet.criteria`, and None where the pair was rated by
    preference only. `conflict` follows `pair.sheet.conflict`. `answers` has each output's yes/no
    answers, as 1 or 0. A single output has no choice, no sides and no second scores.

    A judge rates every pair, with the means of its runs and no sides. It leaves `choice` as None
    or, where it used no rubric, gives `overall`: each output's score, from 10 to 100.

    A rating `adjudicates` if it was asked for because the pair's earlier raters disagreed.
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
    overall: tuple[float, ...] | None = None
    answers: tuple[dict[str, float], ...] = field(default=(), hash=False)
    aspects: dict[str, Choice] = field(default_factory=dict, hash=False)
    adjudicates: bool = False


@dataclass(frozen=True, slots=True)
class JudgementRecord:
    """One run of a judge on one output or, where `output` is None, on an item's ConflictScore.

    `scores` are ordered as a rating's are, or with `overall` are one score from 1 to 10, or are
    None with the reason in `missing`. `answers` has the yes/no answers, and each aspect's score
    from 1 to 10.
    """

    rater: RaterRecord
    item: str
    output: int | None
    run: int
    scores: tuple[float, ...] | None
    missing: str = ""
    overall: bool = False
    answers: dict[str, float] = field(default_factory=dict, hash=False)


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
    design: Design = "all-pairs"
    rubric: Rubric = field(default_factory=paper_rubric)
    raters_per_pair: int = 3
    pairs_per_item: int | None = None
    # How often a rater may meet one item. None is no limit.
    meetings: int | None = 1
    # By system: its outputs for each item.
    seeds: dict[str, int] = field(default_factory=dict)
    # By item: the other fields of its row.
    item_fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    instructions: str = ""
    # How many there are of each exercise, and how many a rater must get right.
    practice: int = 0
    checks: int = 0
    practice_pass: int = 0
    check_pass: int = 0
    # Where the items are a random subset: of how many, stratified by which fields, and the seed.
    sampling: dict[str, Any] | None = None
    dropped_pairs: int = 0
    # The kinds of event in its log.
    logged: frozenset[str] = frozenset()
