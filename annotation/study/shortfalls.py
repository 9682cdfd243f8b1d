"""What will make a study collect less than its maker expects, said before anyone is paid."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from ...engine.canvas.items import Item
from ...engine.canvas.notation import Canvas, parse_canvas
from ...engine.canvas.styles_and_moves import MOVES
from ..records import Design
from ..rubric import Rubric
from ..segmenting import segments_from_marks
from .answers import Answer
from .system_notation import ImportedSystem

_MOST_NAMED = 20


def left_out_items(item_ids: Sequence[str]) -> Iterator[str]:
    if item_ids:
        yield (
            f"Items left out because they trained one of the study's adapters: {len(item_ids)}, "
            f"such as {', '.join(map(repr, item_ids[:3]))}."
        )


def rubric_shortfalls(items: Sequence[Item], rubric: Rubric) -> Iterator[str]:
    """The items that get no scores where others do, or not their move's own."""
    if not (rubric.scoring and rubric.by_level):
        return
    canvases = {item.id: parse_canvas(item.canvas) for item in items}
    sheets = {item.id: rubric.sheet_for(item.canvas) for item in items}
    unscored = [id_ for id_, sheet in sheets.items() if not sheet.scored]
    kinds = {
        "with no anchor": [i for i in unscored if not canvases[i].anchors],
        "that mix levels or moves": [
            i for i in unscored if canvases[i].anchors and not sheets[i].level
        ],
        "of other levels": [i for i in unscored if sheets[i].level],
    }
    for kind, ids in kinds.items():
        what = f"Items {kind} get a choice and no scores, since the rubric does not fit them"
        yield from _about(what, ids)
    free = [
        i for i, sheet in sheets.items() if sheet.scored and sheet.level == "L3" and not sheet.move
    ]
    if any(move.get("criteria") for move in rubric.tables.get("moves", {}).values()):
        yield from _about("Items whose move is free text are scored with a general D1", free)
    moves = [*MOVES, *rubric.own_directives["discourse"]]
    meant = {i: get_close_matches(canvases[i].anchors[0].text.lower(), moves, 1, 0.8) for i in free}
    for move in dict.fromkeys(moves):
        near = [id_ for id_ in free if meant[id_] == [move]]
        yield from _about(f"These may be misspellings of the move {move!r}", near)


def output_shortfalls(
    items: Sequence[Item], systems: Sequence[ImportedSystem], collecting: bool, design: Design
) -> Iterator[str]:
    """The items whose outputs, made elsewhere, show a rater less or give nothing to train on."""
    answers = {item.id: [system.answers[item.id] for system in systems] for item in items}
    unmarked = [id_ for id_, of_item in answers.items() if any(a.marks is None for a in of_item)]
    yield from unmarked_outputs(unmarked, collecting)
    if collecting:
        yield from _about(
            "Items with an output that lacks a literal or fixed text of its canvas, and whose "
            "pairs give nothing to train on",
            [i.id for i in items if any(_strays(a, parse_canvas(i.canvas)) for a in answers[i.id])],
        )
    if design == "single":
        return
    yield from _about(
        "Items with identical outputs, whose pair gives no preference",
        [
            id_
            for id_, of_item in answers.items()
            if len({answer.text for answer in of_item}) < len(of_item)
        ],
    )


def unmarked_outputs(item_ids: Sequence[str], collecting: bool) -> Iterator[str]:
    loss = "mark no anchor" + (" and give nothing to train on" if collecting else "")
    what = "Items with an output that lacks one [[ANCHOR]] for each anchor"
    return _about(f"{what}, and whose pairs {loss}", item_ids)


def _strays(answer: Answer, canvas: Canvas) -> bool:
    if answer.marks is None:
        return False
    return segments_from_marks(answer.text, answer.marks, canvas) is None


def _about(what: str, item_ids: Sequence[str]) -> Iterator[str]:
    if item_ids:
        more = f" and {len(item_ids) - _MOST_NAMED:,} more" if item_ids[_MOST_NAMED:] else ""
        yield f"{what}: {', '.join(map(repr, item_ids[:_MOST_NAMED]))}{more}."
