"""Generate a study's outputs ahead of rating, in batches that can be stopped and resumed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from ...engine.canvas.generation import Request
from ...engine.canvas.notation import parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.processes import process_count
from ...engine.common.text_distance import most_different
from ...engine.model.adapter_names import home_adapters, implied_model
from ...engine.model.sampler import Sampler
from ...engine.remote.chat import with_changes
from ...engine.system_specs import (
    EngineSpec,
    LocalSpec,
    OpenedSystem,
    Opener,
    SystemSpec,
    by_backbone,
    from_recipe,
)
from ..storage.rows import RowValues, insert_rows
from ..storage.schema import Output, Study, StudyItem, System
from ..storage.store import Store
from .answers import Answer
from .creation import output_row
from .design.pairing import pair_up
from .lifecycle import find_study, systems_of
from .pair_queue import awaiting_outputs
from .system_notation import SEED_RANGE, local_systems

BATCH_ITEMS = 8  # for each process
# Between one system's seeds: far from any `seed=` that another system is likely to have.
_SEED_STEP = 104_729_023

# A system, what it adds to each seed, and what generates for it.
_Source = tuple[System, int, OpenedSystem]


def generate_outputs(
    store: Store, name: str | None, open_system: Opener
) -> Iterator[tuple[int, int]]:
    """Yield the items' worth of work done and the total, at the start and after each batch.

    Backbones take turns. An item's pairs can be rated as soon as its last output is stored.
    Batches start small, so that the first comes soon. It ends early if the study is stopped.
    """
    with store.read() as session:
        study = find_study(session, name)
        systems = {system.name: system for system in systems_of(session, study)}
        items = session.exec(awaiting_outputs(study).order_by(col(StudyItem.id))).all()
        answered = _answered(session, awaiting_outputs(study).whereclause)
    lacking = {n: {i.id for i in items if (i.id, s.id) not in answered} for n, s in systems.items()}
    if any(lacking[system.name] and not system.recipe for system in systems.values()):
        raise InputError(f"{study.name} came from a blind export, which cannot be resumed.")
    groups = by_backbone(stored_spec(s, store.home) for s in systems.values() if lacking[s.name])
    due = [[i for i in items if any(i.id in lacking[s.name] for s in group)] for group in groups]
    total, left = study.item_count, sum(map(len, due))
    yield total - ceil(left / max(1, len(groups))), total
    for group, todo in zip(groups, due, strict=True):
        if _is_stopped(store, study):
            return
        sources = _open_sources(store, study, [(systems[s.name], s) for s in group], open_system)
        done, size = 0, process_count()
        while (batch := todo[done : done + size]) and not _is_stopped(store, study):
            _generate_batch(store, study, sources, batch)
            done, size = done + len(batch), min(2 * size, BATCH_ITEMS * process_count())
            left -= len(batch)
            yield total - ceil(left / len(groups)), total
        del sources  # or its backbone would stay in memory beside the next


def study_engine(store: Store, name: str | None) -> EngineSpec:
    """The engine that its systems share: as they began or, before that, their adapters'."""
    with store.read() as session:
        systems = systems_of(session, find_study(session, name))
    specs = [(system, stored_spec(system, store.home)) for system in systems if system.recipe]
    shared = [(row, spec) for row, s in specs for spec in local_systems([s]) if not spec.engine]
    for system, _ in shared:
        if engine := EngineSpec.from_provenance(system.provenance or {}):
            return engine
    return EngineSpec(implied_model(spec.adapter for _, spec in shared))


def stored_spec(system: System, home: Path) -> SystemSpec:
    """A system that has begun keeps its settings, whatever the preset has become.

    A setting that did not exist then takes the sampler's neutral default.
    """
    spec = from_recipe(system.name, system.recipe or {})
    if not isinstance(spec, LocalSpec):
        return spec
    provenance = system.provenance or {}
    if spec.engine:
        spec = replace(spec, engine=EngineSpec.from_provenance(provenance) or spec.engine)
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
    store: Store, study: Study, systems: Sequence[tuple[System, SystemSpec]], open_system: Opener
) -> list[_Source]:
    # In the experimenter's order, so that no message or delay gives the codes away.
    sources = [(system, spec.seed_offset, open_system(spec)) for system, spec in systems]
    provenances = {system.id: generator.provenance() for system, _, generator in sources}
    with store.write() as session:
        _as_it_is_now(session, study)
        for system_id, provenance in provenances.items():
            pin_provenance(session.get_one(System, system_id), provenance)
    return sources


