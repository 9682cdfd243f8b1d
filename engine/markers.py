"""The marker that shows an anchor's place in a text written elsewhere."""

import re

MARKER = "[[ANCHOR]]"
MARKERS = re.compile(r"\[\[\s*anchor\s*\]\]", re.IGNORECASE)


def split_at_markers(text: str) -> list[str]:
    """What lies between the markers."""
    pieces = MARKERS.split(text.replace("\r\n", "\n"))
    for index in range(len(pieces) - 1):
        # A marker between two spaces must not leave both: that would tell the system.
        before, after = pieces[index].rstrip(), pieces[index + 1].lstrip()
        spaces = pieces[index].removeprefix(before), pieces[index + 1].removesuffix(after)
        pieces[index] = before + max(spaces, key=lambda space: (space.count("\n"), len(space)))
        pieces[index + 1] = after
    return pieces
