"""The notation that names a system, `NAME:key=value,...`, and the adapter that a name implies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import (
    BUILT_IN_NAMES,
    ROUND_NAME,
    STARTER,
    find_adapter,
    home_adapters,
    implied_model,
    vanilla_adapter,
)
from ...engine.model.families import DEFAULT_MODEL
from ...engine.model.sampler import read_value
from ...engine.remote.chat import TEXT_OPTIONS, ChatSystem
from ...engine.system_specs import (
    ENGINE_OPTIONS,
    ChatSpec,
    EngineSpec,
    LocalSpec,
    SystemSpec,
    from_recipe,
)
from ..rounds import graft_adapter
from ..storage.schema import Purpose
from .answers import Answer

VANILLA = "vanilla"
DEFAULT_SYSTEMS: dict[Purpose, tuple[str, ...]] = {
    "evaluate": (VANILLA, "graft"),
    "collect": ("graft-1", "graft-2:seed=1"),
}
SEED_RANGE = 10**9
MAX_SEEDS = 20


@dataclass(frozen=True)
class ImportedSystem:
    """A system whose answers, by item id, were made elsewhere."""

    name: str
    answers: Mapping[str, Answer]
    seeds: int = 1


def parse_system(notation: str) -> SystemSpec:
    """Read `cool:temperature=0.2,decoder=plain`, or a chat model: `gpt:chat=gpt-4o`.

    The adapter is as it was typed, or empty. `with_adapters` settles it.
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
        is_text = key in ("adapter", *ENGINE_OPTIONS, *TEXT_OPTIONS)
        options[key] = value if is_text else read_value(value)
    offset = options.pop("seed", 0)
    if type(offset) is not int or not 0 <= offset < SEED_RANGE:
        raise InputError(f"The seed of {name!r} must be a whole number below {SEED_RANGE:,}.")
    seeds = options.pop("seeds", 1)
    if type(seeds) is not int or not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"The system {name!r} can have 1 to {MAX_SEEDS} seeds.")
    spec = replace(from_recipe(name, {"options": options, "seed_offset": offset}), seeds=seeds)
    if isinstance(spec, ChatSpec):  # The study may be resumed with other variables set.
        endpoint = ChatSystem.from_options(options).endpoint.url
        return replace(spec, options={**options, "endpoint": endpoint})
    if "endpoint" in options:
        raise InputError(f"The system {name!r} has an endpoint but no model. Add chat=MODEL.")
    return spec


def with_adapters(
    systems: Sequence[SystemSpec],
    model: str | None,
    home: Path | None,
    default: str = STARTER,
    precision: EngineSpec | None = None,
) -> list[SystemSpec]:
    """Give each local system its adapter, and the model, which by default their adapters imply.

    A system that names no adapter has the one that it is named after, if any. `vanilla` has
    the model's baseline, and any other has `default`, or in the starter's place the home's own
    Graft for its backbone. `precision` is for a system that has a backbone of its own, and does
    not say how to load it.
    """
    named = [
        _named_adapter(s, home, default) if isinstance(s, LocalSpec) else None for s in systems
    ]
    own = [s.engine.model if isinstance(s, LocalSpec) and s.engine else None for s in systems]
    shared = (adapter for adapter, own_model in zip(named, own, strict=True) if not own_model)
    model = model or implied_model(shared, home) or DEFAULT_MODEL
    settled = []
    for system, adapter, own_model in zip(systems, named, own, strict=True):
        if isinstance(system, LocalSpec):
            backbone = own_model or model
            adapter = adapter or vanilla_adapter(backbone)
            by_default = STARTER not in (system.adapter, system.name.casefold())
            if (
                adapter == STARTER
                and by_default
                and home
                and (graft := graft_adapter(home, backbone))
            ):
                adapter = graft.name
            if adapter not in BUILT_IN_NAMES:
                adapter = find_adapter(adapter, backbone, home).recipe_name
            inherited = replace(precision or EngineSpec(), model=backbone)
            engine = system.engine and system.engine.or_else(inherited)
            system = replace(system, adapter=adapter, model=backbone, engine=engine)
        settled.append(system)
    return settled


def local_systems(systems: Iterable[SystemSpec | ImportedSystem]) -> list[LocalSpec]:
    return [system for system in systems if isinstance(system, LocalSpec)]


def _named_adapter(system: LocalSpec, home: Path | None, default: str) -> str | None:
    """None for the model's baseline."""
    name = system.name.casefold()
    if system.adapter or name in BUILT_IN_NAMES:
        return system.adapter or name
    if ROUND_NAME.fullmatch(name):
        if not (home and (found := home_adapters(home).get(name))):
            raise InputError(
                f"There is no {name} in this home. Check --home, or give adapter=FOLDER."
            )
        return found.name
    return None if name == VANILLA else default
