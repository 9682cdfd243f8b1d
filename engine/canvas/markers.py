"""The marker that shows an anchor's place in a text written elsewhere."""

import re
from collections.abc import Iterator

from ..common.textfiles import with_newlines
from .generation import Segment
from .notation import Anchor

MARKER = "[[ANCHOR]]"
MARKERS = re.compile(r"\[\[\s*anchor\s*\]\]", re.IGNORECASE)


def split_at_markers(text: str) -> list[str]:
    """What lies between the markers."""
    pieces = MARKERS.split(with_newlines(text))
    for index in range(len(pieces) - 1):
        # A marker between two spaces must not leave both: that would tell the system.
        before, after = pieces[index].rstrip(), pieces[index + 1].lstrip()
        spaces = pieces[index].removeprefix(before), pieces[index + 1].removesuffix(after)
        pieces[index] = before + max(spaces, key=lambda space: (space.count("\n"), len(space)))
        pieces[index + 1] = after
    return pieces


def segments_at(text: str, places: list[int], anchors: list[Anchor]) -> Iterator[Segment]:
    """The text, cut at the anchors' places. A literal that is not at its place is hidden."""
    start = 0
    for anchor, place, limit in zip(anchors, places, [*places[1:], len(text)], strict=False):
        yield Segment("generated", text[start:place])
        literal = anchor.text.strip()
        written = not anchor.hidden and text.startswith(literal, place, limit)
        yield Segment("anchor", literal if written else anchor.text, anchor.kind, not written)
        start = place + written * len(literal)
    yield Segment("generated", text[start:])
