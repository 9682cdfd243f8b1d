"""An experiment's cells: each of its systems, at each value of what it varies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import BUILT_IN_NAMES, NONE, STARTER, implied_model, starters_for
from ...engine.model.sampler import Sampler, read_value
from ...engine.system_specs import LocalSpec, SystemSpec, to_recipe
from ..study.lifecycle import check_name
from ..study.system_notation import local_systems, parse_system, with_adapters
from .config import OF_ITEMS, ExperimentConfig, Value

# These choose how the backbone is loaded, and are no settings of its sampler.
LOADING = ("quantization", "dtype")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExperimentCell:
    """`system` is named after the cell. `value` is None where nothing varies for it."""

    family: str
    value: Value | None
    system: SystemSpec


def make_cells(
    config: ExperimentConfig,
    model: str | None = None,
    adapter: str | None = None,
    systems: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    home: Path | None = None,
) -> list[ExperimentCell]:
    """`systems` join the config's, or replace those of their names. So do `settings`."""
    shared = {key: _typed(value) for key, value in config.settings.items()}
    shared |= settings or {}
    shared.pop("adapter", None)  # each system has its own
    if config.varied == "adapter":
        model = model or implied_model(map(str, config.values), home)
    cells = []
    for system in _systems(config, model, adapter, systems, home):
        if isinstance(system, LocalSpec):
            system = replace(system, settings={**shared, **system.settings})
        if config.varied in OF_ITEMS or (config.vary and isinstance(system, LocalSpec)):
            cells += [
                ExperimentCell(system.name, value, _at_value(system, config.varied, value, home))
                for value in config.values
            ]
        else:
            cells.append(ExperimentCell(system.name, None, system))
    for cell in cells:
        _check(cell.system)
    return cells


def keep_only(cells: list[ExperimentCell], names: Sequence[str]) -> list[ExperimentCell]:
    """All the cells, where no system is named."""
    families = list(dict.fromkeys(cell.family for cell in cells))
    if unknown := [name for name in names if name not in families]:
        raise InputError(f"There is no system {unknown[0]!r}. Use: {', '.join(families)}.")
    return [cell for cell in cells if cell.family in (names or families)]


def contrasts(config: ExperimentConfig, cells: Sequence[ExperimentCell]) -> list[tuple[str, str]]:
    """Each cell with its baselines: the same system at another value, or another system."""
    if config.vary:
        values = config.against or config.values[:1]
        return [
            (cell.system.name, base.system.name)
            for base in cells
            for cell in cells
            if base.value in values and cell.family == base.family and cell is not base
        ]
    names = [cell.family for cell in cells]
    bases = [name for name in names if name in config.against] or names[:1]
    return [
        (name, base) for i, base in enumerate(bases) for name in names if name not in bases[: i + 1]
    ]


def label(value: Value | None) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _at_value(system: SystemSpec, varied: str, value: Value, home: Path | None) -> SystemSpec:
    system = replace(system, name=f"{system.name}, {varied} {label(value)}")
    if varied in OF_ITEMS or not isinstance(system, LocalSpec):
        return system
    if varied == "adapter":
        return with_adapters([replace(system, adapter=str(value))], system.model, home)[0]
    return replace(system, settings={**system.settings, varied: _typed(value)})


def _systems(
    config: ExperimentConfig,
    model: str | None,
    adapter: str | None,
    extra: Sequence[str],
    home: Path | None,
) -> list[SystemSpec]:
    own, added = (list(map(_parse, notations)) for notations in (config.systems, extra))
    for group in (own, added):
        if len({system.name.casefold() for system in group}) < len(group):
            raise InputError("Two systems have one name. Rename one.")
    if unknown := set(config.against) - {s.name for s in own} if not config.vary else None:
        raise InputError(f"against names {unknown.pop()!r}, which is not among the systems.")
    merged = list({system.name.casefold(): system for system in (*own, *added)}.values())
    # An adapter that the user names decides the model, ahead of a config's built-in ones.
    typed = [adapter, *(system.adapter for system in local_systems(added))]
    model = model or implied_model(filter(None, typed), home)
    kept: list[SystemSpec] = []
    for system in with_adapters(merged, model, home, adapter or STARTER):
        if isinstance(system, LocalSpec) and _ships_for_another_model(system):
            log.warning(
                "%s is left out: %s does not fit this model. Give --system %s:adapter=DIR.",
                *(system.name, system.adapter, system.name),
            )
        elif twin := next((other for other in kept if to_recipe(other) == to_recipe(system)), None):
            log.warning("%s is left out: it is the same as %s.", system.name, twin.name)
        else:
            kept.append(system)
    if not kept:
        raise InputError("No system is left. Give --adapter DIR, or --adapter none.")
    return kept


def _parse(notation: str) -> SystemSpec:
    """Here a precision is a setting like any other, which an experiment may vary."""
    system = parse_system(notation)
    engine = system.engine if isinstance(system, LocalSpec) else None
    if system.seeds > 1 or (engine and engine.model):
        raise InputError(
            f"An experiment has one --model and one seed, so {system.name!r} cannot have its own. "
            "Use `graftlab study create`."
        )
    if not (engine and isinstance(system, LocalSpec)):
        return system
    loading = {key: _typed(how) for key in LOADING if (how := getattr(engine, key)) != "auto"}
    return replace(system, engine=None, settings={**system.settings, **loading})


def _ships_for_another_model(system: LocalSpec) -> bool:
    at_hand = (NONE, *starters_for(system.model))
    return system.adapter in BUILT_IN_NAMES and system.adapter not in at_hand


def _typed(value: Value) -> Any:
    """TOML has no null, so "none" stands for it."""
    return read_value(value) if isinstance(value, str) else value


def _check(system: SystemSpec) -> None:
    """Before any model is loaded, or any other cell has run for an hour."""
    check_name(system.name, "system")
    if isinstance(system, LocalSpec):
        system.adapter_name.checked()
        Sampler().but(**{k: v for k, v in system.settings.items() if k not in LOADING})
