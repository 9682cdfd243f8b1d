"""What a build of items is asked for. Importing this loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...engine.common.errors import InputError

# The paper's 1,573 L1 items are halved between the two readings of that level.
PAPER_COUNTS = {"L1-embed": 787, "L1-include": 786, "L2": 1628, "L3": 1836}
POSITIONS = {"early": (0.1, 0.3), "middle": (0.4, 0.6), "late": (0.7, 0.9)}


@dataclass(frozen=True)
class Plan:
    """With `examples`, L2 and L3 items come from the model-written examples, and so do L1 items
    where there is no corpus. With `spans`, an item has one gap, inside fixed text."""

    counts: Mapping[str, int] = field(default_factory=PAPER_COUNTS.copy)
    examples: bool = False
    spans: bool = False
    anchors: int = 1
    position: str | None = None
    max_words: int = 56
    seed: int = 0


def parse_counts(text: str) -> dict[str, int]:
    """A total, shared out in the paper's proportions, or a count by level: `L2=100,L3=50`."""
    if text.strip().isdecimal():
        counts, left, weight = {}, int(text), sum(PAPER_COUNTS.values())
        for level, size in PAPER_COUNTS.items():
            counts[level] = round(left * size / weight)
            left, weight = left - counts[level], weight - size
    else:
        counts, levels = {}, {level.casefold(): level for level in PAPER_COUNTS}
        for entry in text.split(","):
            name, _, count = (word.strip().casefold() for word in entry.partition("="))
            if name not in levels or not count.isdecimal() or levels[name] in counts:
                raise InputError(
                    f"--count cannot read {entry.strip()!r}. Give a total, or name each wanted "
                    f"level once, as in L2=100,L3=50. The levels: {', '.join(PAPER_COUNTS)}."
                )
            counts[levels[name]] = int(count)
    if not any(counts.values()):
        raise InputError("--count asks for no items. Give 1 or more.")
    return {level: count for level, count in counts.items() if count}
