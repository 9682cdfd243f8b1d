"""A study's rubric: what raters are asked about each item, and the rules for their answers.

`study/design/rubric_files.py` checks a user's file. The Graft paper's is data/rubrics/paper.toml.
"""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

from ..engine.canvas.notation import Anchor, Canvas, Level, parse_canvas
from ..engine.common.errors import InputError

StudyKind = Literal["rubric", "preference"]
Choice = Literal["first", "second", "tie", "both_bad"]
Section = Literal["criteria", "questions", "conflict", "aspects"]
About = Literal["before", "anchor", "after", "whole"]

RUBRICS = Path(__file__).parent / "data" / "rubrics"
CONFLICT_BETA = 0.5
L2_D2_POINTS = 25
# A judge's one score, where it uses no criteria.
OVERALL_SCORE = "overall"
# Of the range of the total, where a rubric names no margin.
_MARGIN_SHARE = 0.05


@dataclass(frozen=True)
class Criterion:
    """One thing that a rater is asked. A score is a whole number from `least` to `points`.

    `about` is the part of the answer that it concerns. An `optional` question counts as no
    where it is left out.
    """

    key: str
    name: str
    points: int
    description: str = ""
    guide: str = ""
    example: str = ""
    kind: Literal["points", "likert", "yes_no", "aspect"] = "points"
    least: int = 0
    labels: tuple[str, ...] = ()
    dimension: str = ""
    about: About = "whole"
    optional: bool = False

    @property
    def options(self) -> list[tuple[int, str]]:
        """The scores to offer, lowest first: a scale's every step, or those that the guide has."""
        if self.labels:
            return list(enumerate(self.labels, self.least))
        steps = (step.strip().partition(" ") for step in self.guide.split("·"))
        found = {int(score): words for score, _, words in steps if score.isdecimal()}
        if not found or (min(found), max(found)) != (0, self.points):  # a guide in free words
            found = _plain_steps(self.points)
        return sorted(found.items())


@dataclass(frozen=True)
class ZeroRule:
    """When the field `when` has the value `equals`, the criterion `zeroes` scores 0."""

    when: str
    equals: int
    zeroes: str


@dataclass(frozen=True)
class Sheet:
    """What is asked about one item. With nothing on it, a rater only chooses.

    `level` is None where every level has the same sheet. `questions` are answered 1 or 0, and
    earn no points. `conflict` is asked before the outputs are seen, and raises the dimension
    `adjusts`. A lead of `margin` in the totals decides where a rater made no choice, and with
    `totals_overrule` it also cancels a choice of the other side.
    """

    level: Level | None
    move: str | None
    criteria: tuple[Criterion, ...]
    questions: tuple[Criterion, ...]
    conflict: tuple[Criterion, ...]
    aspects: tuple[Criterion, ...]
    rules: tuple[ZeroRule, ...]
    dimensions: dict[str, str]
    adjusts: str
    margin: float
    totals_overrule: bool

    @property
    def scored(self) -> bool:
        return bool(self.criteria or self.questions)

    def dimension_scores(self, scores: Sequence[Any]) -> dict[str, Any]:
        """Each dimension's raw sum, from scores in the order of `criteria`."""
        totals = dict.fromkeys(self.dimensions, 0)
        for criterion, score in zip(self.criteria, scores, strict=True):
            totals[criterion.dimension] += score
        return totals

    def adjusted_scores(
        self, scores: Sequence[float], conflict: Sequence[float] | None, beta: float = CONFLICT_BETA
    ) -> dict[str, float]:
        """The dimensions, with any ConflictScore applied, and their "total"."""
        sums = self.dimension_scores(scores)
        if self.adjusts and conflict:
            clash = 100 * sum(conflict) / sum(part.points for part in self.conflict)
            most = self.bounds(self.adjusts)[1]
            sums[self.adjusts] = _raised(sums[self.adjusts], most, clash, beta)
        return {**sums, "total": sum(sums.values())}

    def bounds(self, dimension: str) -> tuple[int, int]:
        """The least and the most of a dimension, or of the "total"."""
        parts = [c for c in self.criteria if dimension in (c.dimension, "total")]
        return sum(c.least for c in parts), sum(c.points for c in parts)

    def check_scores(self, scores: Any) -> dict[str, int]:
        """One output's complete scores and answers, with the zero rules applied."""
        if not isinstance(scores, Mapping):
            raise InputError("The scores are missing. Score every criterion.")
        scores = {q.key: 0 for q in self.questions if q.optional} | dict(scores)
        for question in self.questions:
            if isinstance(scores.get(question.key), bool):
                scores[question.key] = int(scores[question.key])
        for rule in self.rules:
            if scores.get(rule.when) == rule.equals:
                scores[rule.zeroes] = 0
        return check_points(self.criteria + self.questions, scores)

    def check_conflict(self, parts: Any) -> dict[str, int]:
        if not isinstance(parts, Mapping):
            raise InputError("The ConflictScore is missing. Score each of its parts.")
        return check_points(self.conflict, parts)

    def check_aspects(self, choices: Any) -> dict[str, Choice]:
        choices = choices if isinstance(choices, Mapping) else {}
        _refuse_unknown(self.aspects, choices)
        for aspect in self.aspects:
            if choices.get(aspect.key) not in get_args(Choice):
                raise InputError(f"{aspect.name} needs a choice: one of the answers, or a tie.")
        return {aspect.key: choices[aspect.key] for aspect in self.aspects}


