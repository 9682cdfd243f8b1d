"""A preference, and the file that holds many: what DPO reads and an export writes."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...engine.canvas.generation import Segment, visible_text
from ...engine.canvas.items import check_prompt, id_text
from ...engine.canvas.markers import MARKER, MARKERS
from ...engine.canvas.notation import Anchor, Canvas, check_text, parse_canvas
from ...engine.common.datafiles import Columns, located, read_records
from ...engine.common.errors import InputError
from ...engine.common.hashing import content_hash
from ...engine.common.plurals import plural
from ...engine.common.tables import cell_text
from ..segmenting import segments_from_marks
from ..study.answers import Answer

SIDES = ("chosen", "rejected")
PREFERENCE_COLUMNS = ("id", "prompt", "canvas", *SIDES, "split", "strength")
# What an export writes.
FIELDS = (*PREFERENCE_COLUMNS, "labelled_by", "study", "chosen_segments", "rejected_segments")
TOKEN_FIELDS = ("tokenizer_hash", "chosen_token_ids", "rejected_token_ids")

_NESTED = [f"{side}_{part}" for side in SIDES for part in ("segments", "token_ids")]
_ALIASES = {"prompt": ("question", "instruction")}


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
    """`canvas` is empty for plain answers. `strength` is above 0, and 1 for a clear preference."""

    id: str
    prompt: str
    canvas: str
    chosen: Completion
    rejected: Completion
    tokenizer_hash: str | None = None
    labelled_by: str | None = None
    study: str | None = None
    split: str | None = None
    strength: float = 1.0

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


def read_preferences(path: Path, columns: Columns | None = None) -> list[PreferencePair]:
    """Every pair of the file, checked before any is used. Those without an id are numbered."""
    records = read_records(path, columns, PREFERENCE_COLUMNS, aliases=_ALIASES, nested=_NESTED)
    pairs = []
    for number, (line, record) in enumerate(records, 1):
        given = {key: value for key, value in record.items() if value not in (None, "", [])}
        with located(path, line):
            pairs.append(_to_pair({"id": number, **given}))
    return pairs


def _to_pair(record: dict[str, Any]) -> PreferencePair:
    for side in SIDES:
        if side not in record and f"{side}_segments" not in record:
            raise InputError(
                f'"{side}" is missing or empty. A preference needs prompt, chosen and rejected. '
                f"If the file has other names for them, add --columns {side}=COLUMN."
            )
    record = _in_plain_text(record)
    check_prompt(record["prompt"])
    notation = record.get("canvas", "")
    canvas = parse_canvas(notation or "{1}")
    chosen, rejected = (
        _to_completion(record, side, canvas.anchors)
        if f"{side}_segments" in record
        else _from_text(record[side], side, canvas)
        for side in SIDES
    )
    return PreferencePair(
        *(id_text(record["id"]), record["prompt"], notation, chosen, rejected),
        tokenizer_hash=_note(record, "tokenizer_hash"),
        labelled_by=_note(record, "labelled_by"),
        study=_note(record, "study"),
        split=(_note(record, "split") or "").lower() or None,
        strength=_strength(cell_text(record.get("strength", 1))),
    )


def _in_plain_text(record: dict[str, Any]) -> dict[str, Any]:
    """trl's datasets may hold conversations, and may have the prompt only inside both answers."""
    plain, opening = dict(record), []
    for side in SIDES:
        if isinstance(record.get(side), list):
            *opening, plain[side] = _turns(record[side], side)
    if isinstance(record.get("prompt"), list):
        opening = _turns(record["prompt"], "prompt")
    if opening:
        plain["prompt"] = "\n\n".join(opening)
    elif "prompt" not in record:
        answers = [str(plain.get(side, "")) for side in SIDES]
        (asked, _, chosen), (again, _, rejected) = (a.rpartition("Assistant:") for a in answers)
        if not asked or asked != again:
            raise InputError(
                '"prompt" is missing or empty. Fill it in, or add --columns prompt=COLUMN.'
            )
        plain |= {"prompt": asked, "chosen": chosen, "rejected": rejected}
    return plain


def _turns(messages: list[Any], name: str) -> list[str]:
    if not all(isinstance(m, dict) and isinstance(m.get("content"), str) for m in messages):
        raise InputError(f'"{name}" must be text, or a list of messages with text in "content".')
    return [message["content"] for message in messages]


def _from_text(text: Any, side: str, canvas: Canvas) -> Completion:
    text = cell_text(text) if type(text) in (int, float) else text
    check_text(text, f'"{side}"')
    if not MARKERS.search(text):  # Kept text shows its own place.
        for anchor in (anchor for anchor in canvas.anchors if not anchor.hidden):
            text = text.replace(anchor.text.strip(), MARKER + anchor.text.strip(), 1)
    answer = Answer.from_marked_text(text, len(canvas.anchors))
    if answer.marks is None:
        raise InputError(
            f'"{side}" has {plural(len(MARKERS.findall(text)), "marker")}, and its canvas has '
            f"{plural(len(canvas.anchors), 'anchor')}. Give a canvas with the anchors, and put "
            f"{MARKER} in the text where each begins."
        )
    if not (segments := segments_from_marks(answer.text, answer.marks, canvas)):
        raise InputError(
            f'"{side}" lacks text that its canvas keeps, or has it in another place. '
            "Put that text in, word for word, or remove the pair."
        )
    return Completion(segments)


def _strength(text: str) -> float:
    try:
        if 0 < (strength := float(text.replace(",", "."))) <= 1:
            return strength
    except ValueError:
        pass
    raise InputError(f'"strength" is {text[:30]!r}. Give a number above 0 and at most 1.')


def _note(record: dict[str, Any], key: str) -> str | None:
    if key not in record:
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
