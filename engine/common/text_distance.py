"""How far apart two answers are, counted in words and punctuation marks."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product

_UNIT = re.compile(r"\w+|[^\w\s]")
# Both limits must hold: one word can be all of a short answer, and a long fixed text can dwarf
# a rewritten sentence.
_FEW_UNITS, _SMALL_SHARE = 2, 0.1


def nearly_identical(one: str, other: str) -> bool:
    """Whether a rater could hardly prefer either."""
    differing, longest = _differing(one, other)
    return differing <= min(_FEW_UNITS, _SMALL_SHARE * longest)


def most_different(firsts: Sequence[str], seconds: Sequence[str]) -> tuple[int, int]:
    """The index in each list of the two texts that differ most."""
    indices = product(range(len(firsts)), range(len(seconds)))
    return max(indices, key=lambda pair: _differing(firsts[pair[0]], seconds[pair[1]])[0])


def _differing(one: str, other: str) -> tuple[int, int]:
    """How many units of the longer text the other lacks, and how many it has."""
    # Sorted, because difflib's matches depend on which text comes first.
    units = sorted(_UNIT.findall(text.casefold()) for text in (one, other))
    blocks = SequenceMatcher(None, units[0], units[1], autojunk=False).get_matching_blocks()
    longest = max(map(len, units))
    return longest - sum(block.size for block in blocks), longest
