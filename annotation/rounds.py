"""The record of rounds: which adapters a home has trained, from what, and on which items.

Every adapter that graftlab trains has a `training.json`. It repeats what the adapter's ancestors
saw, so it stays true when it is moved, or when they are deleted.
"""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..engine.canvas.items import Item
from ..engine.common.errors import InputError
from ..engine.common.textfiles import read_text
from ..engine.model.adapter_names import CONFIG, SHIPPED, WEIGHTS, adapter_folder
from ..engine.model.families import DEFAULT_MODEL

RECORD = "training.json"
FORMAT = 1

ROUND_NAME = re.compile(r"round-([1-9][0-9]*)")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    """`base_model` is a hub id or a folder, as `--model` takes it."""

    number: int
    folder: Path
    base_model: str
    record: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def hash(self) -> str | None:
        return adapter_hash(self.folder)

    @property
    def parent(self) -> dict[str, Any]:
        """Its `name`, and the `hash` of its weights. An SFT adapter's parent is no adapter."""
        return self.record.get("parent") or {"name": "none", "hash": None}


@dataclass(frozen=True)
class History:
    """What an adapter and its ancestors have seen. `item_ids` stand in for unrecorded prompts."""

    prompts: frozenset[str] = frozenset()
    item_ids: frozenset[str] = frozenset()
    preferences: frozenset[str] = frozenset()

    def trained_on(self, item: Item) -> bool:
        return prompt_hash(item.prompt) in self.prompts or item.id in self.item_ids


def trained_on(adapter: str | Path | None) -> Callable[[Item], bool]:
    """A test of whether an item's prompt trained this adapter or an ancestor, on any canvas."""
    return history_of(adapter).trained_on


def history_of(adapter: str | Path | None) -> History:
    record = read_record(adapter) or {}
    unhashed = "unhashed_item_ids" if "prompt_hashes" in record else "item_ids"
    keys = ("prompt_hashes", unhashed, "preference_hashes")
    return History(*(frozenset(record.get(key, ())) for key in keys))


def prompt_hash(prompt: str) -> str:
    """Case and spacing do not count."""
    return hashlib.sha256(" ".join(prompt.casefold().split()).encode()).hexdigest()[:16]


def prompt_hashes(items: Iterable[Item]) -> list[str]:
    return sorted({prompt_hash(item.prompt) for item in items})


def read_record(adapter: str | Path | None) -> dict[str, Any] | None:
    """None for no adapter, and for one that was trained elsewhere."""
    if adapter is None or adapter == "none":
        return None
    path = adapter_folder(adapter) / RECORD
    if not path.is_file():
        return None
    record = _read_object(path)
    if record.get("format") != FORMAT:
        raise InputError(
            f"{path} has format {record.get('format')}, and this release reads format {FORMAT}. "
            "Upgrade graftlab."
        )
    return record


def list_rounds(home: Path) -> list[Round]:
    """The home's whole rounds, oldest first."""
    rounds = []
    for number, folder in _numbered_folders(home):
        try:
            record = read_record(folder)
            if record and "result" in record and (folder / WEIGHTS).is_file():
                rounds.append(Round(number, folder, base_model_of(folder), record))
        except InputError as error:
            log.warning("%s is left out: %s", folder.name, error)
    return rounds


def latest_round(home: Path, model: str | None = None) -> Round | None:
    """The last one that was trained on `model` or, given None, on any."""
    fitting = [r for r in list_rounds(home) if model is None or same_model(r.base_model, model)]
    return fitting[-1] if fitting else None


def find_round(home: Path, number: int | None) -> Round:
    """Given None, the latest."""
    rounds = list_rounds(home)
    if not rounds:
        raise InputError(f"There are no rounds in {home}. Train one with `graftlab train dpo`.")
    matches = [round_ for round_ in rounds if number in (None, round_.number)]
    if not matches:
        names = ", ".join(round_.name for round_ in rounds)
        raise InputError(f"There is no round {number}. The rounds are: {names}.")
    return matches[-1]


def find_parent(home: Path, round_: Round) -> str:
    """The name under which the weights that the round started from are at hand."""
    if round_.parent["hash"] is None:
        return "none"
    for name, adapter in named_adapters(home).items():
        if name != round_.name and adapter_hash(adapter) == round_.parent["hash"]:
            return name
    raise InputError(
        f"The parent of {round_.name}, {round_.parent['name']}, is not in this home, or has "
        f"changed. Name its folder: --system {round_.name} --system parent:adapter=FOLDER."
    )


def model_of_rounds(home: Path, adapters: Collection[Any]) -> str | None:
    """The backbone of the home's rounds among these adapters, if there are any."""
    return next((r.base_model for r in list_rounds(home) if str(r.folder) in adapters), None)


def next_round_folder(home: Path) -> Path:
    last = max((number for number, _ in _numbered_folders(home)), default=0)
    return rounds_folder(home) / f"round-{last + 1}"


def rounds_folder(home: Path) -> Path:
    return Path(home).resolve() / "rounds"


def named_adapters(home: Path) -> dict[str, str]:
    """The adapters that need no path, each as the engine takes it."""
    return {name: name for name in SHIPPED} | {r.name: str(r.folder) for r in list_rounds(home)}


def first_parent(model: str | None) -> str:
    """What a home's first round on this model starts from."""
    return "starter" if same_model(model, DEFAULT_MODEL) else "none"


def base_model_of(adapter: str | Path) -> str:
    config = _read_object(adapter_folder(adapter) / CONFIG)
    return str(config.get("base_model_name_or_path") or DEFAULT_MODEL)


def full_model_name(model: str | None) -> str:
    """A hub id, or a folder by a path that holds from any directory."""
    folder = Path(model or DEFAULT_MODEL).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model or DEFAULT_MODEL


def same_model(one: str | None, other: str | None) -> bool:
    return full_model_name(one) == full_model_name(other)


def adapter_hash(adapter: str | Path) -> str | None:
    """As a system's provenance gives it. None where there are no weights."""
    path = adapter_folder(adapter) / WEIGHTS
    if adapter == "none" or not path.is_file():
        return None
    return _file_hash(path, path.stat().st_mtime_ns)


@lru_cache(256)
def _file_hash(path: Path, _stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _numbered_folders(home: Path) -> list[tuple[int, Path]]:
    found = ((ROUND_NAME.fullmatch(path.name), path) for path in rounds_folder(home).glob("*"))
    return sorted((int(match[1]), path) for match, path in found if match)


def _read_object(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        content = json.loads(text)
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it is not a JSON object. Copy it again.")
    return content
