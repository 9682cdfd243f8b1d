"""What a system is, as plain values that a study can store. `systems.py` opens one."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from .canvas.generation import Generation, Request
from .canvas.items import Item
from .common.errors import InputError
from .model.adapter_names import AdapterName, describe_adapter, find_adapter
from .model.families import DEFAULT_MODEL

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
