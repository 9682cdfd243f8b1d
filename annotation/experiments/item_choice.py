"""Choose an experiment's items, and move or multiply their anchors."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from ...engine.canvas.items import Item
from ...engine.canvas.notation import Anchor, Canvas, Gap, Part, parse_canvas
from ...engine.canvas.styles_and_moves import MOVES, STYLES
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import AdapterName
from ..rounds import trained_items
from .config import OF_ITEMS, ExperimentConfig, Value

log = logging.getLogger(__name__)


def choose_items(
    config: ExperimentConfig, items: Sequence[Item], adapters: Iterable[AdapterName]
) -> list[Item]:
    """The first `limit` of each level that are held out from every adapter and its ancestors."""
    held_out = [
        i for i in items if str(i.extra.get("split")).strip().lower() not in ("train", "dev")
    ]
    seen = trained_items(held_out, adapters)
    unseen = [item for item in held_out if item.id not in seen]
    if len(unseen) < len(held_out):
        log.warning("Left out: %d items that trained an adapter.", len(held_out) - len(unseen))
    chosen, counts = [], Counter[str | None]()
    for item in unseen:
        canvas = parse_canvas(item.canvas)
        room = config.limit is None or counts[canvas.level] < config.limit
        if room and canvas.level in config.levels and _suits(config, canvas):
            chosen.append(item)
            counts[canvas.level] += 1
    if not chosen:
        raise InputError(
            f"No item suits {config.name}. It needs items of {', '.join(config.levels)} that are "
            "not of the train or dev split, and that trained none of its adapters."
        )
    for level in config.levels:
        if counts[level] < (config.limit or 1):
            log.warning("Only %d items of %s suit this experiment.", counts[level], level)
    return chosen


def reshape(config: ExperimentConfig, item: Item, value: Value | None) -> Item:
    """The item with its anchor at that position, or with that many anchors, evenly spread."""
    if config.varied not in OF_ITEMS or value is None:
        return item
    canvas = parse_canvas(item.canvas)
    if config.varied == "position":
        anchors, places = canvas.anchors, [float(value)]
    else:
        anchors = _anchors(canvas)[: int(value)]
        places = [i / (len(anchors) + 1) for i in range(1, len(anchors) + 1)]
    total = config.tokens or sum(gap.tokens for gap in canvas.gaps)
    edges = [0, *(round(total * place) for place in places), total]
    parts: list[Part] = []
    for i, (start, end) in enumerate(pairwise(edges)):
        parts += [Gap(end - start), *anchors[i : i + 1]]
    # The real answer no longer fits the gaps.
    extra = {key: v for key, v in item.extra.items() if key in ("split", "reference_front")}
    return replace(item, canvas=str(Canvas(tuple(parts))), extra=extra)


def _suits(config: ExperimentConfig, canvas: Canvas) -> bool:
    plain = len(canvas.parts) == len(canvas.gaps) + len(canvas.anchors)
    if config.varied == "anchors":
        return plain and len(_anchors(canvas)) >= max(map(int, config.values))
    return config.varied != "position" or (plain and len(canvas.anchors) == 1)


def _anchors(canvas: Canvas) -> list[Anchor]:
    """The canvas's own, then the styles or moves that follow its last in the inventory."""
    last = canvas.anchors[-1]
    if not last.name:
        return canvas.anchors
    names = list(STYLES if last.kind == "style" else MOVES)
    place, used = names.index(last.name), {anchor.name for anchor in canvas.anchors}
    others = [name for name in names[place:] + names[:place] if name not in used]
    return canvas.anchors + [Anchor(last.kind, name) for name in others]
