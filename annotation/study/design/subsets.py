"""A random subset of items that keeps each stratum's share."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from ....engine.canvas.items import Item
from ....engine.canvas.notation import parse_canvas
from ....engine.common.errors import InputError


def draw_items(items: Sequence[Item], count: int, fields: Sequence[str], seed: int) -> list[Item]:
    """In the items' own order. Each stratum gets its exact share, rounded up or down.

    Every item has the same chance, so means over the subset need no weights.
    """
    if count > len(items):
        raise InputError(f"There are {len(items):,} items, too few for a sample of {count:,}.")
    chance, strata = Random(seed), defaultdict(list)
    columns = [_column(items, field) for field in fields]
    for index in chance.sample(range(len(items)), len(items)):
        strata[tuple(column[index] for column in columns)].append(index)
    # Evenly spaced picks, from a random start, along the strata laid end to end.
    line = [index for stratum in sorted(strata) for index in strata[stratum]]
    start = chance.randrange(len(line))
    picked = (line[(start + step * len(line)) // count] for step in range(count))
    return [items[index] for index in sorted(picked)]


def _column(items: Sequence[Item], field: str) -> list[str]:
    own = [{key.casefold(): value for key, value in item.extra.items()} for item in items]
    if any((wanted := field.casefold()) in fields for fields in own):
        return [str(fields.get(wanted, "")).strip().casefold() for fields in own]
    if field.casefold() == "level":
        return [str(parse_canvas(item.canvas).level) for item in items]
    known = ", ".join(sorted({"level", *(key for fields in own for key in fields)}))
    raise InputError(f"The items have no field {field!r} to stratify by. They have: {known}.")
