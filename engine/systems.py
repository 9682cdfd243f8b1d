"""Open a system, and have it answer items. Only opening a local one loads torch."""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from .canvas.generation import Generation
from .canvas.items import Item
from .model.adapter_names import choose_adapter
from .model.families import DEFAULT_MODEL
from .remote.budget import Budget
from .remote.chat import ChatSystem
from .system_specs import ChatSpec, EngineSpec, OpenedSystem, Opener, SystemSpec, checked_requests

if TYPE_CHECKING:
    from .engine import Engine, LocalSystem

# Enough to keep a batch full, and few enough that answers keep coming.
_CHUNK = 48

log = logging.getLogger(__name__)


def load_engine(spec: EngineSpec) -> "Engine":
    from .engine import Engine

    return Engine.load(spec.model or DEFAULT_MODEL, spec.quantization, spec.dtype)


def opener(load: Callable[[], "Engine"], home: Path | None, budget: Budget | None = None) -> Opener:
    """The engine loads on first use, so chat systems never need one. `home` keeps their replies.

    `load` is for systems with no engine of their own. One engine is kept at a time, so drop the
    systems of one backbone before opening those of the next.
    """
    loaded: dict[EngineSpec | None, Engine] = {}

    def open_system(spec: SystemSpec) -> OpenedSystem:
        if isinstance(spec, ChatSpec):
            return ChatSystem.from_options(spec.options, home, budget)
        if spec.engine not in loaded:
            if loaded:
                loaded.clear()
                _give_back_memory()
            loaded[spec.engine] = load_engine(spec.engine) if spec.engine else load()
        return loaded[spec.engine].system(spec.name, spec.adapter, **spec.settings)

    return open_system


def _give_back_memory() -> None:
    """The next backbone's precision is chosen by the memory that is free."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()


def load_system(
    engine: EngineSpec, adapter: str | None, settings: Mapping[str, Any], home: Path | None = None
) -> "LocalSystem":
    """The system that a command's flags ask for."""
    model, found = choose_adapter(adapter, engine.model, home)
    system = load_engine(replace(engine, model=model)).system(found.name, found.name, **settings)
    described = system.provenance()
    log.info("%s in %s, adapter %s", described["model"], described["precision"], found.name)
    return system


def answer_items(
    system: OpenedSystem, items: Sequence[Item], seed: int
) -> Iterator[tuple[Item, Generation]]:
    """In the items' order. Every item is checked before any is answered."""
    requests = checked_requests(system, items, lambda _: seed, show_id=str)
    with tqdm(total=len(items), unit="item", disable=len(items) == 1) as bar:
        for first in range(0, len(items), _CHUNK):
            answers = system.generate(requests[first : first + _CHUNK])
            bar.update(len(answers))
            yield from zip(items[first : first + _CHUNK], answers, strict=True)


def free_gpu_memory() -> int:
    """In bytes, and 0 without a GPU. Calling this loads torch."""
    import torch

    from .model.memory import free_bytes

    return free_bytes("cuda") if torch.cuda.is_available() else 0
