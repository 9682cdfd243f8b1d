"""The one place where a stored pair becomes what a rater may see, and sides map back.

A view holds no system, database id, seed, timing or role, and nothing of another rater's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from ...engine.canvas.notation import Anchor, Canvas, Fixed, Level, parse_canvas
from .. import rubric
from ..records import Choice
from ..storage.schema import Assignment, Output, Rating, Study, StudyItem

Side = Literal["A", "B", "tie", "both_bad"]
T = TypeVar("T")


@dataclass
class BlindPair:
    study: Study
    assignment: Assignment
    item: StudyItem
    first: Output
    second: Output

    @cached_property
    def canvas(self) -> Canvas:
        return parse_canvas(self.item.canvas)

    @cached_property
    def scored_as(self) -> tuple[Level, str | None] | None:
        return rubric.scored_as(self.study.kind, self.item.canvas)

    @property
    def needs_conflict(self) -> bool:
        return self.scored_as == ("L2", None) and self.assignment.conflict is None

    def swap(self, one: T, other: T) -> tuple[T, T]:
        """Turn (first, second) into (A, B), or back."""
        return (one, other) if self.assignment.first_on_left else (other, one)

    def choices(self) -> dict[Side, Choice]:
        left: Choice
        right: Choice
        left, right = self.swap("first", "second")
        return {"A": left, "B": right, "tie": "tie", "both_bad": "both_bad"}

    def side_of(self, choice: Choice | None) -> Side | None:
        return next((side for side, meant in self.choices().items() if meant == choice), None)

    def view(self, saved: Rating | None) -> dict[str, Any]:
        front = (self.item.extra or {}).get("reference_front")
        view = {
            "key": self.assignment.key,
            "revision": self.assignment.revision,
            "prompt": self.item.prompt,
            "canvas": [_canvas_part(part) for part in self.canvas.parts],
            "conflict": self.assignment.conflict,
            "draft": self.assignment.draft,
            "saved": saved and self._as_entered(saved),
        }
        if self.needs_conflict:
            return {
                **view,
                "reference_front": front if isinstance(front, str) else None,
                "criteria": [vars(criterion) for criterion in rubric.conflict_criteria()],
            }
        scored_as = self.scored_as
        return {
            **view,
            "outputs": dict(zip("AB", self.swap(*self._shown_outputs()), strict=True)),
            "criteria": [vars(c) for c in rubric.criteria(*scored_as)] if scored_as else [],
            "rules": [vars(rule) for rule in rubric.zero_rules(*scored_as)] if scored_as else [],
        }

    def _as_entered(self, rating: Rating) -> dict[str, Any]:
        left, right = self.swap(rating.first_scores or {}, rating.second_scores or {})
        return {
            "scores": {"A": left, "B": right},
            "choice": self.side_of(rating.choice),
            "flagged": rating.flagged,
            "comment": rating.comment,
            "seconds": rating.seconds,
        }

    def _shown_outputs(self) -> list[list[dict[str, Any]]]:
        outputs = self.first, self.second
        # A mark on one side alone would tell which system leaves its markers out.
        marked = all(output.marks is not None for output in outputs)
        return [
            _marked_text(output.text, (output.marks or []) if marked else [], self.canvas.anchors)
            for output in outputs
        ]


def _canvas_part(part: Any) -> dict[str, Any]:
    if isinstance(part, Anchor):
        texts = part.phrases if part.kind == "include" else [part.directive]
        return {"kind": part.kind, "texts": texts}
    return {"kind": "fixed", "texts": [part.text]} if isinstance(part, Fixed) else {"kind": "gap"}


def _marked_text(text: str, marks: list[int], anchors: list[Anchor]) -> list[dict[str, Any]]:
    """Built from text and marks alone, so that an imported output has the same form as ours."""
    bounds = [*marks, len(text)]
    parts: list[dict[str, Any]] = [{"kind": "text", "text": text[: bounds[0]]}]
    for anchor, start, end in zip(anchors, bounds, bounds[1:], strict=False):
        piece = text[start:end]
        literal = "" if anchor.hidden else anchor.text.strip()
        kept = literal if piece.startswith(literal) else ""
        parts.append({"kind": anchor.kind, "text": kept})
        parts.append({"kind": "text", "text": piece.removeprefix(kept)})
    return parts
