"""The one place where a stored pair becomes what a rater may see, and sides map back.

A view holds no system, database id, seed, timing or role, and nothing of another rater's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ...engine.common.errors import InputError
from ..records import Choice
from ..rubric import Sheet
from ..storage.schema import Assignment, Rating, Study, StudyItem
from ..study.lifecycle import study_rubric
from .entries import RatingForm, Side, answers_in
from .showing import MarkedText, sheet_of, shown_item, shown_question, shown_questions

T = TypeVar("T")


@dataclass
class BlindPair:
    """`outputs` are the first and the second or, in the single design, the only one."""

    study: Study
    assignment: Assignment
    item: StudyItem
    outputs: tuple[MarkedText, ...]

    @cached_property
    def sheet(self) -> Sheet:
        return sheet_of(study_rubric(self.study), self.item.canvas)

    @property
    def single(self) -> bool:
        return self.study.design == "single"

    @property
    def needs_conflict(self) -> bool:
        return bool(self.sheet.conflict) and self.assignment.conflict is None

    def swap(self, one: T, other: T) -> tuple[T, T]:
        """Turn (first, second) into (A, B), or back."""
        return (other, one) if self.assignment.first_on_left is False else (one, other)

    def choices(self) -> dict[Side, Choice]:
        left: Choice
        right: Choice
        left, right = self.swap("first", "second")
        return {"A": left, "B": right, "tie": "tie", "both_bad": "both_bad"}

    def side_of(self, choice: Choice | None) -> Side | None:
        return next((side for side, meant in self.choices().items() if meant == choice), None)

    def by_side(self, first: T, second: T) -> dict[str, T]:
        return (
            {"A": first} if self.single else dict(zip("AB", self.swap(first, second), strict=True))
        )

    def judgement_in(self, entry: RatingForm) -> dict[str, Any]:
        """A complete entry's scores and choices, as the columns of a rating."""
        if self.needs_conflict:
            raise InputError("Give the ConflictScore first.")
        sheet, choices = self.sheet, self.choices()
        if self.single:
            return {"first_scores": sheet.check_scores(entry.scores.get("A"))}
        if entry.choice is None:
            raise InputError("Choose A, B, a tie or both bad.")
        columns: dict[str, Any] = {"choice": choices[entry.choice]}
        if sheet.scored:
            scores = (sheet.check_scores(entry.scores.get(side)) for side in ("A", "B"))
            columns["first_scores"], columns["second_scores"] = self.swap(*scores)
        if sheet.aspects:
            aspects = {key: choices[side] for key, side in entry.aspects.items()}
            columns["aspects"] = sheet.check_aspects(aspects)
        return columns

    def view(self, saved: Rating | None) -> dict[str, Any]:
        """`saved` is the current rating of a rated pair. `entry` is what the form should show."""
        assignment = self.assignment
        outputs = self.outputs if self.single else self.swap(*self.outputs)
        view = {
            "key": assignment.key,
            "revision": assignment.revision,
            "version": assignment.version,
            "state": "open" if assignment.state == "lapsed" else assignment.state,
            "conflict": assignment.conflict,
            "draft": assignment.draft,
            "saved": saved and self.as_entered(saved),
            "submitted": saved and self.form_of(saved),
            "entry": self.entry(saved),
            **shown_item(
                self.item.prompt, self.item.canvas, [] if self.needs_conflict else outputs
            ),
        }
        if not self.needs_conflict:
            return view | shown_questions(study_rubric(self.study), self.item.canvas, self.single)
        front = (self.item.extra or {}).get("reference_front")
        return view | {
            "reference_front": front if isinstance(front, str) else None,
            "criteria": [shown_question(part) for part in self.sheet.conflict],
        }

    def entry(self, saved: Rating | None) -> dict[str, Any]:
        """The server's copy of the form: the draft if there is one, or else the saved rating."""
        latest = self.assignment.draft or (self.form_of(saved) if saved else {})
        conflict = self.assignment.conflict or latest.get("conflict")
        return answers_in(latest | {"conflict": conflict}) | {"seconds": latest.get("seconds", 0)}

    def as_entered(self, rating: Rating) -> dict[str, Any]:
        return {
            "scores": self.by_side(rating.first_scores or {}, rating.second_scores or {}),
            "aspects": {key: self.side_of(one) for key, one in (rating.aspects or {}).items()},
            "choice": self.side_of(rating.choice),
            "flagged": rating.flagged,
            "comment": rating.comment,
            "seconds": rating.seconds,
        }

    def feedback(self) -> dict[str, Any]:
        """What was expected of a practice pair."""
        feedback = {"answer": self.side_of(self.item.answer), "why": self.item.explanation}
        if not (known := self.item.expected):
            return feedback
        return feedback | {"scores": self.by_side(known.get("first", {}), known.get("second", {}))}

    def form_of(self, rating: Rating) -> dict[str, Any]:
        """A zero that a rule gave is not the rater's own, so an edit does not begin from it."""
        form = self.as_entered(rating)
        form["conflict"] = self.assignment.conflict
        for side, scores in form["scores"].items():
            ruled = {r.zeroes for r in self.sheet.rules if scores.get(r.when) == r.equals}
            form["scores"][side] = {key: n for key, n in scores.items() if key not in ruled}
        return form
