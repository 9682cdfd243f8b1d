"""Items, and the files that hold them. Only the `prompt` column is needed."""

import hashlib
import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..common.column_names import listing
from ..common.datafiles import Columns, located, read_records
from ..common.errors import InputError
from ..common.tables import cell_text, column_key
from .notation import LEVELS, Anchor, AnchorKind, Canvas, Gap, check_text, parse_canvas

Split = Literal["train", "dev", "test"]

ITEM_COLUMNS = ("id", "prompt", "canvas", "anchor", "kind", "position", "gap_tokens")
# With those of outputs, practice pairs and checks.
STUDY_COLUMNS = (*ITEM_COLUMNS, "text", "a", "b", "answer", "explanation")
ID_ALIASES = ("item_id", "question_id", "prompt_id")
GAP_TOKENS = 64

_ALIASES = {
    "id": ID_ALIASES,
    "prompt": ("question", "instruction", "query", "input"),
    "kind": ("anchor_kind", "anchor_type"),
}
_KINDS: dict[str, AnchorKind] = {
    **{column_key(name): kind for kind, level in LEVELS.items() for name in (kind, level)},
    **{"embed": "literal", "move": "discourse"},
}
_POSITIONS = {"start": 0.0, "early": 0.2, "middle": 0.5, "late": 0.8, "end": 1.0}

log = logging.getLogger(__name__)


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


def read_items(
    path: Path,
    columns: Columns | None = None,
    *,
    first_id: int = 1,
    names: Collection[str] = (),
    nested: Collection[str] = (),
    strict: bool = True,
) -> list[Item]:
    """Every item of the file, checked before any is used. With no ids, they are numbered.

    `names`, `nested` and `strict` are `read_records`'s, for the caller's own columns.
    """
    records = read_records(
        path, columns, [*ITEM_COLUMNS, *names], aliases=_ALIASES, nested=nested, strict=strict
    )
    header = list(dict.fromkeys(key for _, record in records for key in record))
    if "prompt" not in header:
        raise InputError(
            f"{path} has no column named prompt. It has {listing(header)}. "
            "Rename one, or name it with --columns prompt=COLUMN."
        )
    if not {"canvas", "anchor"} & set(header):
        log.info("%s has no canvas or anchor column, so its items have no anchors.", path)
    items: list[Item] = []
    lines: dict[str, int] = {}
    for number, (line, record) in enumerate(records, first_id):
        with located(path, line):
            item = _to_item(record if "id" in header else {"id": number, **record})
            if item.id in lines:
                raise InputError(f"the id {item.id!r} is on line {lines[item.id]} too. Change one.")
        lines[item.id] = line
        items.append(item)
    return items


def id_text(value: Any) -> str:
    """An id as text. A number that pandas made `7.0` is `7`."""
    if isinstance(value, bool | list | dict):
        raise InputError('"id" must be text or a number.')
    if not (text := cell_text(value).strip()):
        raise InputError('"id" is missing or empty. Give an id on every row, or on none.')
    check_text(text, "id")
    return text


def _to_item(record: dict[str, Any]) -> Item:
    item_id = id_text(record.pop("id", None))
    record = {key: value for key, value in record.items() if value is not None}
    if record.get("prompt", "") == "":
        raise InputError('"prompt" is missing or empty. Fill it in, or remove the row.')
    prompt, canvas = record.pop("prompt"), record.pop("canvas", "")
    return Item(item_id, prompt, canvas if _filled(canvas) else _canvas_of(record), record)


def _filled(value: Any) -> str:
    """R writes NA in an empty cell."""
    return "" if (text := cell_text(value).strip()) in ("NA", "NaN", "nan") else text


def _canvas_of(record: dict[str, Any]) -> str:
    """One anchor between two gaps, or a gap alone."""
    text, kind, position, tokens = (_filled(record.get(name)) for name in ITEM_COLUMNS[3:])
    if not re.fullmatch(r"([1-9]\d{0,5})([.,]00?)?|", tokens):
        raise InputError(f"gap_tokens is {tokens[:30]!r}. Give a whole number, such as 64.")
    total = int(re.split("[.,]", tokens)[0] or GAP_TOKENS)
    if not text:
        return f"{{{total}}}"
    anchor = Anchor(_kind_of(kind or cell_text(record.get("level")), text), text)
    before = round(total * _share_of(position or "middle"))
    if anchor.hidden and before == total:
        raise InputError(f"a {anchor.kind} anchor needs text after it. Use an earlier position.")
    parts = (Gap(before), anchor, Gap(total - before))
    return str(Canvas(tuple(part for part in parts if part != Gap(0))))


def _kind_of(kind: str, text: str) -> AnchorKind:
    if column_key(kind) in _KINDS:
        return _KINDS[column_key(kind)]
    if kind or Anchor("style", text).name or Anchor("discourse", text).name:
        raise InputError(
            f"the anchor {text[:30]!r} has {f'the kind {kind[:30]!r}' if kind else 'no kind'}. "
            f"In a column named kind, give one of {', '.join(LEVELS)}."
        )
    return "literal"


def _share_of(position: str) -> float:
    if column_key(position) in _POSITIONS:
        return _POSITIONS[column_key(position)]
    if number := re.fullmatch(r"(\d*[.,]?\d+(?:[eE][-+]?\d\d?)?)\s*(%?)", position):
        share = float(number[1].replace(",", ".")) / (100 if number[2] else 1)
        if share <= 1:
            return share
    raise InputError(
        f"the position is {position[:30]!r}. Give one of {', '.join(_POSITIONS)}, "
        "or a share of the answer, such as 0.25 or 25%."
    )
