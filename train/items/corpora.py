"""Read instruction corpora (Alpaca, Dolly, long-form QA, poems) from files or the hub."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...engine.common.datafiles import Columns, read_records
from ...engine.common.errors import InputError

CORPUS_COLUMNS = ("id", "instruction", "context", "response")

_PROMPT = ("instruction", "question", "prompt", "title")
_CONTEXT = ("context", "input")
_ANSWER = ("response", "output", "answer", "answers")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)(?<!\.jsonl)(?<!\.parquet)")
_EXCHANGE = re.compile(r"\s*User:(.*?)\bAssistant:(.*?)(?:^\s*User:|\Z)", re.S | re.M)
_PREAMBLE = re.compile(r"\A[^\n]*\b(?:poem|here)\b[^\n]*:[ \t]*\n", re.I)

Record = dict[str, Any]


@dataclass(frozen=True)
class Source:
    id: str
    prompt: str
    answer: str


def read_corpora(corpora: Iterable[str | Path], columns: Columns | None = None) -> list[Source]:
    """Each distinct answer once, so that no text can fall into two splits."""
    by_answer: dict[str, Source] = {}
    ids: set[str] = set()
    for corpus in corpora:
        for number, (place, record) in enumerate(_records(str(corpus), columns or {}), 1):
            prompt, answer = _prompt_and_answer(record, place)
            key = " ".join(answer.casefold().split())
            if not prompt or not answer or key in by_answer:
                continue
            named = record.get("id") or record.get("q_id") or f"{Path(corpus).stem}-{number}"
            source_id = _clean(str(named))
            while source_id in ids:
                source_id += f"-{number}"
            ids.add(source_id)
            by_answer[key] = Source(source_id, prompt, answer)
    return list(by_answer.values())


def _records(corpus: str, columns: Columns) -> Iterator[tuple[str, Record]]:
    """Each record, with its place for a message."""
    path = Path(corpus).expanduser()
    on_hub = _HUB_ID.fullmatch(corpus) and not path.parent.exists()
    if on_hub or path.is_dir():
        for row, record in enumerate(_dataset(corpus if on_hub else path), 1):
            named = {n: record[c] for n, given in columns.items() for c in given if c in record}
            yield f"{corpus}, row {row}", {k.lower(): v for k, v in record.items()} | named
    else:
        names = [*CORPUS_COLUMNS, *_PROMPT, *_ANSWER]
        for line, record in read_records(path, columns, names, strict=False):
            yield f"{corpus}, line {line}", record


def _dataset(name: str | Path) -> Iterable[Record]:
    """Its train split, or else its first."""
    from datasets import load_dataset  # slow, and files do without it

    try:
        splits = load_dataset(str(name))
    except Exception as error:  # datasets has no one class for its faults.
        raise InputError(
            f"{name} cannot be loaded as a dataset ({str(error).partition(chr(10))[0]}). Check "
            "the name and the connection, or save it as JSON Lines and give that file."
        ) from error
    return splits["train" if "train" in splits else next(iter(splits))]


def _prompt_and_answer(record: Record, place: str) -> tuple[str, str]:
    if "conversation" in record and not record.keys() & _ANSWER:
        exchange = _EXCHANGE.match(_field(record, ("conversation",), place))
        prompt, answer = exchange.groups() if exchange else ("", "")
        return prompt.strip(), _PREAMBLE.sub("", answer.strip()).strip()
    prompt, answer = _field(record, _PROMPT, place), _field(record, _ANSWER, place)
    context = _field(record, _CONTEXT, place, required=False)
    return prompt and f"{prompt}\n\n{context}".strip(), answer


def _field(record: Record, names: tuple[str, ...], place: str, required: bool = True) -> str:
    name = next((name for name in names if name in record), None)
    if name is None:
        if required:
            raise InputError(
                f"{place}: no field is named {' or '.join(names)}. Rename yours, or name it "
                f"with --columns {names[0]}=COLUMN."
            )
        return ""
    value = record[name]
    if name == "answers":  # LFQA's are {"text": [...], ...}.
        value = value.get("text", value) if isinstance(value, dict) else value
        value = value[0] if value and isinstance(value, list) else value
    if not isinstance(value or "", str):
        raise InputError(f'{place}: "{name}" must be text, not {type(value).__name__}.')
    return _clean(value or "")


def _clean(text: str) -> str:
    # Scraped text may hold half an emoji, which no tokenizer can read.
    return text.encode(errors="ignore").decode().replace("\r\n", "\n").strip()
