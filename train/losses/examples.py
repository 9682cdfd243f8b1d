"""An item and its answer as one sequence of tokens, marked where the model wrote."""

from dataclasses import dataclass

from ...engine.canvas.items import Item
from ...engine.canvas.notation import Anchor, Canvas, Gap, check_text, parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ...engine.model.canvas_tokens import encode_fill, lay_out, starts_word
from ...engine.model.vocabulary import Vocabulary


@dataclass(frozen=True)
class Example:
    """`generated` lists the gaps' positions. Only they are ever masked or scored.

    `padding` lists those of them that follow the end of their gap's text.
    """

    input_ids: list[int]
    generated: list[int]
    padding: list[int]


def without_anchors(item: Item, vocabulary: Vocabulary) -> Item:
    """The item's whole answer in one gap, with as much room to spare as its last gap had."""
    canvas, fills = parse_canvas(item.canvas), iter(_fills(item))
    shown = [part for part in canvas.parts if not (isinstance(part, Anchor) and part.hidden)]
    answer = ""
    for part in shown:
        text = next(fills) if isinstance(part, Gap) else part.text
        apart = isinstance(part, Anchor) and starts_word(text)
        answer += " " * apart + text
    last = encode_fill(vocabulary, _fills(item)[-1], opens_answer=len(canvas.gaps) == 1)
    spare = max(canvas.gaps[-1].tokens - len(last), 0)
    size = len(encode_fill(vocabulary, answer, opens_answer=True)) + spare
    return Item(item.id, item.prompt, f"{{{max(size, 1)}}}", {**item.extra, "fills": [answer]})


def to_example(
    item: Item, vocabulary: Vocabulary, *, tags: bool = True, pad: bool = True
) -> Example:
    """Without `pad`, each gap is exactly as long as its text."""
    canvas = parse_canvas(item.canvas)
    fills = _fills(item)
    pad = pad and vocabulary.filler_id is not None
    parts, targets = list(canvas.parts), []
    gap_indices = [i for i, part in enumerate(parts) if isinstance(part, Gap)]
    for i, gap, fill in zip(gap_indices, canvas.gaps, fills, strict=True):
        check_text(fill, f"fill of item {item.id}")
        targets.append(encode_fill(vocabulary, fill, opens_answer=i == 0))
        parts[i] = Gap(max(len(targets[-1]), gap.tokens if pad else 0))
    if not any(targets):
        raise InputError(f'The "fills" of item {item.id} are empty. Give the text of its gaps.')
    try:
        layout = lay_out(vocabulary, item.prompt, Canvas(tuple(parts)), tags=tags)
        if layout.notices:
            raise InputError("its answer does not fit under the cap. Shorten or remove it.")
    except InputError as error:
        raise InputError(f"Item {item.id}: {error}") from error
    input_ids = list(layout.token_ids)
    padding: list[int] = []
    for gap_span, target in zip(layout.gaps, targets, strict=True):
        ends = gap_span == layout.ending and vocabulary.end_ids
        closers = vocabulary.end_ids if ends else [vocabulary.filler_id or 0]
        filled = target + closers + closers[-1:] * len(gap_span)
        input_ids[gap_span.start : gap_span.stop] = filled[: len(gap_span)]
        padding += gap_span[len(target) :]
    return Example(input_ids, [p for gap_span in layout.gaps for p in gap_span], padding)


def _fills(item: Item) -> list[str]:
    fills, gaps = item.extra.get("fills"), len(parse_canvas(item.canvas).gaps)
    if not isinstance(fills, list) or [type(fill) for fill in fills] != [str] * gaps:
        raise InputError(
            f'Item {item.id} needs "fills": a list of {plural(gaps, "text")}, one for '
            "each gap. `graftlab bench build` writes such items."
        )
    return fills