@dataclass(frozen=True, repr=False)
class Rubric:
    """`text` is the JSON that a study stores. Without `scoring`, only choices are asked for."""

    text: str
    scoring: bool = True

    @cached_property
    def tables(self) -> dict[str, Any]:
        return json.loads(self.text)

    @property
    def name(self) -> str:
        return self.tables.get("name", "")

    @property
    def instructions(self) -> str:
        return self.tables.get("instructions", "")

    @property
    def question(self) -> str:
        """Its own words for the overall choice, if it has any."""
        return self.tables.get("question", "")

    @property
    def by_level(self) -> bool:
        """Whether what is asked depends on an item's anchors."""
        moves = self.tables.get("moves", {}).values()
        return bool(self.tables.get("levels")) or any(move.get("criteria") for move in moves)

    @cached_property
    def dimensions(self) -> dict[str, str]:
        """The names of all its dimensions by their keys, whether or not this study scores them."""
        sheets = Rubric(self.text).sheets
        return {key: name for sheet in sheets for key, name in sheet.dimensions.items()}

    @property
    def notes(self) -> dict[str, str]:
        """What each dimension means."""
        own = {c.key: c.description for sheet in self.sheets for c in sheet.criteria}
        described = self.tables.get("dimensions", {}).items()
        notes = own | {key: row.get("description", "") for key, row in described}
        return {key: notes.get(key, "") for key in self.dimensions}

    @cached_property
    def own_directives(self) -> dict[str, dict[str, str]]:
        """By kind of anchor: the user's own styles and moves, and what each name stands for."""
        moves = self.tables.get("moves", {}).items()
        return {
            "style": self.tables.get("styles", {}),
            "discourse": {name: move["directive"] for name, move in moves if "directive" in move},
        }

    @property
    def sheets(self) -> list[Sheet]:
        if not self.by_level:
            return [self.sheet(None)]
        levels = [self.sheet(level) for level in (*get_args(Level), None)]
        return levels + [self.sheet("L3", move) for move in self.tables.get("moves", ())]

    def keys(self, section: Section) -> list[str]:
        return list({c.key: None for sheet in self.sheets for c in getattr(sheet, section)})

    def sheet(self, level: Level | None, move: str | None = None) -> Sheet:
        if (level, move) not in self._sheets:
            self._sheets[level, move] = self._build(*((level, move) if self.by_level else ()))
        return self._sheets[level, move]

    def sheet_for(self, notation: str) -> Sheet:
        """A canvas that mixes levels or moves gets only what is asked of every item."""
        canvas = _parsed(notation)
        return self.sheet(None) if _mixes_moves(canvas) else self.sheet(*self._place(canvas))

    def level_and_move(self, notation: str) -> tuple[Level | None, str | None]:
        """What a canvas is reported under. A move in free text has no name."""
        return self._place(_parsed(notation))

    def _place(self, canvas: Canvas) -> tuple[Level | None, str | None]:
        has_move = canvas.level == "L3" and not _mixes_moves(canvas)
        return canvas.level, self._move_of(canvas.anchors[0]) if has_move else None

    def _move_of(self, anchor: Anchor) -> str | None:
        own = self.own_directives["discourse"].items()
        return next((name for name, directive in own if directive == anchor.text), anchor.name)

    @cached_property
    def _sheets(self) -> dict[tuple[Level | None, str | None], Sheet]:
        return {}

    def _build(self, level: Level | None = None, move: str | None = None) -> Sheet:
        levels, moves = self.tables.get("levels", {}), self.tables.get("moves", {})
        layers = [self.tables, levels.get(level and level[:2]), levels.get(level), moves.get(move)]
        rows: dict[Section, dict[str, Any]] = {section: {} for section in get_args(Section)}
        adjusts = ""
        for layer in filter(None, layers):
            adjusts = layer.get("adjusts", adjusts) if self.scoring else ""
            for section, found in rows.items():
                found |= layer.get(section, {}) if self.scoring or section == "aspects" else {}
        asked = {s: tuple(_criterion(s, *row) for row in rows[s].items()) for s in rows}
        named = self.tables.get("dimensions", {})
        span = sum(c.points - c.least for c in asked["criteria"])
        return Sheet(
            level,
            move,
            **asked,
            rules=tuple(
                ZeroRule(when, equals, key)
                for key, row in rows["criteria"].items()
                for when, equals in row.get("zero_if", {}).items()
            ),
            dimensions={
                c.dimension: named[c.dimension].get("name", c.dimension)
                if c.dimension in named
                else c.name
                for c in asked["criteria"]
            },
            adjusts=adjusts,
            margin=self.tables.get("margin", _MARGIN_SHARE * span),
            totals_overrule=self.tables.get("totals_overrule", False),
        )


