"""What will make a study collect less than its maker expects, said before anyone is paid."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import combinations

from ...engine.canvas.items import Item
from ...engine.canvas.notation import Canvas, parse_canvas
from ...engine.canvas.styles_and_moves import MOVES
from ..rubric import FREE_TEXT_MOVE, rubric_of
from ..segmenting import segments_from_marks
from .answers import Answer
from .system_notation import ImportedSystem

_MOST_NAMED = 20


def rubric_shortfalls(items: Sequence[Item]) -> Iterator[str]:
    """The items of a rubric study that get no scores, or not their move's own."""
    canvases = {item.id: parse_canvas(item.canvas) for item in items}
    unscored = [id_ for id_, canvas in canvases.items() if not rubric_of(canvas)]
    only_a_choice = "get a choice and no scores, since the rubric does not fit them"
    yield from _about(
        f"Items with no anchor {only_a_choice}", [i for i in unscored if not canvases[i].anchors]
    )
    yield from _about(
        f"Items that mix levels or moves {only_a_choice}",
        [id_ for id_ in unscored if canvases[id_].anchors],
    )
    free = [id_ for id_, canvas in canvases.items() if rubric_of(canvas) == FREE_TEXT_MOVE]
    yield from _about("Items whose move is free text are scored with a general D1", free)
    meant = {i: get_close_matches(canvases[i].anchors[0].text.lower(), MOVES, 1, 0.8) for i in free}
    for move in MOVES:
        near = [id_ for id_ in free if meant[id_] == [move]]
        yield from _about(f"These may be misspellings of the move {move!r}", near)


def output_shortfalls(
    items: Sequence[Item], systems: Sequence[ImportedSystem], collecting: bool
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
    yield from _about(
        "Items with identical outputs, whose pair gives no preference",
        [
            id_
            for id_, of_item in answers.items()
            if any(one.text == other.text for one, other in combinations(of_item, 2))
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
