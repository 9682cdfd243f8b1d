"""Requests from what a Python caller holds: rows of a table, or a span of a text."""

from collections.abc import Iterable, Mapping
from operator import index
from typing import Any

from ..common.errors import InputError
from .generation import Request
from .spans import DEFAULT_PROMPT, read_anchor, span_canvas


def row_requests(rows: Any, seed: int) -> list[Request]:
    """`rows` is a DataFrame, or any iterable of dicts."""
    if hasattr(rows, "iloc") and hasattr(rows, "columns"):
        rows = rows.to_dict("records")
    if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"rows must be a list of dicts or a DataFrame, not {type(rows).__name__}.")
    requests = []
    for number, row in enumerate(rows):
        for name in ("prompt", "canvas"):
            if not (isinstance(row, Mapping) and isinstance(row.get(name), str)):
                raise InputError(
                    f'Row {number} has no text under "{name}". '
                    "Each row needs a prompt and a canvas."
                )
        requests.append(Request(row["prompt"], row["canvas"], seed))
    return requests


def span_request(
    text: str, span: tuple[int, int], anchor: str | None, prompt: str | None, seed: int
) -> Request:
    try:
        start, stop = map(index, span)
    except (TypeError, ValueError):
        raise InputError(
            f"The span must be two whole numbers, (start, stop), not {span!r}."
        ) from None
    canvas = span_canvas(text, start, stop, None if anchor is None else read_anchor(anchor))
    return Request(prompt or DEFAULT_PROMPT, str(canvas), seed)
