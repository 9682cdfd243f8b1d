"""A preference, and the JSON Lines file that holds many: what DPO reads and an export writes."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...engine.canvas.generation import Segment, visible_text
from ...engine.canvas.items import Item
from ...engine.canvas.notation import Anchor, check_text, parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.hashing import content_hash
from ...engine.common.plurals import plural
from ...engine.common.textfiles import read_records

SIDES = ("chosen", "rejected")


@dataclass(frozen=True)
class Completion:
    """`token_ids` are the whole sequence as it was generated, prompt included, if it was kept."""

    segments: tuple[Segment, ...]
    token_ids: tuple[int, ...] = ()

    @property
    def text(self) -> str:
        return visible_text(self.segments)


@dataclass(frozen=True)
class PreferencePair:
    id: str
    prompt: str
    canvas: str
    chosen: Completion
    rejected: Completion
    tokenizer_hash: str | None = None
    labelled_by: str | None = None
    study: str | None = None
    split: str | None = None

    @property
    def hash(self) -> str:
        """The same whichever side won, and after an export, an import or a renaming."""
        texts = sorted(_unspaced(side.text) for side in (self.chosen, self.rejected))
        return content_hash([self.prompt, self.canvas, texts])[:16]

    def to_json(self) -> dict[str, Any]:
        line = {key: value for key, value in vars(self).items() if value is not None}
        for name, side in zip(SIDES, (self.chosen, self.rejected), strict=True):
            line |= {name: side.text, f"{name}_segments": [asdict(s) for s in side.segments]}
            if side.token_ids:
                line[f"{name}_token_ids"] = list(side.token_ids)
        return line


def read_preferences(path: Path) -> list[PreferencePair]:
    """Every pair of the file, checked before any is used."""
    pairs = []
    for line, record in read_records(path):
        try:
            pairs.append(_to_pair(record))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    return pairs


def _to_pair(record: dict[str, Any]) -> PreferencePair:
    for name in ("id", "prompt", "canvas", "chosen_segments", "rejected_segments"):
        if record.get(name) in (None, "", []):
            raise InputError(
                f'"{name}" is missing or empty. A preference needs id, prompt, canvas, '
                "chosen_segments and rejected_segments, as `graftlab study export` writes them."
            )
    item = Item(str(record["id"]), record["prompt"], record["canvas"])
    anchors = parse_canvas(item.canvas).anchors
    chosen, rejected = (_to_completion(record, side, anchors) for side in SIDES)
    notes = {key: _note(record, key) for key in ("tokenizer_hash", "labelled_by", "study")}
    split = (_note(record, "split") or "").lower() or None
    return PreferencePair(item.id, item.prompt, item.canvas, chosen, rejected, split=split, **notes)


def _note(record: dict[str, Any], key: str) -> str | None:
    if record.get(key) is None:
        return None
    check_text(record[key], key)
    return record[key].strip() or None


def _to_completion(record: dict[str, Any], side: str, anchors: list[Anchor]) -> Completion:
    segments = _to_segments(record[f"{side}_segments"], f"{side}_segments", anchors)
    ids = record.get(f"{side}_token_ids") or []
    if not isinstance(ids, list) or any(type(token) is not int for token in ids):
        raise InputError(f'"{side}_token_ids" must be a list of whole numbers. Remove it.')
    completion, shown = Completion(segments, tuple(ids)), record.get(side)
    # Training reads the segments, so an edit of the display text alone would be lost unseen.
    if shown is not None and _unspaced(str(shown)) != _unspaced(completion.text):
        raise InputError(
            f'"{side}" is not the text of "{side}_segments", which is what trains. '
            f'Change both, or remove "{side}".'
        )
    return completion


def _to_segments(rows: Any, name: str, anchors: list[Anchor]) -> tuple[Segment, ...]:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f'"{name}" must be a list of objects, each with "kind" and "text".')
    rows = [{key.strip().lower(): value for key, value in row.items()} for row in rows]
    kinds: list[Any] = [str(row.get("kind")).strip().lower() for row in rows]
    if unknown := set(kinds) - {"generated", "anchor", "fixed"}:
        raise InputError(f'"{name}" has the kind {min(unknown)!r}. Use generated, anchor or fixed.')
    if kinds.count("anchor") != len(anchors):
        raise InputError(
            f'"{name}" has {plural(kinds.count("anchor"), "anchor segment")}, and the canvas has '
            f"{plural(len(anchors), 'anchor')}. Give one for each, hidden anchors too."
        )
    segments, remaining = [], iter(anchors)
    for kind, row in zip(kinds, rows, strict=True):
        if kind == "anchor":
            anchor = next(remaining)
            segments.append(Segment(kind, anchor.text, anchor.kind, anchor.hidden))
        else:
            text: Any = row.get("text")
            check_text(text, f'"text" of a segment in "{name}"')
            segments.append(Segment(kind, text))
    return tuple(segments)


def _unspaced(text: str) -> str:
    return "".join(text.split())
