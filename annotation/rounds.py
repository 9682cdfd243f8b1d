"""The record of rounds: which adapters a home has trained, from what, and on which items.

Every adapter that graftlab trains has a `training.json`. It repeats what the adapter's ancestors
saw, so it stays true when it is moved, or when they are deleted.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..engine.canvas.items import Item
from ..engine.common.errors import InputError
from ..engine.model.adapter_names import (
    NONE,
    ROUND_NAME,
    STARTER,
    STARTER_SFT,
    AdapterName,
    adapters_for,
    find_adapter,
    full_model_name,
    home_adapters,
    round_folders,
    rounds_folder,
    same_model,
)
from ..engine.model.families import SMALL_MODEL


@dataclass(frozen=True)
class Round:
    """`base_model` is a hub id or a folder, as `--model` takes it."""

    number: int
    adapter: AdapterName
    base_model: str
    record: dict[str, Any]

    @property
    def name(self) -> str:
        return f"round-{self.number}"

    @property
    def parent(self) -> dict[str, Any]:
        """Its `name`, and the `hash` of its weights. An SFT adapter's parent is no adapter."""
        return self.record.get("parent") or {"name": NONE, "hash": None}

    @property
    def study(self) -> str | None:
        """The name of the study that gave it the most pairs, if any did."""
        sources = [source for source in self.record.get("sources", ()) if source["study"]]
        return max(sources, key=lambda source: source["pairs"])["study"] if sources else None


@dataclass(frozen=True)
class History:
    """What an adapter and its ancestors have seen. `item_ids` stand in for unrecorded prompts."""

    prompts: frozenset[str] = frozenset()
    item_ids: frozenset[str] = frozenset()
    preferences: frozenset[str] = frozenset()

    def trained_on(self, item: Item) -> bool:
        """Whether the item's prompt was among them, on any canvas."""
        return prompt_hash(item.prompt) in self.prompts or item.id in self.item_ids


def history_of(adapter: AdapterName) -> History:
    record = adapter.read_record() or {}
    unhashed = "unhashed_item_ids" if "prompt_hashes" in record else "item_ids"
    keys = ("prompt_hashes", unhashed, "preference_hashes")
    return History(*(frozenset(record.get(key, ())) for key in keys))


def trained_items(items: Iterable[Item], adapters: Iterable[AdapterName]) -> set[str]:
    """The ids of the items that trained any of the adapters, or an ancestor of one."""
    histories = [history_of(adapter) for adapter in set(adapters)]
    return {item.id for item in items if any(history.trained_on(item) for history in histories)}


def prompt_hash(prompt: str) -> str:
    """Case and spacing do not count."""
    return hashlib.sha256(" ".join(prompt.casefold().split()).encode()).hexdigest()[:16]


def prompt_hashes(items: Iterable[Item]) -> list[str]:
    """An item that was joined from several lists their prompts, which count too."""
    prompts = ([item.prompt, *item.extra.get("joined_prompts", ())] for item in items)
    return sorted({prompt_hash(prompt) for of_item in prompts for prompt in of_item})


def list_rounds(home: Path) -> list[Round]:
    """The home's whole rounds, oldest first."""
    return [
        Round(int(named[1]), found, found.trained_on or SMALL_MODEL, found.read_record() or {})
        for name, found in home_adapters(home).items()
        if (named := ROUND_NAME.fullmatch(name))
    ]


def latest_round(home: Path, model: str | None = None) -> Round | None:
    """The last one that was trained on `model` or, given None, on any."""
    fitting = [r for r in list_rounds(home) if model is None or same_model(r.base_model, model)]
    return fitting[-1] if fitting else None


def graft_folder(home: Path, model: str) -> Path:
    """Where `graftlab train graft` puts its adapter for this model."""
    return home.resolve() / "adapters" / f"graft-{Path(full_model_name(model)).name}"


def graft_adapter(home: Path, model: str) -> AdapterName | None:
    """The home's own Graft for this model, which takes the starter's place."""
    return adapters_for(home, model).get(f"adapters/{graft_folder(home, model).name}")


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
        return NONE
    # The starters count even where the round's backbone is only a copy of theirs.
    starters = {name: find_adapter(name, round_.base_model) for name in (STARTER, STARTER_SFT)}
    at_hand = starters | adapters_for(home, round_.base_model) | home_adapters(home)
    for name, adapter in at_hand.items():
        if name != round_.name and adapter.hash == round_.parent["hash"]:
            return name
    raise InputError(
        f"The parent of {round_.name}, {round_.parent['name']}, is not in this home, or has "
        f"changed. Name its folder: --system {round_.name} --system parent:adapter=FOLDER."
    )


def next_round_folder(home: Path) -> Path:
    last = max((number for number, _ in round_folders(home)), default=0)
    return rounds_folder(home) / f"round-{last + 1}"
