"""Give a running study more items, more systems, or more raters for each pair."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import ceil, comb
from pathlib import Path
from typing import Any

from sqlalchemy import case, update
from sqlmodel import Session, col, select

from ....engine.canvas.items import Item, read_items
from ....engine.common.datafiles import Columns
from ....engine.common.errors import InputError
from ....engine.common.plurals import plural
from ....engine.model.adapter_names import STARTER
from ....engine.system_specs import EngineSpec, LocalSpec, Opener, SystemSpec
from ...rounds import latest_round
from ...storage.rows import count_rows
from ...storage.schema import Event, Pair, Study, StudyItem, System
from ...storage.store import Store
from ..creation import store_parts, tried_out
from ..design.rubric_files import with_directives
from ..generating import pin_provenance, stored_spec, study_engine
from ..input_files import read_outputs
from ..lifecycle import find_open_study, log_event, study_rubric, systems_of
from ..pair_queue import recount
from ..planning import StudyPlan, recipe_of, twins_error, unseen_items
from ..shortfalls import left_out_items, output_shortfalls, rubric_shortfalls
from ..starter_items import starter_items
from ..system_notation import ImportedSystem, parse_system, with_adapters

_PLANNED_ON = ("key", "item_count", "raters_per_pair")


def add_to_study(
    store: Store,
    name: str | None,
    *,
    items: Sequence[Item] | Path = (),
    limit: int | None = None,
    systems: Sequence[str] = (),
    outputs: Sequence[tuple[str, Path]] = (),
    raters_per_pair: int | None = None,
    columns: Columns | None = None,
    adapter: str = STARTER,
    model: str | None = None,
    try_out: Opener | None = None,
    dry_run: bool = False,
) -> list[str]:
    """Returns what was added, and any warnings. New outputs come from `generate_outputs`.

    Items that the study has are passed over. A `limit` with no items takes built-in ones.
    `outputs` names new systems, and gives the new items' outputs for the imported ones.
    """
    with store.read() as session:
        study = find_open_study(session, name)
        rows, known = systems_of(session, study), _items_of(session, study)
        grew = count_rows(session, Event, Event.study_id == study.id, Event.kind == "added_items")
    in_file_order = not (study.sampling or grew)
    shared = study_engine(store, name)
    old = [_system_of(row, store.home, shared.model) for row in rows]
    model = model or shared.model
    if study.purpose == "collect" and (latest := latest_round(store.home, model)):
        adapter = latest.adapter.name
    new: list[SystemSpec | ImportedSystem] = [
        *with_adapters(list(map(parse_system, systems)), model, store.home, adapter)
    ]
    listed = with_directives(_listed(study, items, limit, known, columns), study_rubric(study))
    fresh, left_out = unseen_items(_fresh(listed, known), [*old, *new], study.purpose, limit)
    everything, files = [*known["study"], *fresh], list(outputs)
    for place, row in enumerate(rows):
        if fresh and not row.recipe:
            answers = read_outputs(_take_file(files, row), fresh, columns, listed)
            old[place] = ImportedSystem(row.name, answers)
    for system_name, path in files:
        answers = read_outputs(path, everything, columns, by_order=in_file_order and not fresh)
        new.append(ImportedSystem(system_name, answers))
    _refuse_twins(rows, new)
    plan = _enlarged(study, everything, old, new, raters_per_pair)
    notices = [*_summary(study, plan, fresh, new), *left_out_items(left_out)]
    notices += _warnings(plan, fresh, new)
    if dry_run:
        return notices
    provenances = tried_out(new, everything, try_out) | tried_out(old * bool(fresh), fresh, try_out)
    new = [_beside(shared, system, provenances.get(system.name, {})) for system in new]
    with store.write() as session:
        current = find_open_study(session, name)
        same = all(getattr(current, f) == getattr(study, f) for f in _PLANNED_ON)
        if not same or len(systems_of(session, current)) != len(rows):
            raise InputError(f"{study.name} changed meanwhile, so nothing was added. Try again.")
        _store(session, current, replace(plan, systems=[*old, *new]), fresh, provenances)
    return notices


def _take_file(files: list[tuple[str, Path]], system: System) -> Path:
    """Of the new items' outputs, for a system that the study imported."""
    found = next((file for file in files if file[0] == system.name), None)
    if not found or system.seeds > 1:
        raise InputError(
            f"The outputs of {system.name!r} were made elsewhere, so the new items need theirs "
            f"too. Add --outputs {system.name}=FILE."
        )
    files.remove(found)
    return found[1]


def _items_of(session: Session, study: Study) -> dict[str, list[Item]]:
    """By role."""
    found: dict[str, list[Item]] = {"study": [], "practice": [], "check": []}
    rows = select(StudyItem).where(StudyItem.study_id == study.id).order_by(col(StudyItem.id))
    for row in session.exec(rows):
        found[row.role].append(Item(row.key, row.prompt, row.canvas, row.extra or {}))
    return found


def _system_of(row: System, home: Path, model: str | None) -> SystemSpec | ImportedSystem:
    if not row.recipe:
        return ImportedSystem(row.name, {})
    spec = replace(stored_spec(row, home), seeds=row.seeds)
    if isinstance(spec, LocalSpec) and model and not spec.engine:
        return replace(spec, model=model)
    return spec


def _beside(
    shared: EngineSpec, system: SystemSpec | ImportedSystem, provenance: dict[str, Any]
) -> SystemSpec | ImportedSystem:
    """A new system on another model or precision than the study's has an engine of its own."""
    if not isinstance(system, LocalSpec) or system.engine or not shared.model:
        return system
    engine = EngineSpec.from_provenance(provenance) or EngineSpec(system.model)
    agrees = engine.or_else(shared) == shared.or_else(engine)
    return system if agrees else replace(system, engine=engine)


