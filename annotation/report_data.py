"""A study's results as plain values. `low` and `high` bound a 95% interval, where there is one."""

from dataclasses import dataclass, field
from typing import Literal

from .records import Design, StudyKind

OVERALL = "Overall"
ALL_LEVELS = "all"

# "plain" is a judge's one score, where it used no rubric. "ranking" is the win chance of `Rank`.
MeasureKind = Literal["votes", "ranking", "total", "plain", "dimension", "question", "aspect"]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    items: int


@dataclass(frozen=True)
class Rank(Estimate):
    """A win chance from 0 to 1, with its Bradley-Terry `strength` in log odds, or a mean total.

    `reason` says why there is no interval, where there is none.
    """

    system: str
    strength: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class PairedTest(Estimate):
    """For votes and aspects the first system's win rate, and otherwise its lead over the second.

    They `differ` where `p_holm` is below 0.05. A yes/no question names neither as `better`.
    """

    first: str
    second: str
    kind: MeasureKind
    measure: str
    p: float | None
    p_holm: float | None
    differs: bool
    better: str | None

    @property
    def decides(self) -> bool:
        """Whether it is about the whole answer, and so bears on who won."""
        return self.kind in ("votes", "ranking", "total", "plain")


@dataclass(frozen=True)
class Group:
    """The results on the items whose field has this `value`."""

    value: str
    items: int
    ranking: list[Rank]
    totals: list[Rank]


@dataclass(frozen=True)
class ScoreRange:
    """Of a dimension or the "total". `adjusted` says that the ConflictScore raises it."""

    level: str
    dimension: str
    least: int
    most: int
    adjusted: bool


@dataclass(frozen=True)
class Score(Estimate):
    """A mean. `dimension` is a key of the rubric, "total", or OVERALL.

    OVERALL's `level` names its L1 mode. A rubric that is the same for all items has ALL_LEVELS.
    """

    system: str
    level: str
    dimension: str
    conflict_beta: float


@dataclass(frozen=True)
class Difference(Estimate):
    """The first system's score minus the second's, as `ItemMeans.lead` pairs them."""

    first: str
    second: str
    level: str
    dimension: str


@dataclass(frozen=True)
class WinRate(Estimate):
    """The first system's share of the votes, from 0 to 1. A tie or both-bad counts half.

    `votes` counts first, second, tie, both_bad and dropped. `preferences` counts the pairs by
    the outcomes of `votes.Preference`. `level` may be ALL_LEVELS.
    """

    first: str
    second: str
    level: str
    votes: dict[str, int]
    preferences: dict[str, int]


@dataclass(frozen=True)
class AspectRate(Estimate):
    """As WinRate, for one aspect of the rubric."""

    first: str
    second: str
    aspect: str
    votes: dict[str, int]


@dataclass(frozen=True)
class Bias(Estimate):
    """How often the `side` ("longer" or "left") won, of the `choices` that picked an output."""

    side: str
    choices: int


@dataclass(frozen=True)
class Panel:
    """The results from the people, from the scripted raters, or from one judge.

    `winner` is shown to be better than every other system. `answers` are shares of yes.
    `scores` and `differences` use the report's `conflict_beta`. `other_betas` repeats with 0 and
    1 the scores that depend on it. `flagged` counts ratings; `identical` and `anchor_not_shown`
    count pairs. `plain_scores` are from a judge that gave one score in place of the rubric's.
    """

    name: str
    conclusion: list[str]
    winner: str | None
    ranked_by: Literal["votes", "total"]
    ranking: list[Rank]
    tests: list[PairedTest]
    groups: list[Group]
    raters: int
    ratings: int
    items: int
    pairs: int
    flagged: int
    identical: int
    anchor_not_shown: int
    scores: list[Score]
    other_betas: list[Score]
    differences: list[Difference]
    win_rates: list[WinRate]
    biases: list[Bias]
    plain_scores: list[Score]
    answers: list[Score]
    aspects: list[AspectRate]


@dataclass(frozen=True)
class Missing:
    """Of a judge's `runs` on a system's outputs, those that gave no score, by reason.

    `system` is None for ConflictScores, which belong to the item.
    """

    judge: str
    system: str | None
    runs: int
    reasons: dict[str, int]


@dataclass(frozen=True)
class CheckMean(Estimate):
    """`measure` is a name of `checks.measures.MEASURES`."""

    system: str
    level: str
    measure: str


@dataclass(frozen=True)
class CheckDifference(Estimate):
    """The first system's measure minus the second's, item by item."""

    first: str
    second: str
    level: str
    measure: str


@dataclass(frozen=True)
class Checks:
    """The automatic checks. `note` says why some are left out, if they are."""

    means: list[CheckMean]
    differences: list[CheckDifference]
    note: str = ""


@dataclass(frozen=True)
class Length:
    """Means over a system's outputs. In an `empty` one, it added nothing to the canvas."""

    system: str
    outputs: int
    words: float
    median_words: float
    characters: float
    empty: int


@dataclass(frozen=True)
class Report:
    """`conclusion` is the first panel's. `by` is the field that groups the items, out of `fields`.

    `names` gives the name of each key of the rubric.
    """

    study: str
    conclusion: list[str]
    kind: StudyKind
    design: Design
    systems: list[str]
    pairs: int
    excluded_raters: list[str]
    screened_out: int
    conflict_beta: float
    margin: float
    by: str | None
    fields: list[str]
    names: dict[str, str]
    ranges: list[ScoreRange]
    panels: list[Panel]
    missing: list[Missing]
    checks: Checks | None = None
    lengths: list[Length] = field(default_factory=list)
    erased_raters: int = 0
    erased_after_unblinding: int = 0
    descriptions: dict[str, str] = field(default_factory=dict)
    resamples: int = 0  # no interval here is resampled; programs that read the field still find it

    @property
    def focus(self) -> str:
        """The system to set the others against: the baseline, or else the best."""
        ranking = self.panels[0].ranking if self.panels and self.design != "baseline" else []
        return ranking[0].system if ranking else self.systems[0]
