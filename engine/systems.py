"""A system: how one is specified, opened and asked. Importing this loads no torch."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from tqdm import tqdm

from .canvas.generation import Generation, Request
from .canvas.items import Item
from .common.errors import InputError
from .model.adapter_names import AdapterName, choose_adapter, describe_adapter, find_adapter
from .model.families import DEFAULT_MODEL
from .remote.chat import ChatSystem

if TYPE_CHECKING:
    from .engine import Engine, LocalSystem

# Enough to keep a batch full, and few enough that answers keep coming.
_CHUNK = 48
_PRECISION = re.compile(r"(?:(?P<quantization>\w+) \()?(?P<dtype>\w+)\)?")

log = logging.getLogger(__name__)


class OpenedSystem(Protocol):
    """A system that is ready to answer."""

    def provenance(self) -> dict[str, Any]: ...

    def check(self, request: Request) -> None:
        """Raise InputError for a request that `generate` would refuse."""

    def generate(self, requests: Sequence[Request]) -> list[Generation]: ...


@dataclass(frozen=True)
class EngineSpec:
    """The arguments of `Engine.load`."""

    model: str | None = None
    quantization: str = "auto"
    dtype: str = "auto"

    @classmethod
    def from_provenance(cls, provenance: Mapping[str, Any]) -> Self | None:
        """What loads the engine that it describes. None for any other kind of system."""
        if not (match := _PRECISION.fullmatch(str(provenance.get("precision", "")))):
            return None
        return cls(provenance["model"], match["quantization"] or "none", match["dtype"])

    def or_else(self, other: "EngineSpec") -> "EngineSpec":
        """With the other's choice wherever this makes none."""
        return EngineSpec(
            self.model or other.model,
            other.quantization if self.quantization == "auto" else self.quantization,
            other.dtype if self.dtype == "auto" else self.dtype,
        )

    def load(self) -> "Engine":
        from .engine import Engine

        return Engine.load(self.model or DEFAULT_MODEL, self.quantization, self.dtype)


@dataclass(frozen=True)
class LocalSpec:
    """A backbone with an adapter, and its preset with `settings` changed.

    `seed_offset` is added to each item's seed. A recipe leaves out the model, which all the
    systems of a study share.
    """

    name: str
    adapter: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed_offset: int = 0
    model: str = DEFAULT_MODEL

    @property
    def options(self) -> dict[str, Any]:
        return {**self.settings, "adapter": self.adapter}

    @property
    def adapter_name(self) -> AdapterName:
        return find_adapter(self.adapter, self.model)


@dataclass(frozen=True)
class ChatSpec:
    """A chat model behind an endpoint. `options` are those of `ChatSystem.from_options`."""

    name: str
    options: Mapping[str, Any]
    seed_offset: int = 0


SystemSpec = LocalSpec | ChatSpec
Opener = Callable[[SystemSpec], OpenedSystem]


def to_recipe(spec: SystemSpec) -> dict[str, Any]:
    """The form in which a study stores a system."""
    return {"options": dict(spec.options), "seed_offset": spec.seed_offset}


def from_recipe(name: str, recipe: Mapping[str, Any]) -> SystemSpec:
    options = dict(recipe["options"])
    if "chat" in options:
        return ChatSpec(name, options, recipe["seed_offset"])
    return LocalSpec(name, options.pop("adapter", ""), options, recipe["seed_offset"])


def describe_system(provenance: Mapping[str, Any]) -> str:
    """What a system is, for the experimenter and never for a rater. It names no path or address."""
    model = str(provenance.get("model"))
    if "endpoint" in provenance:
        return f"the chat model {model}"
    model = Path(model).name if Path(model).is_absolute() else model
    return f"{model} with {describe_adapter(provenance.get('adapter'))}"


def opener(load_engine: Callable[[], "Engine"], home: Path | None) -> Opener:
    """The engine loads on first use, so chat systems never need one. `home` keeps their replies."""
    engine = cache(load_engine)

    def open_system(spec: SystemSpec) -> OpenedSystem:
        if isinstance(spec, ChatSpec):
            return ChatSystem.from_options(spec.options, home)
        return engine().system(spec.name, spec.adapter, **spec.settings)

    return open_system


def load_system(
    engine: EngineSpec, adapter: str | None, settings: Mapping[str, Any], home: Path | None = None
) -> "LocalSystem":
    """The system that a command's flags ask for."""
    model, found = choose_adapter(adapter, engine.model, home)
    system = EngineSpec(model).or_else(engine).load().system(found.name, found.name, **settings)
    described = system.provenance()
    log.info("%s in %s, adapter %s", described["model"], described["precision"], found.name)
    return system


def checked_requests(
    system: OpenedSystem,
    items: Sequence[Item],
    seed_of: Callable[[Item], int] = lambda _: 0,
    show_id: Callable[[str], str] = repr,
) -> list[Request]:
    """A request for each item, or an error that names the first which the system refuses."""
    requests = [Request(item.prompt, item.canvas, seed_of(item)) for item in items]
    for item, request in zip(items, requests, strict=True):
        try:
            system.check(request)
        except InputError as error:
            raise InputError(
                f"Item {show_id(item.id)}: {error}" if item.id else str(error)
            ) from error
    return requests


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
