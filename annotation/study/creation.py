"""Store a plan as a study."""

from collections.abc import Sequence
from random import SystemRandom
from typing import Any

from sqlmodel import Session, col, select

from ...engine.canvas.items import Item
from ...engine.system_specs import Opener, SystemSpec, by_backbone, checked_requests
from ..storage.rows import insert_rows
from ..storage.schema import Output, Pair, Role, Study, StudyItem, System
from ..storage.store import Store
from .answers import Answer, self_naming, storable
from .design.exercises import expected_scores
from .design.pairing import pair_up
from .input_files import Exercise
from .lifecycle import check_name_is_free, log_event, study_rubric, systems_of
from .planning import StudyPlan, recipe_of
from .system_notation import SEED_RANGE, ImportedSystem

_secret = SystemRandom()

_AS_PLANNED = (
    *("name", "kind", "purpose", "raters_per_pair", "design", "pairs_per_item", "meetings"),
    *("candidates", "practice_pass", "check_pass", "sampling"),
)


def create_study(store: Store, plan: StudyPlan, try_out: Opener | None = None) -> None:
    """Store the plan. Its generated systems' outputs come later, from `generate_outputs`.

    Given `try_out`, a system or an item that would fail is refused before anything is stored,
    and the study is bound to the weights and settings that were tried.
    """
    with store.read() as session:
        check_name_is_free(session, plan.name)  # before a model is loaded for nothing
    provenances = tried_out(plan.systems, plan.items, try_out)
    with store.write() as session:
        check_name_is_free(session, plan.name)
        texts = plan.instructions.strip(), plan.rubric.instructions.strip()
        study = Study(
            **{field: getattr(plan, field) for field in _AS_PLANNED},
            item_count=len(plan.items),
            instructions=storable("\n\n".join(filter(None, texts))),
            rubric=plan.rubric.text,
        )
        session.add(study)
        session.flush()
        store_parts(session, study, plan.items, plan.systems)
        for system in systems_of(session, study):
            system.provenance = provenances.get(system.name)
        for exercise in plan.practice:
            _add_exercise(session, study, "practice", exercise)
        for exercise in plan.checks:
            _add_exercise(session, study, "check", exercise)
        log_event(session, study, "created")
        if plan.left_out:
            log_event(session, study, "left_out_items", len(plan.left_out))


def tried_out(
    systems: Sequence[SystemSpec | ImportedSystem], items: Sequence[Item], try_out: Opener | None
) -> dict[str, dict[str, Any]]:
    """Each generated system's provenance, by name, once it has accepted every item."""
    if not try_out:
        return {}

    def provenance(system: SystemSpec) -> dict[str, Any]:
        checked_requests(opened := try_out(system), items)
        return opened.provenance()

    groups = by_backbone(s for s in systems if not isinstance(s, ImportedSystem))
    # Backwards, so that the backbone left in memory is the first to generate.
    return {system.name: provenance(system) for group in groups[::-1] for system in group}


def store_parts(
    session: Session,
    study: Study,
    items: Sequence[Item],
    systems: Sequence[SystemSpec | ImportedSystem],
) -> None:
    """Add the items, those of the systems that are new, and every answer from a file."""
    insert_rows(session, StudyItem, [_item_row(study, item) for item in items])
    known = len(systems_of(session, study))
    dealt = _secret.sample(range(known, len(systems)), len(systems) - known)
    rows = (
        {"study_id": study.id, "code": f"S{number}", "position": position}
        | {"name": system.name, "recipe": recipe_of(system), "seeds": system.seeds}
        for number, position in enumerate(dealt, known + 1)
        for system in [systems[position]]
    )
    insert_rows(session, System, rows)
    answers = {s.name: s.answers for s in systems if isinstance(s, ImportedSystem)}
    in_study = select(StudyItem).where(StudyItem.study_id == study.id, StudyItem.role == "study")
    stored = session.exec(in_study.order_by(col(StudyItem.id))).all() if answers else []
    for system in sorted(systems_of(session, study), key=lambda system: system.id):
        given = answers.get(system.name, {})
        outputs = (
            output_row(given[i.key], i, system.id, system.name) for i in stored if i.key in given
        )
        insert_rows(session, Output, outputs)
    pair_up(session, study)


def output_row(answer: Answer, item: StudyItem, system_id: int, *own_names: str) -> dict[str, Any]:
    words = self_naming(answer.text, f"{item.prompt}\n{item.canvas}", own_names)
    return {**vars(answer), "item_id": item.id, "system_id": system_id, "self_naming": words}


def _item_row(study: Study, item: Item) -> dict[str, Any]:
    return {
        "study_id": study.id,
        "key": item.id,
        "prompt": item.prompt,
        "canvas": item.canvas,
        "extra": dict(item.extra),
        "seed": _secret.randrange(SEED_RANGE),
    }


def _add_exercise(session: Session, study: Study, role: Role, exercise: Exercise) -> None:
    sheet = study_rubric(study).sheet_for(exercise.item.canvas)
    row = _item_row(study, exercise.item) | {
        "role": role,
        "answer": exercise.answer if exercise.second else None,
        "explanation": storable(exercise.explanation),
        "expected": expected_scores(exercise, sheet) or None,
    }
    [item_id] = insert_rows(session, StudyItem, [row])
    answers = filter(None, (exercise.first, exercise.second))
    ids = insert_rows(session, Output, [{**vars(answer), "item_id": item_id} for answer in answers])
    session.add(Pair(study_id=study.id, item_id=item_id, first_id=ids[0], second_id=ids[-1]))
