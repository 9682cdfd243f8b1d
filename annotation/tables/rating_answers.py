"""Read the scores and choices in a row of imported ratings."""

import re
from collections.abc import Sequence

from ...engine.common.errors import InputError
from ...engine.common.tables import column_key
from ..rubric import Criterion, Sheet
from .cell_values import is_missing, plain

_YES_NO = {"yes": 1, "y": 1, "true": 1, "on": 1, "no": 0, "n": 0, "false": 0}
_WHOLE = re.compile(r"(\d{1,6})([.,]0+)?(\s*[-–:=(.)]\s*[^\d\s].*|\s+[^\d\s%/].*)?")  # "4 - Good"
_SIDE = re.compile(r"(?:model|system|text|output|response|answer|option)?(.+?)(?:isbetter)?")
_CHOICES = {
    **dict.fromkeys(("a", "1", "left", "first"), "a"),
    **dict.fromkeys(("b", "2", "right", "second"), "b"),
    **dict.fromkeys(("tie", "equal", "same", "draw", "both", "bothgood", "nopreference"), "tie"),
    **dict.fromkeys(("bothbad", "tiebothbad", "neither"), "both_bad"),
}


class IncompleteError(Exception):
    """The rater left something unanswered."""


class NoColumnError(Exception):
    """The file has no column for something that the study asks."""

    def __init__(self, name: str) -> None:
        self.name = name.removeprefix("of_")


def is_blank(cell: str) -> bool:
    return is_missing(plain(cell), labels=True) or plain(cell) == "-"


def is_yes(cell: str) -> bool:
    return plain(cell) == "1" or _YES_NO.get(plain(cell)) == 1


def choice_in(cell: str) -> str | None:
    """One of a, b, tie and both_bad, or None where the cell is none of their spellings."""
    word = _SIDE.fullmatch(column_key(re.sub(r"[.,]0+$", "", cell.strip())))
    return _CHOICES.get(word[1]) if word and not plain(cell).startswith("-") else None


def read_scores_of(row: dict[str, str], prefix: str, sheet: Sheet) -> tuple[dict[str, int], bool]:
    """One output's scores, and whether a rule of the rubric changed any."""
    given = _given(row, prefix, sheet.criteria + sheet.questions)
    zeroed = {rule.zeroes for rule in sheet.rules if given.get(rule.when) == rule.equals}
    needed = [c for c in sheet.criteria + sheet.questions if not c.optional and c.key not in zeroed]
    require(row, [prefix + criterion.key for criterion in needed])
    scores = sheet.check_scores(given)
    return scores, not scores.items() >= given.items()


def read_conflict(row: dict[str, str], sheet: Sheet) -> dict[str, int] | None:
    if not (given := _given(row, "of_", sheet.conflict)):
        return None
    require(row, [f"of_{part.key}" for part in sheet.conflict])
    return sheet.check_conflict(given)


def require(row: dict[str, str], names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in row]:
        raise NoColumnError(absent[0])
    if any(is_blank(row[name]) for name in names):
        raise IncompleteError


def _given(row: dict[str, str], prefix: str, asked: Sequence[Criterion]) -> dict[str, int]:
    cells = ((criterion, row.get(prefix + criterion.key, "")) for criterion in asked)
    return {c.key: _score(cell, c) for c, cell in cells if not is_blank(cell)}


def _score(cell: str, criterion: Criterion) -> int:
    text = plain(cell)
    words = {plain(label): score for score, label in criterion.options if label}
    words |= _YES_NO if criterion.kind == "yes_no" else {}
    number = _WHOLE.fullmatch(text)
    score = int(number[1]) if number else words.get(text)
    if score is None or not criterion.least <= score <= criterion.points:
        raise InputError(
            f"{criterion.key} is {cell[:40]!r}. Give a whole number from {criterion.least} to "
            f"{criterion.points}, or the rubric's label for one."
        )
    return score
