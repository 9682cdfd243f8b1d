"""The scoring rubric: its criteria, its gate and cap rules, and the conflict adjustment.

Points follow Tables 10, 12 and 13 of the Graft paper. The wording is ours, in data/rubric.toml.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from ..engine.canvas.notation import Canvas, Level, parse_canvas
from ..engine.common.errors import InputError
from .records import StudyKind

DIMENSIONS = {
    "D1": "Local execution",
    "D2": "Integration",
    "D3": "Boundary",
    "D4": "Global quality",
}
CONFLICT_BETA = 0.5
L2_D2_POINTS = 25

# Stored beside an L2 output's scores as 1 or 0. It earns no points; it caps D3b.
META_COMMENTARY = "meta_commentary"
# A judge's one score, where it uses no rubric.
OVERALL_SCORE = "overall"


@dataclass(frozen=True)
class Criterion:
    key: str
    name: str
    points: int
    description: str
    guide: str

    @property
    def dimension(self) -> str:
        return self.key[:2]


@dataclass(frozen=True)
class ZeroRule:
    """When the field `when` has the value `equals`, the criterion `zeroes` scores 0."""

    when: str
    equals: int
    zeroes: str


# An earlier release rated such a move by preference only, so its ratings may have no scores.
FREE_TEXT_MOVE = ("L3", None)


def rubric_of(canvas: Canvas) -> tuple[Level, str | None] | None:
    """The level and L3 move to score a canvas by, or None if it is for preference only.

    A move in free text has no name, and so the general D1.
    """
    if canvas.level != "L3":
        return (canvas.level, None) if canvas.level else None
    moves = {anchor.directive for anchor in canvas.anchors}
    return ("L3", canvas.anchors[0].name) if len(moves) == 1 else None


def scored_as(kind: StudyKind, notation: str) -> tuple[Level, str | None] | None:
    """As `rubric_of`, but a preference study scores nothing."""
    return rubric_of(parse_canvas(notation)) if kind == "rubric" else None


@lru_cache(maxsize=1024)
def level_and_move(notation: str) -> tuple[Level | None, str | None]:
    """What a canvas is reported under, whether or not it can be scored."""
    canvas = parse_canvas(notation)
    return rubric_of(canvas) or (canvas.level, None)


@cache
def criteria(level: Level, move: str | None = None) -> tuple[Criterion, ...]:
    """The level's criteria, D1a first. Every L3 move has the same keys and points."""
    tables = _tables()
    rows = {**tables[level[:2]], **tables.get(level, {}), **(tables["moves"][move] if move else {})}
    return tuple(Criterion(key, **rows[key]) for key in sorted(rows))


def conflict_criteria() -> tuple[Criterion, ...]:
    return tuple(Criterion(key, **row) for key, row in _tables()["conflict"].items())


def zero_rules(level: Level, move: str | None) -> tuple[ZeroRule, ...]:
    if level == "L2":
        return (ZeroRule(META_COMMENTARY, 1, "D3b"),)
    return (ZeroRule("D1a", 0, "D1b"),) if move == "rhetorical question" else ()


def check_scores(level: Level, move: str | None, scores: Any) -> dict[str, int]:
    """One output's complete scores, with the gate and cap rules applied."""
    if not isinstance(scores, Mapping):
        raise InputError("The scores are missing. Score every criterion.")
    scores = dict(scores)
    for rule in zero_rules(level, move):
        if scores.get(rule.when) == rule.equals:
            scores[rule.zeroes] = 0
    if level != "L2":
        return _check_points(criteria(level, move), scores)
    meta_commentary = scores.pop(META_COMMENTARY, 0)
    if meta_commentary not in (0, 1):
        raise InputError(f"{META_COMMENTARY} must be 1 or 0.")
    return {**_check_points(criteria(level), scores), META_COMMENTARY: int(meta_commentary)}


def check_conflict(parts: Any) -> dict[str, int]:
    if not isinstance(parts, Mapping):
        raise InputError("The ConflictScore is missing. Score its three parts.")
    return _check_points(conflict_criteria(), parts)


def check_overall(scores: Mapping[str, Any]) -> dict[str, float]:
    score: Any = scores.get(OVERALL_SCORE)
    if len(scores) != 1 or type(score) not in (int, float) or not 1 <= score <= 10:
        raise InputError(f"{OVERALL_SCORE} must be one number from 1 to 10.")
    return {OVERALL_SCORE: score}


def dimension_scores(level: Level, scores: Sequence[float]) -> dict[str, float]:
    """Raw D1 to D4, from scores in the order of `criteria(level)`."""
    totals: dict[str, float] = dict.fromkeys(DIMENSIONS, 0)
    for criterion, score in zip(criteria(level), scores, strict=True):
        totals[criterion.dimension] += score
    return totals


def adjusted_d2(raw: float, conflict: float, beta: float = CONFLICT_BETA) -> float:
    """L2's D2, with some of its lost points given back where the style clashes with its context."""
    limits = (("raw", raw, L2_D2_POINTS), ("conflict", conflict, 100), ("beta", beta, 1))
    for name, value, most in limits:
        if not 0 <= value <= most:
            raise InputError(f"{name} must be between 0 and {most}, not {value}.")
    return raw + (L2_D2_POINTS - raw) * conflict / 100 * beta


def _check_points(wanted: Sequence[Criterion], scores: Mapping[str, Any]) -> dict[str, int]:
    if unknown := set(scores) - {criterion.key for criterion in wanted}:
        raise InputError(f"{min(unknown)!r} is not a criterion of this item. Remove it.")
    for criterion in wanted:
        score = scores.get(criterion.key)
        if type(score) is not int or not 0 <= score <= criterion.points:
            raise InputError(
                f"{criterion.key} ({criterion.name}) needs a whole number "
                f"from 0 to {criterion.points}."
            )
    return {criterion.key: scores[criterion.key] for criterion in wanted}


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads((files("graftlab.annotation") / "data/rubric.toml").read_text("utf-8"))
