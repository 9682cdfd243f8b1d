"""The sheets to analyse: a row for each rating, and for each run of a judge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..rubric import OVERALL_SCORE, Rubric, stored_rubric
from ..storage.rows import RowValues
from .spooling import Spool

_ABOUT = ("item", "level", "move", "rater")
_RATED = (
    *("rater_kind", "excluded", "system_a", "system_b"),
    *("choice", "winner", "flagged", "comment", "seconds", "revision", "rated_at", "sample"),
)
_JUDGED = ("excluded", "system", "run", "missing", "comment")
_LAST = ("prompt", "canvas", "text_a", "text_b", "sides_known", "screened_out")


@dataclass(frozen=True)
class Sheet:
    """`rows` can be read once."""

    columns: Sequence[str]
    rows: Iterator[RowValues]


def sheets_of(tables: Spool) -> dict[str, Sheet]:
    """By the name of their files."""
    study = tables["study"][1]
    rubric = stored_rubric(study["rubric"])  # the same columns, whether or not the study scores
    scores = [*rubric.keys("criteria"), *rubric.keys("questions")]
    conflict, aspects = list(map(_column, rubric.keys("conflict"))), rubric.keys("aspects")
    rated = [*conflict, *(f"{side}_{key}" for side in "ab" for key in scores)]
    rated += [f"choice_{key}" for key in aspects]
    sheets = {"ratings": Sheet([*_ABOUT, *_RATED, *rated, *_LAST], _ratings(tables, rubric))}
    if tables["judgement"]:
        judged = [*conflict, *map(_column, [*scores, *aspects, OVERALL_SCORE])]
        columns = [*_ABOUT, *_JUDGED, *dict.fromkeys(judged), "prompt", "canvas", "text"]
        sheets["judgements"] = Sheet(columns, _judgements(tables, rubric))
    return sheets


def _ratings(tables: Spool, rubric: Rubric) -> Iterator[RowValues]:
    """Each current rating of a study pair, with A and B as that rater saw them."""
    raters, systems = dict(tables["rater"]), dict(tables["system"])
    for rating in tables["rating"].values():
        assignment = tables["assignment"][rating["assignment_id"]]
        item, pair = tables["item"][assignment["item_id"]], tables["pair"][assignment["pair_id"]]
        current = assignment["state"] == "rated" and assignment["revision"] == rating["revision"]
        if not current or item["role"] != "study":
            continue
        line = rating | _scores(assignment["conflict"]) | {"rated_at": rating["created_at"]}
        line |= _about(item, raters[assignment["rater_id"]], rubric) | {"sample": pair["sample"]}
        line["sides_known"] = assignment["first_on_left"] is not None
        sides = {"first": "A", "second": "B"}
        if pair["first_id"] == pair["second_id"]:
            sides = {"first": "A"}
        elif assignment["first_on_left"] is False:
            sides = {"first": "B", "second": "A"}
        for which, side in sides.items():
            output, letter = tables["output"][pair[f"{which}_id"]], side.lower()
            system = systems[output["system_id"]]["name"]
            line |= {f"system_{letter}": system, f"text_{letter}": output["text"]}
            line |= {f"{letter}_{k}": v for k, v in (rating[f"{which}_scores"] or {}).items()}
            if rating["choice"] == which:
                line |= {"choice": side, "winner": system}
        for key, choice in (rating["aspects"] or {}).items():
            line[f"choice_{key}"] = sides.get(choice, choice)
        yield line


def _judgements(tables: Spool, rubric: Rubric) -> Iterator[RowValues]:
    """Each run of a judge on an output, or on an item's ConflictScore."""
    raters, systems = dict(tables["rater"]), dict(tables["system"])
    for judged in tables["judgement"].values():
        line = judged | _scores(judged["scores"])
        line |= _about(tables["item"][judged["item_id"]], raters[judged["rater_id"]], rubric)
        if judged["output_id"]:
            output = tables["output"][judged["output_id"]]
            line |= {"system": systems[output["system_id"]]["name"], "text": output["text"]}
        yield line


def _about(item: RowValues, rater: RowValues, rubric: Rubric) -> RowValues:
    level, move = rubric.level_and_move(item["canvas"])
    return {
        **{"item": item["key"], "prompt": item["prompt"], "canvas": item["canvas"]},
        **{"level": level, "move": move, "rater": rater["label"], "rater_kind": rater["kind"]},
        **{"excluded": rater["excluded"], "screened_out": rater["screened_out"]},
    }


def _scores(scores: RowValues | None) -> RowValues:
    return {_column(key): score for key, score in (scores or {}).items()}


def _column(key: str) -> str:
    """A user's criterion may be named like one of the sheet's own columns."""
    return f"score_{key}" if key in (*_ABOUT, *_RATED, *_JUDGED, *_LAST, "text") else key
