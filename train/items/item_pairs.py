"""Chosen and rejected answers for built items, in the format of a preference file."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from ...annotation.checks import prose
from ...annotation.checks.text_checks import text_checks
from ...engine.canvas.generation import Segment, visible_text
from ...engine.canvas.items import Item
from ...engine.canvas.notation import Canvas, Fixed, Gap, parse_canvas
from ...engine.model.canvas_tokens import lay_out
from ...engine.model.detokenize import to_segments
from ...engine.model.vocabulary import Vocabulary
from ...engine.system_specs import EngineSpec
from ...engine.systems import answer_items, load_system
from ..losses.examples import to_example
from .builder import canvas_of, fill_sizes
from .cuts import Cut
from .mining import find_move, find_style

log = logging.getLogger(__name__)


def build_pairs(
    items: Sequence[Item], vocabulary: Vocabulary, model: str | None, seed: int
) -> list[dict[str, Any]]:
    """A pair for each train and dev item, less those whose rejected text obeys the anchor too.

    The model is loaded only if some item has no text from before a rewrite.
    """
    items = [item for item in items if item.extra["split"] != "test"]
    rejected = {item.id: item.extra.get("plain_fills") for item in items}
    if unwritten := [item for item in items if not rejected[item.id]]:
        asked = [_withheld(item, vocabulary) for item in unwritten]
        answers = answer_items(load_system(EngineSpec(model), "none", {}), asked, seed)
        for item, (_, answer) in zip(unwritten, answers, strict=True):
            fills = [*item.extra["fills"][:-1], answer.segments[-1].text]
            if prose.words(fills[-1]) and not obeys(item, fills):
                rejected[item.id] = fills
    pairs = [_pair(item, texts, vocabulary) for item in items if (texts := rejected[item.id])]
    log.info("%d pairs from %d train and dev items.", len(pairs), len(items))
    return pairs


def obeys(item: Item, fills: list[str]) -> bool:
    """Whether the last fill meets the last anchor, by the rule that chose the item."""
    anchor, text = parse_canvas(item.canvas).anchors[-1], fills[-1]
    if prose.words(text) == prose.words(item.extra["fills"][-1]):
        return True
    if anchor.kind == "style":
        return find_style(fills[-2], text) == anchor.name
    if anchor.kind == "discourse":
        return any(find_move(text[a:b]) == anchor.name for a, b in prose.sentences(text))
    canvas = Canvas((replace(anchor, kind="include"), Gap(1)))
    return bool(text_checks(canvas, [Segment("generated", text)])["phrases"])


def _withheld(item: Item, vocabulary: Vocabulary) -> Item:
    """The real answer up to its last anchor, then a gap as long as the real text after it."""
    anchors = tuple(parse_canvas(item.canvas).anchors)
    before, _ = Cut(tuple(item.extra["fills"]), anchors).around(len(anchors) - 1)
    gap = Gap(fill_sizes(vocabulary, item.extra["fills"])[-1])
    return Item(item.id, item.prompt, str(Canvas((Fixed(before), gap))))


def _pair(item: Item, rejected: list[str], vocabulary: Vocabulary) -> dict[str, Any]:
    sides = {"chosen": item.extra["fills"], "rejected": rejected}
    # In training a gap grows to its text. With no padding, DPO cannot learn to prefer it.
    sizes = map(min, *(fill_sizes(vocabulary, fills) for fills in sides.values()))
    pair = {
        "id": item.id,
        "prompt": item.prompt,
        "canvas": str(canvas_of(sizes, parse_canvas(item.canvas).anchors)),
        "level": item.extra["level"],
        "split": item.extra["split"],
        "labelled_by": "the item builder's rule",
    }
    for side, fills in sides.items():
        segments = _segments(item, fills, vocabulary)
        pair |= {side: visible_text(segments), f"{side}_segments": list(map(asdict, segments))}
    return pair


def _segments(item: Item, fills: list[str], vocabulary: Vocabulary) -> tuple[Segment, ...]:
    """As the engine would show these fills, had it written them."""
    canvas = canvas_of(fill_sizes(vocabulary, fills), parse_canvas(item.canvas).anchors)
    example = to_example(replace(item, extra={"fills": fills}), vocabulary, pad=False)
    return to_segments(vocabulary, lay_out(vocabulary, item.prompt, canvas), example.input_ids)
