"""A study's results as plain values. `low` and `high` bound a 95% interval, where there is one."""

from dataclasses import dataclass, field

from .records import StudyKind

OVERALL = "Overall"
ALL_LEVELS = "all"


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    items: int


@dataclass(frozen=True)
class Score(Estimate):
    """A mean. `dimension` is D1 to D4, "total", or OVERALL, whose `level` names its L1 mode."""

    system: str
    level: str
    dimension: str
    conflict_beta: float


@dataclass(frozen=True)
class Difference(Estimate):
    """The first system's score minus the second's, where one rater saw both side by side."""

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
class Bias(Estimate):
    """How often the `side` ("longer" or "left") won, of the `choices` that picked an output."""

    side: str
    choices: int


@dataclass(frozen=True)
class Panel:
    """The results from the people, or from one judge.

    `scores` and `differences` use the report's `conflict_beta`. `other_betas` repeats with 0 and
    1 the scores that depend on it. `flagged` counts ratings; `identical` and `anchor_not_shown`
    count pairs. `plain_scores` are from a judge that gave one score in place of the rubric's.
    """

    name: str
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
class Report:
    study: str
    kind: StudyKind
    systems: list[str]
    pairs: int
    excluded_raters: list[str]
    conflict_beta: float
    margin: float
    panels: list[Panel]
    missing: list[Missing]
    checks: Checks | None = None
    erased_raters: int = 0
    erased_after_unblinding: int = 0
    descriptions: dict[str, str] = field(default_factory=dict)
    resamples: int = 0  # no interval here is resampled; programs that read the field still find it
