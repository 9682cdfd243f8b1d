"""Generate a study's outputs ahead of rating, in batches that can be stopped and resumed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sqlmodel import Session, col

from ...engine.canvas.generation import Request
from ...engine.canvas.items import Item
from ...engine.canvas.notation import parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.processes import process_count
from ...engine.model.adapter_names import home_adapters, implied_model
from ...engine.model.sampler import Sampler
from ...engine.system_specs import (
    EngineSpec,
    LocalSpec,
    OpenedSystem,
    Opener,
    SystemSpec,
    from_recipe,
)
from ..storage.rows import insert_rows
from ..storage.schema import Output, Study, StudyItem, System
from ..storage.store import Store
from .answers import Answer
from .creation import output_row, pair_up
from .lifecycle import find_study, systems_of
from .pair_queue import awaiting_outputs
from .system_notation import local_systems

BATCH_ITEMS = 8  # for each process

# A system's id, what it adds to each seed, and what generates for it.
_Source = tuple[int, int, OpenedSystem]


def generate_outputs(
    store: Store, name: str | None, open_system: Opener
) -> Iterator[tuple[int, int]]:
    """Yield the items done and their total, at the start and after each batch is stored.

    A batch's pairs can be rated at once. Batches start small, so that the first comes soon.
    """
    with store.read() as session:
        study = find_study(session, name)
        items = session.exec(awaiting_outputs(study).order_by(col(StudyItem.id))).all()
        systems = systems_of(session, study)
    yield study.item_count - len(items), study.item_count
    if not items:
        return
    sources = _open_sources(store, study, systems, open_system)
    done, size = 0, process_count()
    while batch := items[done : done + size]:
        _generate_batch(store, study, sources, batch)
        done, size = done + len(batch), min(2 * size, BATCH_ITEMS * process_count())
        yield study.item_count - len(items) + done, study.item_count


def study_engine(store: Store, name: str | None) -> EngineSpec:
    """The engine that the study began with or, if it has not begun, its adapters' backbone."""
    with store.read() as session:
        systems = systems_of(session, find_study(session, name))
    for system in systems:
        if engine := EngineSpec.from_provenance(system.provenance or {}):
            return engine
    specs = local_systems(_stored_spec(system, store.home) for system in systems if system.recipe)
    return EngineSpec(implied_model(spec.adapter for spec in specs))


def _stored_spec(system: System, home: Path) -> SystemSpec:
    """A system that has begun keeps its settings, whatever the preset has become.

    A setting that did not exist then takes the sampler's neutral default.
    """
    spec = from_recipe(system.name, system.recipe or {})
    if not isinstance(spec, LocalSpec):
        return spec
    provenance = system.provenance or {}
    if began := provenance.get("settings"):
        spec = replace(spec, settings={**asdict(Sampler()), **spec.settings, **began})
    return replace(spec, adapter=_present_place(spec, provenance.get("adapter_hash"), home))


def _present_place(spec: LocalSpec, pinned_hash: str | None, home: Path) -> str:
    """A recipe has the adapter's full path, which no longer holds once its home has moved."""
    stored = Path(spec.adapter)
    if not stored.is_absolute() or (
        (found := spec.adapter_name.hash) and pinned_hash in (None, found)
    ):
        return spec.adapter
    for adapter in home_adapters(home).values():
        same_place = Path(adapter.name).parts[-2:] == stored.parts[-2:]
        if adapter.hash == pinned_hash if pinned_hash else same_place:
            return adapter.recipe_name
    return spec.adapter


def _open_sources(
    store: Store, study: Study, systems: Sequence[System], open_system: Opener
) -> list[_Source]:
    specs = {system.id: _stored_spec(system, store.home) for system in systems if system.recipe}
    # In the experimenter's order, so that no message or delay gives the codes away.
    sources = [(id_, spec.seed_offset, open_system(spec)) for id_, spec in specs.items()]
    if not sources:
        raise InputError(f"{study.name} came from a blind export, which cannot be resumed.")
    provenances = {system_id: generator.provenance() for system_id, _, generator in sources}
    with store.write() as session:
        _check_still_there(session, study)
        for system_id, provenance in provenances.items():
            _pin_provenance(session.get_one(System, system_id), provenance)
    return sources


def _pin_provenance(system: System, provenance: dict[str, Any]) -> None:
    """One system's outputs all come from the same weights and settings."""
    current = json.loads(json.dumps(provenance))  # compare as stored: JSON has no tuples
    system.provenance = system.provenance or current
    pinned, found = ({**p, **p.get("settings", {})} for p in (system.provenance, current))
    # The hash says which weights they are, wherever they now lie.
    free = ("settings", "adapter") if pinned.get("adapter_hash") else ("settings",)
    for key, value in pinned.items():
        if key not in free and found.get(key) != value:
            raise InputError(
                f"The system {system.name!r} began with {key} {value}, and now has "
                f"{found.get(key)}. Resume with the same model, quantization and adapter, or make "
                "a new study."
            )


def _generate_batch(
    store: Store, study: Study, sources: Sequence[_Source], batch: Sequence[StudyItem]
) -> None:
    rows = [row for source in sources for row in _output_rows(source, batch)]
    with store.write() as session:
        _check_still_there(session, study)
        # Another process may be resuming the same study.
        waiting = awaiting_outputs(study).where(col(StudyItem.id).in_([item.id for item in batch]))
        item_ids = [item.id for item in session.exec(waiting)]
        insert_rows(session, Output, (row for row in rows if row["item_id"] in item_ids))
        pair_up(session, study, col(Output.item_id).in_(item_ids))


def _output_rows(source: _Source, batch: Sequence[StudyItem]) -> Iterator[dict[str, Any]]:
    system_id, offset, generator = source
    requests = [Request(item.prompt, item.canvas, (item.seed or 0) + offset) for item in batch]
    for item, request, made in zip(batch, requests, generator.generate(requests), strict=True):
        answer = Answer.from_generation(made, len(parse_canvas(item.canvas).anchors))
        asked = Item(item.key, item.prompt, item.canvas)
        yield {**output_row(answer, asked, item.id, system_id), "seed": request.seed}


def _check_still_there(session: Session, study: Study) -> None:
    """After a delete or a restore, the same ids may belong to another study."""
    current = session.get(Study, study.id)
    if not current or current.created_at != study.created_at:
        raise InputError(f"{study.name} was removed while its outputs were being generated.")