@cache
def paper_rubric() -> Rubric:
    return _built_in("paper")


@lru_cache(maxsize=64)
def stored_rubric(text: str, kind: StudyKind = "rubric") -> Rubric:
    """From a study's two columns. A study that stores none has the wording of its release."""
    return Rubric(text or _built_in("until-schema-3").text, scoring=kind == "rubric")


def check_overall(scores: Mapping[str, Any]) -> dict[str, float]:
    score: Any = scores.get(OVERALL_SCORE)
    if len(scores) != 1 or type(score) not in (int, float) or not 1 <= score <= 10:
        raise InputError(f"{OVERALL_SCORE} must be one number from 1 to 10.")
    return {OVERALL_SCORE: score}


def check_points(wanted: Sequence[Criterion], scores: Mapping[str, Any]) -> dict[str, int]:
    _refuse_unknown(wanted, scores)
    for criterion in wanted:
        score = scores.get(criterion.key)
        if type(score) is not int or not criterion.least <= score <= criterion.points:
            needed = f"a whole number from {criterion.least} to {criterion.points}"
            needed = "yes (1) or no (0)" if criterion.kind == "yes_no" else needed
            raise InputError(f"{criterion.key} ({criterion.name}) needs {needed}.")
    return {criterion.key: scores[criterion.key] for criterion in wanted}


def adjusted_d2(raw: float, conflict: float, beta: float = CONFLICT_BETA) -> float:
    """L2's D2, with some of its lost points given back where the style clashes with its context."""
    limits = (("raw", raw, L2_D2_POINTS), ("conflict", conflict, 100), ("beta", beta, 1))
    for name, value, most in limits:
        if not 0 <= value <= most:
            raise InputError(f"{name} must be between 0 and {most}, not {value}.")
    return _raised(raw, L2_D2_POINTS, conflict, beta)


def _raised(raw: float, most: float, conflict: float, beta: float) -> float:
    return raw + (most - raw) * conflict / 100 * beta


def _refuse_unknown(wanted: Sequence[Criterion], given: Mapping[str, Any]) -> None:
    if unknown := set(given) - {criterion.key for criterion in wanted}:
        raise InputError(f"{min(unknown)!r} is not a criterion of this item. Remove it.")


def _criterion(section: Section, key: str, row: dict[str, Any]) -> Criterion:
    shown = ("name", "description", "guide", "example", "about", "optional")
    fields: dict[str, Any] = {"name": key} | {name: row[name] for name in shown if name in row}
    if section == "aspects":
        return Criterion(key, points=10, least=1, kind="aspect", **fields)
    if section == "questions":
        return Criterion(key, points=1, kind="yes_no", guide="0 no · 1 yes", **fields)
    if section == "criteria":
        fields["dimension"] = row.get("dimension", key)
    if points := row.get("points"):
        guide = " · ".join(f"{score} {words}" for score, words in _plain_steps(points).items())
        fields.setdefault("guide", guide)
        return Criterion(key, points=points, **fields)
    labels = row.get("labels", ["worst", "best"])
    steps = row.get("scale", len(labels))
    if len(labels) < steps:  # only the ends are named
        labels = [labels[0], *[""] * (steps - 2), labels[1]]
    fields["guide"] = " · ".join(f"{n} {label}" for n, label in enumerate(labels, 1) if label)
    return Criterion(key, points=steps, least=1, kind="likert", labels=tuple(labels), **fields)


def _plain_steps(points: int) -> dict[int, str]:
    return {0: "none", (points + 1) // 2: "about half"} | {points: "full"}


def _built_in(name: str) -> Rubric:
    tables = tomllib.loads((RUBRICS / f"{name}.toml").read_text("utf-8"))
    return Rubric(json.dumps(tables, ensure_ascii=False))


def _mixes_moves(canvas: Canvas) -> bool:
    return canvas.level == "L3" and len({anchor.directive for anchor in canvas.anchors}) > 1


_parsed = lru_cache(maxsize=1024)(parse_canvas)
