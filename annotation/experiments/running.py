"""Run an experiment as ordinary studies: one, or one for each shape of its items."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlmodel import select

from ...engine.canvas.items import Item
from ...engine.common.hashing import content_hash
from ...engine.remote.budget import Budget
from ...engine.remote.endpoint import Endpoint
from ...engine.system_specs import (
    EngineSpec,
    LocalSpec,
    OpenedSystem,
    Opener,
    SystemSpec,
    checked_requests,
)
from ..judging.judge import Judge, judge_study
from ..storage.schema import StudyItem
from ..storage.store import Store
from ..study import lifecycle
from ..study.creation import create_study
from ..study.generating import generate_outputs
from ..study.planning import StudyPlan
from ..study.system_notation import SEED_RANGE, ImportedSystem, local_systems
from .cells import LOADING, ExperimentCell, label
from .config import OF_ITEMS, ExperimentConfig
from .item_choice import choose_items, reshape
from .output_cache import CachedSystem, OutputCache

FOLDER = "experiments"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    """What an experiment needs of its caller.

    `span_loss` gives None where a system or an item has none. `engine` has the precision of
    the systems that name none of their own.
    """

    opener_for: Callable[[EngineSpec], Opener]
    span_loss: Callable[[Any, Item], float | None]
    engine: EngineSpec = field(default_factory=EngineSpec)

    def open(self, system: SystemSpec) -> OpenedSystem:
        engine = self.engine
        if isinstance(system, LocalSpec):
            settings = dict(system.settings)
            precision = [settings.pop(key, getattr(engine, key)) or "none" for key in LOADING]
            engine = EngineSpec(system.model, *precision)
            system = replace(system, settings=settings)
        return self.opener_for(engine)(system)


def run_studies(
    config: ExperimentConfig,
    cells: Sequence[ExperimentCell],
    items: Sequence[Item],
    home: Path,
    backend: Backend,
) -> list[str]:
    """The names of the studies, which are closed and unblinded. Finished work is not repeated."""
    adapters = [system.adapter_name for system in local_systems(cell.system for cell in cells)]
    plans = _plans(config, cells, choose_items(config, items, adapters))
    for notice in plans[0].notices():
        log.warning("%s", notice)
    with (
        Store(home, create=True) as store,
        closing(OutputCache(home / FOLDER / "outputs.db")) as cache,
    ):
        return [_make_study(store, config, plan, cache, backend) for plan in plans]


def judge_studies(
    home: Path, names: Sequence[str], endpoint: Endpoint, max_tokens: int | None
) -> None:
    with Store(home) as store:
        for name in names:
            tally = judge_study(store, name, Judge(endpoint), Budget(max_tokens=max_tokens))
            counts = tally.scored, tally.missing.total(), tally.held
            log.info("%s: %d runs scored, %d missing, %d outputs held.", name, *counts)


def _plans(
    config: ExperimentConfig, cells: Sequence[ExperimentCell], items: Sequence[Item]
) -> list[StudyPlan]:
    if config.varied not in OF_ITEMS:
        return [StudyPlan(config.name, items, [cell.system for cell in cells])]
    return [
        StudyPlan(
            f"{config.name}-{label(value)}",
            [reshape(config, item, value) for item in items],
            [cell.system for cell in cells if cell.value == value],
        )
        for value in config.values
    ]


def _replay(
    config: ExperimentConfig,
    items: Sequence[Item],
    system: SystemSpec,
    cache: OutputCache,
    backend: Backend,
) -> CachedSystem:
    generator = backend.open(system)
    requests = checked_requests(
        generator, items, lambda i: _seed(config, i.id) + system.seed_offset
    )
    replay = cache.replay(system.name, generator, requests)
    if "span_loss" in config.measures:
        for item, request in zip(items, requests, strict=True):
            key = content_hash(["span loss", replay.described, item.to_json()])
            loss = cache.once(key, partial(backend.span_loss, generator, item))
            replay.records[request]["span_loss"] = loss
    return replay


def _make_study(
    store: Store, config: ExperimentConfig, plan: StudyPlan, cache: OutputCache, backend: Backend
) -> str:
    """Its name holds a hash of its content: another adapter or item makes another study."""
    # A system at a time, so that only one precision of the backbone need be in memory.
    systems = [system for system in plan.systems if not isinstance(system, ImportedSystem)]
    replays = {s.name: _replay(config, plan.items, s, cache, backend) for s in systems}
    content = [
        (name, replay.described, [record | {"seconds": 0} for record in replay.records.values()])
        for name, replay in replays.items()
    ]
    items = [item.to_json() for item in plan.items]
    name = f"{plan.name}-{content_hash([content, items, config.seed])[:8]}"
    with store.read() as session:
        new = name not in lifecycle.study_names(session)
    if new:
        create_study(store, replace(plan, name=name))
    # No person rates it blind, so its seeds need not be secret. Fixed ones let cells be shared.
    with store.write() as session:
        study = lifecycle.find_study(session, name)
        for item in session.exec(select(StudyItem).where(StudyItem.study_id == study.id)):
            item.seed = _seed(config, item.key)
    deque(generate_outputs(store, name, lambda system: replays[system.name]), maxlen=0)
    lifecycle.set_closed(store, name, closed=True)
    lifecycle.unblind(store, name)
    return name


def _seed(config: ExperimentConfig, item_id: str) -> int:
    return int(content_hash([config.seed, item_id]), 16) % SEED_RANGE
