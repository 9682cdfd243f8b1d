"""Work out which column of a table of scores holds what."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...engine.common.errors import InputError
from ...engine.common.tables import column_key


def _with_ids(*names: str) -> list[str]:
    return [name + ending for name in names for ending in ("", "id", "name")]


# These name the raters, unless the people are themselves what was rated.
_PEOPLE = ["userid", "username", *_with_ids("participant")]
# Each role's names, the most fitting first.
ROLES = {
    "item": [*_with_ids("item", "unit", "subject", "target", "sample", "example"), "id"],
    "annotator": [
        *_with_ids("annotator", "rater", "coder", "observer", "worker", "judge"),
        *_PEOPLE,
    ],
    "dimension": ["dimension", "criterion", "aspect"],
    "score": ["score", "rating", "value", "label"],
    "level": ["level"],
    "group": ["group", "groupid"],
}
_SUMMARY = re.compile(
    r"(grand|sub|row|overall)?(totals?|sum|mean|average|avg|median|sd|std|stdev|majority|consensus)"
    r"(scores?|ratings?|values?|labels?|votes?)?|(score|rating)(total|sum|mean|average|avg)"
)
_ROW_NUMBERS = re.compile(r"unnamed\d*")  # as pandas names an index that it saved and read again
_REMARKS = {"note", "notes", "comment", "comments", "text", "prompt", "date", "time", "timestamp"}
# With no column of a name above, the first holds the items if it is unnamed, as R and pandas
# leave it, or named like this.
_ITEM_LIKE = re.compile(
    r"|unnamed: 0|#|no\.?|.*[\W_]id|(?-i:.*[a-z]I[dD])|case|doc|document|file|image|name|output"
    r"|pair|prompt|question|response|sentence|task|text",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    """`spread` is the role that the names of the `scores` columns play, in a wide table."""

    roles: dict[str, int]
    scores: list[int]
    spread: str | None


def is_summary(name: str) -> bool:
    """Whether a row or a rater of this name only sums up the others."""
    return _SUMMARY.fullmatch(column_key(name)) is not None


def find_columns(header: Sequence[str]) -> Columns:
    keys = [column_key(name) for name in header]
    if {"raterkind", "systema", "systemb"} <= set(keys):
        raise InputError(
            "this is a study's export, where A and B are other outputs for each rater. Leave out "
            "the file to measure the study itself, after `graftlab study import` if need be."
        )
    roles = {}
    for role, names in ROLES.items():
        if name := next((name for name in names if name in keys), None):
            if keys.count(name) > 1:
                raise InputError(f"two columns are named {name}. Rename or remove one.")
            roles[role] = keys.index(name)
    if "item" not in roles:
        if roles.get("annotator") == 0 and keys[0] in _PEOPLE:
            del roles["annotator"]
        if 0 in roles.values() or not _ITEM_LIKE.fullmatch(header[0]):
            raise _missing("item", header)
        roles["item"] = 0
    if "score" in roles:
        if "annotator" not in roles:
            raise _missing("annotator", header)
        scores, spread = [roles.pop("score")], None
    else:
        if "annotator" in roles and keys[roles["annotator"]] == "judge":
            del roles["annotator"]  # beside a column of people's scores, it holds a judge's
        spread = "dimension" if "annotator" in roles else "annotator"
        ignored = {"", *_REMARKS, *ROLES["item"], *filter(_ROW_NUMBERS.fullmatch, keys)}
        ignored |= set(filter(is_summary, keys)) if spread == "annotator" else set()
        scores = [i for i, key in enumerate(keys) if key not in ignored and i not in roles.values()]
        if spread in roles or not scores:
            raise _missing("score", header)
    used = {*roles.values(), *scores}
    if left_out := [name for index, name in enumerate(header) if name and index not in used]:
        log.info("Left out the columns %s.", ", ".join(left_out))
    return Columns(roles, scores, spread)


def _missing(role: str, header: Sequence[str]) -> InputError:
    found = ", ".join(repr(name[:30]) for name in header[:12])
    return InputError(
        f"no column is named {role}; the header has {found}. Name the columns item, annotator, "
        "dimension and score, or have an item column and one column for each rater."
    )
