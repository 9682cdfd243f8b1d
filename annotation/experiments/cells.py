"""An experiment's cells: each of its systems, at each value of what it varies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import SHIPPED
from ...engine.model.sampler import Sampler, read_value
from ..rounds import adapter_hash, first_parent
from ..study.planning import check_name
from ..study.system_notation import Generated, parse_system
from .config import OF_ITEMS, ExperimentConfig, Value

# These choose how the backbone is loaded, and are no settings of its sampler.
LOADING = ("quantization", "dtype")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExperimentCell:
    """`system` is named after the cell. `value` is None where nothing varies for it."""

    family: str
    value: Value | None
    system: Generated


def make_cells(
    config: ExperimentConfig,
    model: str | None = None,
    adapter: str | None = None,
    systems: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> list[ExperimentCell]:
    """`systems` join the config's, or replace those of their names. So do `settings`."""
    shared = {key: _typed(key, value) for key, value in config.settings.items()}
    shared |= settings or {}
    cells = []
    for system in _systems(config, model, adapter, systems):
        local = "chat" not in system.options
        options = {**shared, **system.options} if local else dict(system.options)
        if not config.vary or not (local or config.varied in OF_ITEMS):
            cells.append(ExperimentCell(system.name, None, replace(system, options=options)))
            continue
        for value in config.values:
            own = {} if config.varied in OF_ITEMS else {config.varied: _typed(config.varied, value)}
            name = f"{system.name}, {config.varied} {label(value)}"
            cells.append(
                ExperimentCell(
                    system.name, value, Generated(name, options | own, system.seed_offset)
                )
            )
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


def _systems(
    config: ExperimentConfig, model: str | None, adapter: str | None, extra: Sequence[str]
) -> list[Generated]:
    own, added = (
        [parse_system(n, adapter or "starter") for n in ns] for ns in (config.systems, extra)
    )
    for group in (own, added):
        if len({system.name.casefold() for system in group}) < len(group):
            raise InputError("Two systems have one name. Rename one.")
    if unknown := set(config.against) - {s.name for s in own} if not config.vary else None:
        raise InputError(f"against names {unknown.pop()!r}, which is not among the systems.")
    kept: list[Generated] = []
    for system in {system.name.casefold(): system for system in (*own, *added)}.values():
        if system.options.get("adapter") in SHIPPED and first_parent(model) == "none":
            log.warning(
                "%s is left out: the starter does not fit this model. Give --adapter, or "
                "--system %s:adapter=DIR.",
                *[system.name] * 2,
            )
        elif twin := next((other for other in kept if other.recipe == system.recipe), None):
            log.warning("%s is left out: it is the same as %s.", system.name, twin.name)
        else:
            kept.append(system)
    if not kept:
        raise InputError("No system is left. Give --adapter DIR, or --adapter none.")
    return kept


def _typed(key: str, value: Value) -> Any:
    """TOML has no null, so "none" stands for it."""
    return read_value(value) if isinstance(value, str) and key != "adapter" else value


def _check(system: Generated) -> None:
    """Before any model is loaded, or any other cell has run for an hour."""
    check_name(system.name, "system")
    if "chat" not in system.options:
        adapter = system.options["adapter"]
        if adapter not in (*SHIPPED, "none") and not adapter_hash(adapter):
            raise InputError(
                f"There is no adapter at {adapter}, for {system.name}. Check the path."
            )
        Sampler().but(**{k: v for k, v in system.options.items() if k not in (*LOADING, "adapter")})
