"""Make long items from the short built-in examples, by asking for several answers at once.

The paper's items are real answers of up to 1,024 tokens, and the examples have about 50.
"""

import random
from collections import defaultdict
from collections.abc import Sequence

from ...engine.canvas.items import Item
from ...engine.canvas.notation import parse_canvas
from ...engine.model.vocabulary import Vocabulary
from .builder import canvas_of, fill_sizes
from .cuts import Cut

_REQUEST = "Answer each of these in turn, in a paragraph of its own."
_JOINED_SHARE = 0.6
_SHORTEST = 128
# For the chat template, the request and the anchor.
_FRAME_TOKENS = 96


def lengthen(items: Sequence[Item], vocabulary: Vocabulary, cap: int, seed: int) -> list[Item]:
    """Most model-written items grow to a length under `cap`, drawn evenly on a log scale."""
    alike: dict[tuple[str, ...], list[Item]] = defaultdict(list)
    written = [item for item in items if item.extra["origin"] == "model-written"]
    for item in written:
        alike[_group(item)].append(item)
    sizes = {i.id: len(vocabulary.encode(f"\n{i.prompt}\n\n{_cut(i).answer}")) for i in written}
    lengthened = []
    for item in items:
        rng = random.Random(f"{seed}:join:{item.id}")
        others: dict[str, Item] = {}
        if item.id in sizes and cap > _SHORTEST and rng.random() < _JOINED_SHARE:
            room = _SHORTEST * (cap / _SHORTEST) ** rng.random() - _FRAME_TOKENS - sizes[item.id]
            group = alike[_group(item)]
            for other in rng.sample(group, min(len(group), cap // 16)):
                if other.prompt not in (item.prompt, *others) and sizes[other.id] <= room:
                    others[other.prompt], room = other, room - sizes[other.id]
        place = rng.randint(0, len(others))
        around = list(others.values())
        lengthened.append(
            _join(around[:place], item, around[place:], vocabulary) if others else item
        )
    return lengthened


def _group(item: Item) -> tuple[str, ...]:
    """Splits never mix. A style holds to the end of the answer, so styles do not either."""
    anchor = parse_canvas(item.canvas).anchors[-1]
    return item.extra["split"], anchor.kind, anchor.text if anchor.kind == "style" else ""


def _cut(item: Item, fills: str = "fills") -> Cut:
    texts = item.extra.get(fills) or item.extra["fills"]
    return Cut(tuple(texts), tuple(parse_canvas(item.canvas).anchors))


def _join(before: list[Item], item: Item, after: list[Item], vocabulary: Vocabulary) -> Item:
    canvas, fills = parse_canvas(item.canvas), list(item.extra["fills"])
    slack = [
        gap.tokens - n for gap, n in zip(canvas.gaps, fill_sizes(vocabulary, fills), strict=True)
    ]
    if canvas.anchors[-1].kind == "style":
        later = [other.extra["fills"][-1].strip() for other in after]
    else:
        later = [_cut(other, "plain_fills").answer for other in after]
    fills[0] = "\n\n".join([*(_cut(other, "plain_fills").answer for other in before), fills[0]])
    fills[-1] = "\n\n".join([fills[-1], *later])
    sizes = map(int.__add__, fill_sizes(vocabulary, fills), slack)
    prompts = [one.prompt for one in (*before, item, *after)]
    extra = {name: item.extra[name] for name in ("level", "split", "origin", "source")}
    extra |= {"fills": fills, "joined_prompts": prompts}
    prompt = "\n".join([_REQUEST, *prompts])
    return Item(f"{item.id}-joined", prompt, str(canvas_of(sizes, canvas.anchors)), extra)
