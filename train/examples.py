"""An item and its answer as one sequence of tokens, marked where the model wrote."""

from dataclasses import dataclass

from graftlab.engine.canvas import Canvas, Gap, check_text, parse_canvas
from graftlab.engine.errors import InputError
from graftlab.engine.items import Item
from graftlab.engine.layout import encode_fill, lay_out
from graftlab.engine.plurals import plural
from graftlab.engine.vocabulary import Vocabulary


@dataclass(frozen=True)
class Example:
    """`generated` lists the gaps' positions. Only they are ever masked or scored.

    `padding` lists those of them that follow the end of their gap's text.
    """

    input_ids: list[int]
    generated: list[int]
    padding: list[int]


def to_example(
    item: Item, vocabulary: Vocabulary, *, tags: bool = True, pad: bool = True
) -> Example:
    """Without `pad`, each gap is exactly as long as its text."""
    canvas = parse_canvas(item.canvas)
    fills = item.extra.get("fills")
    if not isinstance(fills, list) or [type(fill) for fill in fills] != [str] * len(canvas.gaps):
        raise InputError(
            f'Item {item.id} needs "fills": a list of {plural(len(canvas.gaps), "text")}, one for '
            "each gap. `graftlab bench build` writes such items."
        )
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
