"""The kinds of event in a study's log, and the sentence that shows each."""

import re
from typing import Any, Literal

EventKind = Literal[
    "created", "left_out_items", "closed", "reopened", "unblinded", "released_item",
    "renewed_open_link", "revoked_open_link", "renewed_link", "revoked_link",
    "excluded", "included", "erased",
    "set_consent", "removed_consent", "set_code", "removed_code", "set_pairs_per_rater",
    "added_judge", "prioritised", "merged", "moved",
    "screened_out", "marked_scripted", "set_screen_out_code", "removed_screen_out_code",
    "imported_ratings", "added_items", "added_systems", "set_raters_per_pair", "adjudicated",
    "dropped_item", "renamed", "archived", "unarchived", "stopped_generating",
    "resumed_generating", "other",
]  # fmt: skip

# The subject of these is a rater's label.
OF_A_RATER: tuple[EventKind, ...] = (
    "renewed_link",
    "revoked_link",
    "excluded",
    "included",
    "erased",
    "screened_out",
    "marked_scripted",
)

# Up to schema 3 the log held only these sentences. To reword one, keep its old form for `read_old`.
_SENTENCES: dict[EventKind, str] = {
    "created": "Created",
    "left_out_items": "Left out items that trained a system: {}",
    "closed": "Closed",
    "reopened": "Reopened",
    "unblinded": "Unblinded",
    "released_item": "Released {}",
    "renewed_open_link": "Made a new open link",
    "revoked_open_link": "Revoked the open link",
    "renewed_link": "Made a new link for {}",
    "revoked_link": "Revoked the link for {}",
    "excluded": "Excluded {}",
    "included": "Included {}",
    "erased": "Erased {}",
    "set_consent": "Set the consent text",
    "removed_consent": "Removed the consent text",
    "set_code": "Set the completion code",
    "removed_code": "Removed the completion code",
    "set_pairs_per_rater": "Set the pairs for each rater to {}",
    "added_judge": "Added the judge {}",
    "prioritised": "Prioritised {}",
    "merged": "Took in ratings from another copy: {}",
    "moved": "Moved to {}",
    "screened_out": "Screened out {}",
    "marked_scripted": "Marked {} as scripted",
    "set_screen_out_code": "Set the screen-out code",
    "removed_screen_out_code": "Removed the screen-out code",
    "imported_ratings": "Imported ratings: {}",
    "added_items": "Added items: {}",
    "added_systems": "Added systems: {}",
    "set_raters_per_pair": "Set the raters for each pair to {}",
    "adjudicated": "Sent undecided pairs to another rater: {}",
    "dropped_item": "Dropped the held pairs of {}",
    "renamed": "Renamed from {}",
    "archived": "Archived",
    "unarchived": "Taken out of the archive",
    "stopped_generating": "Stopped generating",
    "resumed_generating": "Resumed generating",
    "other": "{}",
}


def event_values(kind: EventKind, subject: object = "") -> dict[str, Any]:
    """An event's columns."""
    return {"kind": kind, "subject": str(subject), "action": _SENTENCES[kind].format(subject)}


def read_old(action: str) -> dict[str, str]:
    """The columns of an event that was stored, up to schema 3, as its sentence alone."""
    for kind, sentence in _SENTENCES.items():
        if match := re.fullmatch(sentence.replace("{}", "(.*)"), action, re.DOTALL):
            return event_values(kind, *match.groups())
    raise AssertionError("the last sentence matches any text")
