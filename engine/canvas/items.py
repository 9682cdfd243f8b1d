"""Item files: JSON Lines with at least `id`, `prompt` and `canvas`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..common.errors import InputError
from ..common.textfiles import read_records
from .notation import check_text, parse_canvas

Split = Literal["train", "dev", "test"]


@dataclass(frozen=True)
class Item:
    """A prompt and a canvas. `extra` keeps every other field of the line as it was."""

    id: str
    prompt: str
    canvas: str
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_prompt(self.prompt)
        parse_canvas(self.canvas)

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "prompt": self.prompt, "canvas": self.canvas, **self.extra}


def check_prompt(prompt: str) -> None:
    check_text(prompt, "prompt")
    if not prompt.strip():
        raise InputError("The prompt is empty. Type a question or an instruction.")


def split_of(text: str) -> Split:
    """The fixed split of a text: 80% train, 10% dev, 10% test. Case and spacing do not count."""
    digest = hashlib.sha256(" ".join(text.casefold().split()).encode()).digest()
    bucket = int.from_bytes(digest[:8]) % 10
    return "test" if bucket == 0 else "dev" if bucket == 1 else "train"


def read_items(path: Path) -> list[Item]:
    """Every item of the file, checked before any is used."""
    items: list[Item] = []
    lines: dict[str, int] = {}
    for line, record in read_records(path):
        try:
            item = _to_item(record)
            if item.id in lines:
                raise InputError(f"the id {item.id!r} is on line {lines[item.id]} too. Change one.")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        lines[item.id] = line
        items.append(item)
    return items


def _to_item(record: dict[str, Any]) -> Item:
    for name in ("id", "prompt", "canvas"):
        if record.get(name) in (None, ""):
            raise InputError(f'"{name}" is missing or empty. An item needs id, prompt and canvas.')
    item_id, prompt, canvas = record.pop("id"), record.pop("prompt"), record.pop("canvas")
    if isinstance(item_id, bool) or not isinstance(item_id, str | int):
        raise InputError('"id" must be text or a whole number.')
    check_text(str(item_id), "id")
    return Item(str(item_id), prompt, canvas, record)
