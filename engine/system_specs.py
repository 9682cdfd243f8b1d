"""What a system is, as plain values that a study can store. `systems.py` opens one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from .canvas.generation import Generation, Request
from .canvas.items import Item
from .common.errors import InputError
from .model.adapter_names import AdapterName, describe_adapter, find_adapter
from .model.families import DEFAULT_MODEL

ENGINE_OPTIONS = ("model", "quantization", "dtype")
_PRECISION = re.compile(r"(?:(?P<quantization>\w+) \()?(?P<dtype>\w+)\)?")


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


@dataclass(frozen=True)
class LocalSpec:
    """A backbone with an adapter, and its preset with `settings` changed.

    `seed_offset` is added to each item's seed. The systems of a study share its backbone, and
    their recipes leave it out, unless they have an `engine` of their own.
    """

    name: str
    adapter: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed_offset: int = 0
    model: str = DEFAULT_MODEL
    engine: EngineSpec | None = None
    seeds: int = 1

    @property
    def options(self) -> dict[str, Any]:
        own = (
            {key: value for key, value in asdict(self.engine).items() if value}
            if self.engine
            else {}
        )
        return {**self.settings, **own, "adapter": self.adapter}

    @property
    def adapter_name(self) -> AdapterName:
        return find_adapter(self.adapter, self.model)


@dataclass(frozen=True)
class ChatSpec:
    """A chat model behind an endpoint. `options` are those of `ChatSystem.from_options`."""

    name: str
    options: Mapping[str, Any]
    seed_offset: int = 0
    seeds: int = 1


SystemSpec = LocalSpec | ChatSpec
Opener = Callable[[SystemSpec], OpenedSystem]


def to_recipe(spec: SystemSpec) -> dict[str, Any]:
    """The form in which a study stores a system."""
    return {"options": dict(spec.options), "seed_offset": spec.seed_offset}


def from_recipe(name: str, recipe: Mapping[str, Any]) -> SystemSpec:
    options = dict(recipe["options"])
    if "chat" in options:
        return ChatSpec(name, options, recipe["seed_offset"])
    own = {key: options.pop(key) for key in ENGINE_OPTIONS if key in options}
    model, engine = own.get("model", DEFAULT_MODEL), EngineSpec(**own) if own else None
    adapter = options.pop("adapter", "")
    return LocalSpec(name, adapter, options, recipe["seed_offset"], model, engine)


def by_backbone(systems: Iterable[SystemSpec]) -> list[list[SystemSpec]]:
    """In groups that need one backbone in memory. Chat models go with the study's own."""
    groups: dict[EngineSpec | None, list[SystemSpec]] = {}
    for system in systems:
        groups.setdefault(system.engine if isinstance(system, LocalSpec) else None, []).append(
            system
        )
    return list(groups.values())


def describe_system(provenance: Mapping[str, Any]) -> str:
    """What a system is, for the experimenter and never for a rater. It names no path or address."""
    model = str(provenance.get("model"))
    if "endpoint" in provenance:
        return f"the chat model {model}"
    model = Path(model).name if Path(model).is_absolute() else model
    return f"{model} with {describe_adapter(provenance.get('adapter'))}"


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
