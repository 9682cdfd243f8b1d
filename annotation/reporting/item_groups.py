"""Split a study's items by one of their fields, for `report --by`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ...engine.common.errors import InputError
from ..records import RatingRecord, StudyRecords

MOST_GROUPS = 50
NO_VALUE = "(none)"


def fields_to_group_by(records: StudyRecords) -> list[str]:
    values = _values(records)
    return [field for field in values if len(set(values[field].values())) <= MOST_GROUPS]


def group_ratings(
    records: StudyRecords, ratings: Iterable[RatingRecord], by: str
) -> dict[str, list[RatingRecord]]:
    """By the field's value, in natural order."""
    values = _values(records)
    field = by if by in values else next((f for f in values if f.casefold() == by.casefold()), "")
    if field not in (usable := fields_to_group_by(records)):
        problem = (
            f"The field {field!r} has more than {MOST_GROUPS} values"
            if field
            else f"No item has a field named {by!r}"
        )
        fix = f"Use one of: {', '.join(usable)}." if usable else "Leave out --by."
        raise InputError(f"{problem}. {fix}")
    groups = defaultdict(list)
    for rating in ratings:
        groups[values[field].get(rating.pair.item, NO_VALUE)].append(rating)
    return dict(sorted(groups.items(), key=lambda group: _natural(group[0])))


def _values(records: StudyRecords) -> dict[str, dict[str, str]]:
    """By field, then by item. An item's own field comes before ours of the same name."""
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for item, pair in {pair.item: pair for pair in records.pairs}.items():
        fields = {"level": pair.level, "move": pair.move, **records.item_fields.get(item, {})}
        for field, value in fields.items():
            if text := _text(value):
                values[field][item] = text
    return values


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)


def _natural(value: str) -> tuple[bool, str]:
    return value == NO_VALUE, re.sub(r"\d+", lambda run: run[0].zfill(20), value.casefold())
