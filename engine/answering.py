"""Answer a list of items, for the command line and the benchmarks."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from tqdm import tqdm

from .canvas.generation import Generation, Request
from .canvas.items import Item
from .common.errors import InputError
from .engine import Engine, LocalSystem
from .model.families import DEFAULT_MODEL
from .model.lora import weights_path

# Enough to keep a batch full, and few enough that answers keep coming.
_CHUNK = 48
log = logging.getLogger(__name__)


def load_system(
    model: str | None,
    quantization: str,
    adapter: str | None,
    settings: dict[str, Any],
    dtype: str = "auto",
) -> LocalSystem:
    adapter = adapter or ("starter" if model in (None, DEFAULT_MODEL) else "none")
    if adapter != "none":
        weights_path(adapter)  # A mistyped path should not cost a load.
    system = Engine.load(model, quantization, dtype).system(adapter, adapter, **settings)
    described = system.provenance()
    log.info("%s in %s, adapter %s", described["model"], described["precision"], adapter)
    return system


def answer_items(
    system: LocalSystem, items: Sequence[Item], seed: int
) -> Iterator[tuple[Item, Generation]]:
    """In the items' order. Every item is checked before any is answered."""
    requests = [Request(item.prompt, item.canvas, seed) for item in items]
    for item, request in zip(items, requests, strict=True):
        try:
            system.check(request)
        except InputError as error:
            raise InputError(f"Item {item.id}: {error}" if item.id else str(error)) from error
    with tqdm(total=len(items), unit="item", disable=len(items) == 1) as bar:
        for first in range(0, len(items), _CHUNK):
            answers = system.generate(requests[first : first + _CHUNK])
            bar.update(len(answers))
            yield from zip(items[first : first + _CHUNK], answers, strict=True)
