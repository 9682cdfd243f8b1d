"""Read instruction corpora: Dolly, Alpaca, long-form QA and poems, as JSON Lines or arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graftlab.engine.errors import InputError
from graftlab.engine.textfiles import read_records

_PROMPT = ("instruction", "question", "prompt")
_CONTEXT = ("context", "input")
_ANSWER = ("response", "output", "answer")


@dataclass(frozen=True)
class Source:
    id: str
    prompt: str
    answer: str


def read_corpora(paths: Iterable[Path]) -> list[Source]:
    """Each distinct answer once, so that no text can fall into two splits."""
    by_answer: dict[str, Source] = {}
    ids: set[str] = set()
    for path in paths:
        for number, (line, record) in enumerate(read_records(path), 1):
            place = f"{path}, line {line}"
            prompt, answer = _field(record, _PROMPT, place), _field(record, _ANSWER, place)
            context = _field(record, _CONTEXT, place, required=False)
            key = " ".join(answer.casefold().split())
            if not prompt or not answer or key in by_answer:
                continue
            source_id = str(record.get("id") or f"{path.stem}-{number}")
            while source_id in ids:
                source_id += f"-{number}"
            ids.add(source_id)
            by_answer[key] = Source(source_id, f"{prompt}\n\n{context}".strip(), answer)
    return list(by_answer.values())


def _field(
    record: dict[str, Any], names: tuple[str, ...], place: str, required: bool = True
) -> str:
    name = next((name for name in names if name in record), None)
    if name is None:
        if required:
            raise InputError(f"{place}: no field is named {' or '.join(names)}. Rename yours.")
        return ""
    value = record[name] or ""
    if not isinstance(value, str):
        raise InputError(f'{place}: "{name}" must be text, not {type(value).__name__}.')
    # Scraped text may hold half an emoji, which no tokenizer can read.
    return value.encode(errors="ignore").decode().replace("\r\n", "\n").strip()