def pin_provenance(system: System, provenance: dict[str, Any]) -> None:
    """One system's outputs all come from the same weights and settings."""
    current = json.loads(json.dumps(provenance))  # compare as stored: JSON has no tuples
    system.provenance = system.provenance or current
    if "endpoint" in current:  # what a server refuses shows only as it replies
        system.provenance = with_changes(system.provenance, current.get("changes", {}))
        current = with_changes(current, system.provenance.get("changes", {}))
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
    item_ids = [item.id for item in batch]
    with store.read() as session:
        answered = _answered(session, col(StudyItem.id).in_(item_ids))
    due = [[item for item in batch if (item.id, s.id) not in answered] for s, _, _ in sources]
    choosing = study.candidates > 1 and len(due) == 2 and due[0] == due[1]
    made = [
        _output_rows(source, items, study.candidates if choosing else source[0].seeds)
        for source, items in zip(sources, due, strict=True)
    ]
    rows = _least_alike(*made) if choosing else [row for s in made for item in s for row in item]
    with store.write() as session:
        current = _as_it_is_now(session, study)
        # Another process may be resuming the same study.
        answered = _answered(session, col(StudyItem.id).in_(item_ids))
        rows = [row for row in rows if (row["item_id"], row["system_id"]) not in answered]
        insert_rows(session, Output, rows)
        for system, _, generator in sources:
            if "chat" in (system.recipe or {})["options"]:
                pin_provenance(session.get_one(System, system.id), generator.provenance())
        pair_up(session, current, item_ids)


def _output_rows(source: _Source, items: Sequence[StudyItem], draws: int) -> list[list[RowValues]]:
    """For each item, a row for each seed."""
    system, offset, generator = source
    asked = [(item, draw) for item in items for draw in range(draws)]
    requests = [
        Request(
            item.prompt, item.canvas, ((item.seed or 0) + draw * _SEED_STEP) % SEED_RANGE + offset
        )
        for item, draw in asked
    ]
    rows, generations = [], generator.generate(requests) if requests else []
    for (item, draw), request, made in zip(asked, requests, generations, strict=True):
        answer = Answer.from_generation(made, len(parse_canvas(item.canvas).anchors))
        rows.append({**output_row(answer, item, system.id), "seed": request.seed, "draw": draw})
    return [rows[start : start + draws] for start in range(0, len(rows), draws)]


def _least_alike(*of_systems: list[list[RowValues]]) -> list[RowValues]:
    rows = []
    for firsts, seconds in zip(*of_systems, strict=True):
        one, other = most_different([r["text"] for r in firsts], [r["text"] for r in seconds])
        rows += [firsts[one] | {"draw": 0}, seconds[other] | {"draw": 0}]
    return rows


def _answered(session: Session, which_items: Any) -> set[tuple[int, int | None]]:
    """Item and system. All of a system's seeds for an item are stored together."""
    items = select(StudyItem.id).where(which_items)
    stored = select(Output.item_id, Output.system_id).where(col(Output.item_id).in_(items))
    return {(item_id, system_id) for item_id, system_id in session.exec(stored)}


def _is_stopped(store: Store, study: Study) -> bool:
    with store.read() as session:
        return _as_it_is_now(session, study).generation_stopped


def _as_it_is_now(session: Session, study: Study) -> Study:
    """After a delete or a restore, the same ids may belong to another study."""
    current = session.get(Study, study.id)
    if not current or current.created_at != study.created_at:
        raise InputError(f"{study.name} was removed while its outputs were being generated.")
    return current
