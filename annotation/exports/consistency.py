"""Check that an export's rows fit together, and that its scores obey the study's rubric."""

from typing import Any

from ...engine.common.errors import InputError
from ..rubric import OVERALL_SCORE, Sheet, check_overall, check_points, stored_rubric
from ..storage.rows import RowValues
from ..study.design.rubric_files import check_stored
from .spooling import Spool


def check_tables(tables: Spool) -> None:
    """Every row that another refers to is known to be there."""
    [study] = tables["study"].values()
    if study["rubric"]:
        check_stored(study["rubric"])
    rubric = stored_rubric(study["rubric"], study["kind"])
    sheets = {n: rubric.sheet_for(item["canvas"]) for n, item in tables["item"].items()}
    exercises = {n for n, item in tables["item"].items() if item["role"] != "study"}
    sides = 1 if study["design"] == "single" else 2
    _check_pairs(tables, exercises, sides)
    _check_ratings(tables, sheets, sides)
    _check_judgements(tables, sheets, exercises)


def _check_pairs(tables: Spool, exercises: set[int], sides: int) -> None:
    for pair in tables["pair"].values():
        outputs = [tables["output"][number] for number in {pair["first_id"], pair["second_id"]}]
        systems = {output["system_id"] for output in outputs} - {None}
        fits = len(systems) == (0 if pair["item_id"] in exercises else sides)
        if (
            not fits
            or len(outputs) != sides
            or {o["item_id"] for o in outputs} != {pair["item_id"]}
        ):
            wanted = "two systems' outputs" if sides == 2 else "one output"
            raise InputError(f"pair {pair['id']} is not {wanted} for its item.")


def _check_ratings(tables: Spool, sheets: dict[int, Sheet], sides: int) -> None:
    found = set()  # the assignments whose current rating is there
    for rating in tables["rating"].values():
        assignment = tables["assignment"][rating["assignment_id"]]
        is_current = assignment["revision"] == rating["revision"]
        if is_current:
            found.add(assignment["id"])
        try:
            if is_current and assignment["state"] == "rated":
                _check_rating(rating, assignment["conflict"], sheets[assignment["item_id"]], sides)
        except InputError as error:
            raise InputError(f"rating {rating['id']}: {error}") from error
    items = {number: pair["item_id"] for number, pair in tables["pair"].items()}
    for row in tables["assignment"].values():
        if row["item_id"] != items[row["pair_id"]]:
            raise InputError(f"assignment {row['id']} names an item that is not its pair's.")
        if (row["revision"] or row["state"] == "rated") and row["id"] not in found:
            raise InputError(f"assignment {row['id']} has lost its rating.")


def _check_rating(rating: RowValues, conflict: Any, sheet: Sheet, sides: int) -> None:
    both = [rating["first_scores"], rating["second_scores"]]
    # A move in free text was once rated by preference alone.
    is_unscored = not sheet.scored or (sheet.level == "L3" and not sheet.move and not any(both))
    scored = 0 if is_unscored else sides
    if any(scores is not None for scores in both[scored:]):
        raise InputError("it has scores for an output that takes none.")
    for scores in both[:scored]:
        _check_scores(sheet, scores)
    if conflict is not None:
        sheet.check_conflict(conflict)
    if rating["aspects"] is not None:
        sheet.check_aspects(rating["aspects"])
    if sides == 1 and (rating["choice"] or rating["aspects"]):
        raise InputError("it has a choice, though it is of one output.")
    if is_unscored and not rating["choice"]:
        raise InputError("it has neither scores nor a choice.")


def _check_judgements(tables: Spool, sheets: dict[int, Sheet], exercises: set[int]) -> None:
    judges = {number for number, rater in tables["rater"].items() if rater["kind"] == "judge"}
    seen = set()
    for row in tables["judgement"].values():
        item, sheet = row["item_id"], sheets[row["item_id"]]
        output = tables["output"].get(row["output_id"])
        fits = output["item_id"] == item if output else bool(sheet.conflict)
        # The database itself refuses a repeat, unless its output is null.
        which = None if output else (row["rater_id"], item, row["run"])
        try:
            if row["rater_id"] not in judges or item in exercises or not fits or which in seen:
                raise InputError("it repeats another, or its judge, item and output do not fit.")
            if (row["scores"] is None) != bool(row["missing"]):
                raise InputError("it needs either scores or the reason that they are missing.")
            if not row["missing"] and output:
                _check_judged(sheet, row["scores"])
            elif not row["missing"]:
                sheet.check_conflict(row["scores"])
        except InputError as error:
            raise InputError(f"judgement {row['id']}: {error}") from error
        if which:
            seen.add(which)


def _check_judged(sheet: Sheet, scores: dict[str, Any]) -> None:
    scores = dict(scores)
    if aspects := {a.key: scores.pop(a.key) for a in sheet.aspects if a.key in scores}:
        check_points(sheet.aspects, aspects)
    if OVERALL_SCORE in scores and OVERALL_SCORE not in [c.key for c in sheet.criteria]:
        check_overall({OVERALL_SCORE: scores.pop(OVERALL_SCORE)})
        if not scores:
            return
    _check_scores(sheet, scores)


def _check_scores(sheet: Sheet, scores: Any) -> None:
    if not sheet.check_scores(scores).items() >= scores.items():
        raise InputError("its scores break the gate or the cap rule.")