def _refuse_twins(rows: Sequence[System], new: Sequence[SystemSpec | ImportedSystem]) -> None:
    """By the recipes as they were given, since a system that has begun spells out its settings."""
    for row, system in product(rows, new):
        model = (row.provenance or {}).get("model")
        same_model = not isinstance(system, LocalSpec) or model == system.model
        if row.recipe and row.recipe == recipe_of(system) and same_model:
            raise twins_error(row.name, system.name)


def _listed(
    study: Study,
    items: Sequence[Item] | Path,
    limit: int | None,
    known: dict[str, list[Item]],
    columns: Columns | None,
) -> Sequence[Item]:
    if not isinstance(items, Path):
        return items or (starter_items(study.purpose) if limit else ())
    listed = read_items(items, columns, strict=False)
    if not _clashes(with_directives(listed, study_rubric(study)), known):
        return listed
    # Where the file has no ids, its rows are numbered on from the study's.
    numbers = [int(item.id) for item in known["study"] if item.id.isdecimal() and len(item.id) < 16]
    return read_items(items, columns, first_id=max(numbers, default=0) + 1, strict=False)


def _unknown(listed: Sequence[Item], known: dict[str, list[Item]]) -> list[Item]:
    asked = {(item.prompt, item.canvas) for of_role in known.values() for item in of_role}
    return [item for item in listed if (item.prompt, item.canvas) not in asked]


def _clashes(listed: Sequence[Item], known: dict[str, list[Item]]) -> set[str]:
    return {item.id for item in _unknown(listed, known)} & {item.id for item in known["study"]}


def _fresh(listed: Sequence[Item], known: dict[str, list[Item]]) -> list[Item]:
    fresh = _unknown(listed, known)
    if clashes := _clashes(listed, known):
        raise InputError(
            f"The study has another item with the id {min(clashes)!r}. Give the new one its own."
        )
    if listed and not fresh:
        raise InputError("The study already has every one of these items.")
    return fresh


def _enlarged(
    study: Study,
    items: Sequence[Item],
    old: Sequence[SystemSpec | ImportedSystem],
    new: Sequence[SystemSpec | ImportedSystem],
    raters_per_pair: int | None,
) -> StudyPlan:
    """The study as it would be, which a plan checks as it does any other."""
    if raters_per_pair is not None and raters_per_pair < study.raters_per_pair:
        raise InputError(
            f"A pair already has {plural(study.raters_per_pair, 'rater')}, and that can only rise."
        )
    if sampled := study.pairs_per_item:  # enough for a new system to meet as often as the others
        more = ceil(2 * sampled * len(new) / len(old))
        sampled = min(sampled + more, comb(len(old) + len(new), 2))
    return StudyPlan(
        study.name,
        items,
        [*old, *new],
        kind=study.kind,
        purpose=study.purpose,
        raters_per_pair=raters_per_pair or study.raters_per_pair,
        rubric=study_rubric(study),
        design=study.design,
        pairs_per_item=sampled,
        meetings=study.meetings,
    )


def _summary(
    study: Study, plan: StudyPlan, fresh: list[Item], new: Sequence[SystemSpec | ImportedSystem]
) -> list[str]:
    parts = [
        plural(len(these), what) for what, these in (("item", fresh), ("system", new)) if these
    ]
    if more := plan.raters_per_pair - study.raters_per_pair:
        parts.append(f"{plural(more, 'rater')} for each pair")
    if not parts:
        raise InputError("There is nothing to add. Give items, systems or more raters a pair.")
    pairs = len(plan.items) * plan.per_item
    return [
        f"This adds {' and '.join(parts)}. {study.name} then has {plural(pairs, 'pair')}, and "
        f"takes {plural(pairs * plan.raters_per_pair, 'rating')}."
    ]


def _warnings(
    plan: StudyPlan, fresh: list[Item], new: Sequence[SystemSpec | ImportedSystem]
) -> list[str]:
    warnings = list(rubric_shortfalls(fresh, plan.rated_by))
    imported = [
        s for s in (plan.systems if fresh and not new else new) if isinstance(s, ImportedSystem)
    ]
    if imported:
        about = plan.items if new else fresh
        warnings += output_shortfalls(about, imported, plan.purpose == "collect", plan.design)
    if new and plan.meetings:
        warnings.append(
            f"A rater gets at most {plural(plan.meetings, 'pair')} of an item, so the new pairs "
            "may need new raters."
        )
    return warnings


def _store(
    session: Session, study: Study, plan: StudyPlan, fresh: list[Item], provenances: dict[str, Any]
) -> None:
    new = len(plan.systems) - len(systems_of(session, study))
    if more := plan.raters_per_pair - study.raters_per_pair:
        study.raters_per_pair = plan.raters_per_pair
        pairs, extra = col(Pair.study_id) == study.id, col(Pair.extra_raters)
        # An adjudicated pair already has some of the further raters.
        left = case((extra > more, extra - more), else_=0)
        session.execute(update(Pair).where(pairs, extra > 0).values(extra_raters=left))
        recount(session, study, pairs)
        log_event(session, study, "set_raters_per_pair", plan.raters_per_pair)
    if fresh:
        study.sampling = None  # its items are no longer one random draw
        log_event(session, study, "added_items", len(fresh))
    if new:
        log_event(session, study, "added_systems", new)
    if fresh or new:
        study.item_count, study.pairs_per_item = len(plan.items), plan.pairs_per_item
        study.generation_stopped = False
        store_parts(session, study, fresh, plan.systems)
    for system in systems_of(session, study):
        if system.name in provenances:
            pin_provenance(system, provenances[system.name])
