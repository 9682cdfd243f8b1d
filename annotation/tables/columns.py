"""Work out which column of a table of scores holds what."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...engine.common.column_names import Columns, columns_for, listing, selected
from ...engine.common.errors import InputError
from ...engine.common.tables import column_key
from .responses import Responses


def _with_ids(*names: str) -> list[str]:
    return [name + ending for name in names for ending in ("", "id", "name")]


# These name the raters, unless the people are themselves what was rated.
_PEOPLE = ["userid", "username", *_with_ids("participant")]
# Each role's names, the most fitting first.
ROLES = {
    "item": [
        *_with_ids("item", "unit", "subject", "target", "sample", "example"),
        "id",
        "instanceid",
    ],
    "annotator": [
        *_with_ids("annotator", "rater", "coder", "observer", "worker", "judge"),
        *_PEOPLE,
    ],
    "dimension": ["dimension", "criterion", "aspect"],
    "score": ["score", "rating", "value", "label"],
    "level": ["level"],
    "group": ["group", "groupid"],
}
_SYSTEMS = {*_with_ids("system"), "systema", "systemb"}
_SUMMARY = re.compile(
    r"(grand|sub|row|overall)?(totals?|sum|mean|average|avg|median|sd|std|stdev|majority|consensus)"
    r"(scores?|ratings?|values?|labels?|votes?)?|(score|rating)(total|sum|mean|average|avg)"
)
_ROW_NUMBERS = re.compile(r"unnamed\d*")  # as pandas names an index that it saved and read again
_REMARKS = {
    *("note", "notes", "comment", "comments", "text", "prompt"),
    *("date", "time", "timestamp"),
}
# With no column of a name above, the first holds the items if it is unnamed, as R and pandas
# leave it, or named like this.
_ITEM_LIKE = re.compile(
    r"|unnamed: 0|#|no\.?|.*[\W_]id|(?-i:.*[a-z]I[dD])|case|doc|document|file|image|name|output"
    r"|pair|prompt|question|response|sentence|task|text",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """`spread` is the role that the names of the `scores` columns play, in a wide table.

    The `systems` columns tell apart the things that were scored for one item.
    """

    roles: dict[str, int]
    scores: list[int]
    spread: str | None
    systems: list[int]


def is_summary(name: str) -> bool:
    """Whether a row or a rater of this name only sums up the others."""
    return _SUMMARY.fullmatch(column_key(name)) is not None


def find_columns(found: Responses, named: Columns) -> Layout:
    """What the user `named` comes first, then what the platform says, then common names."""
    header = found.table.header
    keys = [column_key(name) for name in header]
    if {"raterkind", "systema", "systemb"} <= set(keys):
        raise InputError(
            "this is a study's export, where A and B are other outputs for each rater. Leave out "
            "the file to measure the study itself, after `graftlab study import` if need be."
        )
    given = {role: _places(header, role, columns_for(named, role)) for role in [*ROLES, "system"]}
    if found.platform:
        given["item"] = given["item"] or _places(header, "item", [found.task])
        given["annotator"] = given["annotator"] or _places(header, "annotator", [found.rater])
        answers = [name for name in found.answers if not _is_remark(name)]
        given["score"] = given["score"] or [header.index(name) for name in answers]
        if not given["score"]:
            raise InputError(
                "it has no rating or choice that can be told from the tasks' own data. "
                f"The header has {listing(header)}. Name one with --columns score=COLUMN."
            )
    scores, systems = given.pop("score"), given.pop("system")
    if twice := next((role for role, places in given.items() if len(places) > 1), None):
        raise InputError(f"--columns gives several columns for the {twice}. Name one.")
    roles = {role: places[0] for role, places in given.items() if places}
    if not found.platform:
        taken = {*roles.values(), *scores, *systems}
        free = ["" if index in taken else key for index, key in enumerate(keys)]
        roles |= _by_name(
            free, [r for r in ROLES if r not in roles and (r != "score" or not scores)]
        )
        if "annotator" in roles and not systems:
            systems = [index for index, key in enumerate(free) if key in _SYSTEMS]
    if "item" not in roles:
        if roles.get("annotator") == 0 and keys[0] in _PEOPLE and not given["annotator"]:
            del roles["annotator"]
        if 0 in {*roles.values(), *scores} or not _ITEM_LIKE.fullmatch(header[0]):
            raise _missing("item", header)
        roles["item"] = 0
    if "score" in roles or (len(scores) == 1 and "dimension" in roles):
        if "annotator" not in roles:
            raise _missing("annotator", header)
        scores, spread = scores or [roles.pop("score")], None
    else:
        if "annotator" in roles and keys[roles["annotator"]] == "judge" and not given["annotator"]:
            del roles["annotator"]  # beside a column of people's scores, it holds a judge's
        spread = "dimension" if "annotator" in roles else "annotator"
        ignored = {"", *_REMARKS, *ROLES["item"], *filter(_ROW_NUMBERS.fullmatch, keys)}
        ignored |= set(filter(is_summary, keys)) if spread == "annotator" else set()
        rest = [i for i, key in enumerate(keys) if key not in ignored]
        scores = [i for i in scores or rest if i not in {*roles.values(), *systems}]
        if spread in roles or not scores:
            raise _missing("score", header)
    used = {*roles.values(), *scores, *systems}
    if left_out := [name for index, name in enumerate(header) if name and index not in used]:
        log.info(
            "Left out the columns %s.", ", ".join(left_out[:40]) + ", …" * (len(left_out) > 40)
        )
    return Layout(roles, scores, spread, systems)


def _places(header: Sequence[str], role: str, patterns: Sequence[str]) -> list[int]:
    places: set[int] = set()
    for pattern in patterns:
        if not (columns := selected(header, pattern)):
            raise InputError(
                f"it has no column {pattern!r} for the {role}; the header has {listing(header)}. "
                f"Name one with --columns {role}=COLUMN."
            )
        places |= {index for index, name in enumerate(header) if name in columns}
    return sorted(places)


def _by_name(keys: Sequence[str], roles: Sequence[str]) -> dict[str, int]:
    found = {}
    for role in roles:
        if name := next((name for name in ROLES[role] if name in keys), None):
            if keys.count(name) > 1:
                raise InputError(f"two columns are named {name}. Rename or remove one.")
            found[role] = keys.index(name)
    return found


def _is_remark(name: str) -> bool:
    return column_key(name.rpartition(".")[2]) in {*_REMARKS, "feedback"}


def _missing(role: str, header: Sequence[str]) -> InputError:
    return InputError(
        f"no column is named {role}; the header has {listing(header)}. Name the columns item, "
        "annotator, dimension and score, or have an item column and one column for each rater. "
        f"To keep your own names, pass --columns {role}=COLUMN."
    )
