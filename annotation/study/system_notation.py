"""What a study needs of a system, and the notation that names one: `NAME:key=value,...`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ...engine.canvas.generation import Generation, Request
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import SHIPPED
from ...engine.model.sampler import read_value
from ...engine.remote.chat import TEXT_OPTIONS, ChatSystem
from ..storage.schema import Purpose
from .answers import Answer

DEFAULT_SYSTEMS: dict[Purpose, tuple[str, ...]] = {
    "evaluate": ("vanilla", "graft"),
    "collect": ("graft-1", "graft-2:seed=1"),
}
SEED_RANGE = 10**9


class Generator(Protocol):
    def provenance(self) -> dict[str, Any]: ...

    def check(self, request: Request) -> None:
        """Raise InputError for a request that `generate` would refuse."""

    def generate(self, requests: Sequence[Request]) -> list[Generation]: ...


# Called with a system's name and, as keywords, its recipe's options. `Engine.system` is one.
GeneratorFactory = Callable[..., Generator]


@dataclass(frozen=True)
class Generated:
    """A system to generate with. `seed_offset` is added to each item's secret seed."""

    name: str
    options: Mapping[str, Any]
    seed_offset: int = 0

    @property
    def recipe(self) -> dict[str, Any]:
        return {"options": dict(self.options), "seed_offset": self.seed_offset}


@dataclass(frozen=True)
class ImportedSystem:
    """A system whose answers, by item id, were made elsewhere."""

    name: str
    answers: Mapping[str, Answer]
    recipe = None


def parse_system(notation: str, default_adapter: str = "starter") -> Generated:
    """Read `cool:temperature=0.2,decoder=plain`. A system named vanilla has no adapter.

    `gpt:chat=gpt-4o` is a chat model.
    """
    name, _, settings = (part.strip() for part in notation.partition(":"))
    if "=" in name:
        raise InputError(f"The system {notation!r} has no name. Write NAME:{notation}.")
    options: dict[str, Any] = {}
    for setting in filter(str.strip, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not key.isidentifier() or not value or key in options or key in ("name", "self"):
            raise InputError(
                f"Cannot read {setting!r} in the system {name!r}. Give each setting once, "
                f"with a point in decimals: {name}:decoder=plain,temperature=0.5."
            )
        options[key] = value if key in ("adapter", *TEXT_OPTIONS) else read_value(value)
    offset = options.pop("seed", 0)
    if type(offset) is not int or not 0 <= offset < SEED_RANGE:
        raise InputError(f"The seed of {name!r} must be a whole number below {SEED_RANGE:,}.")
    # The study may be resumed from another folder, or with other variables set.
    if "chat" in options:
        options["endpoint"] = ChatSystem.from_options(options).endpoint.url
        return Generated(name, options, offset)
    if "endpoint" in options:
        raise InputError(f"The system {name!r} has an endpoint but no model. Add chat=MODEL.")
    adapter = options.get("adapter", "none" if name.casefold() == "vanilla" else default_adapter)
    named = adapter in (*SHIPPED, "none")
    options["adapter"] = adapter if named else str(Path(adapter).expanduser().resolve())
    return Generated(name, options, offset)
