"""What a practice pair or an attention check expects, and how many a rater must get right."""

import re
from math import ceil
from typing import Any

from ....engine.common.errors import InputError
from ...records import Design
from ...rubric import Sheet, check_points
from ..input_files import Exercise

_SIDES = {"a": "first", "b": "second"}
_WORDS = {"yes": 1, "true": 1, "no": 0, "false": 0}


def expected_scores(exercise: Exercise, sheet: Sheet) -> dict[str, dict[str, int]]:
    """From fields such as `a_fluency`, by "first" and "second". Any may be left out."""
    asked = {criterion.key.casefold(): criterion for criterion in sheet.criteria + sheet.questions}
    expected: dict[str, dict[str, int]] = {}
    for field, value in exercise.item.extra.items():
        side, _, key = field.casefold().partition("_")
        if side in _SIDES and key in asked and value not in (None, ""):
            score = check_points([asked[key]], {asked[key].key: _whole(value)})
            expected.setdefault(_SIDES[side], {}).update(score)
    return expected


def check_exercise(exercise: Exercise, sheet: Sheet, design: Design) -> None:
    """It must look like the study's own pairs, and have a right answer."""
    try:
        expected = expected_scores(exercise, sheet)
        if design != "single" and not (exercise.second and exercise.answer):
            raise InputError('it needs the outputs "a" and "b", and the right choice as "answer".')
        if design == "single" and (exercise.second or expected.keys() != {"first"}):
            keys = [criterion.key for criterion in sheet.criteria + sheet.questions] or ["KEY"]
            raise InputError(
                'in the single design it has one output, "a", and the scores that you expect, '
                f'such as "a_{keys[0]}".'
            )
    except InputError as error:
        raise InputError(f"The practice pair or check {exercise.item.id!r}: {error}") from error


def pass_mark(given: int | str | None, total: int, what: str) -> int:
    """From a count or a percentage. With neither it is 0, which stops nobody."""
    if given is None or given == "":
        return 0
    if match := re.fullmatch(r"([0-9]{1,6}) *(%?)", str(given).strip()):
        number = int(match[1])
        if number and not total:
            raise InputError(f"A pass mark was given, but the study has no {what}. Add them.")
        if number <= (100 if match[2] else total):
            return ceil(number * total / 100) if match[2] else number
    raise InputError(
        f"The pass mark for {what} is how many of the {total} must be right, or a share such as "
        f"80%. It cannot be {given!r}."
    )


def _whole(value: Any) -> Any:
    text = str(value).strip().casefold()
    return (
        int(match[1])
        if (match := re.fullmatch(r"([0-9]{1,3})([.,]0+)?", text))
        else _WORDS.get(text)
    )
