"""Make a study from items and systems, and pair up its outputs."""

from collections import defaultdict
from itertools import combinations
from random import SystemRandom
from typing import Any

from sqlmodel import Session, col, select

from ...engine.canvas.items import Item
from ...engine.common.errors import InputError
from ...engine.system_specs import Opener, checked_requests
from ..rubric import paper_rubric
from ..storage.rows import insert_rows
from ..storage.schema import Output, Pair, Role, Study, StudyItem, System
from ..storage.store import Store
from .answers import Answer, self_naming, storable
from .input_files import Exercise
from .lifecycle import log_event, study_names
from .planning import StudyPlan, recipe_of
from .system_notation import SEED_RANGE, ImportedSystem

_secret = SystemRandom()


def check_name_is_free(session: Session, name: str) -> None:
    if name in study_names(session):
        raise InputError(f"There is already a study named {name!r}. Choose another name.")


def create_study(store: Store, plan: StudyPlan, try_out: Opener | None = None) -> None:
    """Store the plan. Its generated systems' outputs come later, from `generate_outputs`.

    Given `try_out`, a system or an item that would fail is refused before anything is stored,
    and the study is bound to the weights and settings that were tried.
    """
    with store.read() as session:
        check_name_is_free(session, plan.name)  # before a model is loaded for nothing
    provenances = {}
    for system in plan.systems:
        if try_out and not isinstance(system, ImportedSystem):
            checked_requests(opened := try_out(system), plan.items)
            provenances[system.name] = opened.provenance()
    with store.write() as session:
        check_name_is_free(session, plan.name)
        study = Study(
            name=plan.name,
            kind=plan.kind,
            purpose=plan.purpose,
            raters_per_pair=plan.raters_per_pair,
            item_count=len(plan.items),
            instructions=storable(plan.instructions.strip()),
            rubric=paper_rubric().text,
            meetings=1,
        )
        session.add(study)
        session.flush()
        item_ids = insert_rows(session, StudyItem, [_item_row(study, item) for item in plan.items])
        dealt = _secret.sample(list(enumerate(plan.systems)), len(plan.systems))
        for number, (position, system) in enumerate(dealt, 1):
            row: dict[str, Any] = {"study_id": study.id, "code": f"S{number}", "position": position}
            row |= {"recipe": recipe_of(system), "provenance": provenances.get(system.name)}
            [system_id] = insert_rows(session, System, [{**row, "name": system.name}])
            if isinstance(system, ImportedSystem):
                outputs = (
                    output_row(system.answers[item.id], item, item_id, system_id, system.name)
                    for item, item_id in zip(plan.items, item_ids, strict=True)
                )
                insert_rows(session, Output, outputs)
        if all(isinstance(system, ImportedSystem) for system in plan.systems):
            pair_up(session, study, col(Output.item_id).between(item_ids[0], item_ids[-1]))
        for exercise in plan.practice:
            _add_exercise(session, study, "practice", exercise)
        for exercise in plan.checks:
            _add_exercise(session, study, "check", exercise)
        log_event(session, study, "created")
        if plan.left_out:
            log_event(session, study, "left_out_items", len(plan.left_out))


def output_row(
    answer: Answer, item: Item, item_id: int, system_id: int, *own_names: str
) -> dict[str, Any]:
    words = self_naming(answer.text, f"{item.prompt}\n{item.canvas}", own_names)
    return {**vars(answer), "item_id": item_id, "system_id": system_id, "self_naming": words}


def pair_up(session: Session, study: Study, which_outputs: Any) -> None:
    """Make every pair of the outputs, for each item. A pair that may name a model is held."""
    query = select(Output.item_id, Output.id, System.code, Output.self_naming).join(System)
    outputs = defaultdict(list)
    ordered = query.where(which_outputs).order_by(col(Output.item_id), col(System.id))
    for item_id, *output in session.exec(ordered):
        outputs[item_id].append(output)
    pairs = (
        {
            "study_id": study.id,
            "item_id": item_id,
            "first_id": first_id,
            "second_id": second_id,
            "matchup": f"{first_code}-{second_code}",
            "held": bool(first_names or second_names),
            "wanted": 0 if first_names or second_names else study.raters_per_pair,
            "shuffle": _secret.randrange(SEED_RANGE),
        }
        for item_id, of_item in outputs.items()
        for (first_id, first_code, first_names), (second_id, second_code, second_names) in (
            combinations(of_item, 2)
        )
    )
    insert_rows(session, Pair, pairs)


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
    known = {"role": role, "answer": exercise.answer, "explanation": storable(exercise.explanation)}
    [item_id] = insert_rows(session, StudyItem, [{**_item_row(study, exercise.item), **known}])
    outputs = [{**vars(answer), "item_id": item_id} for answer in (exercise.first, exercise.second)]
    first_id, second_id = insert_rows(session, Output, outputs)
    session.add(Pair(study_id=study.id, item_id=item_id, first_id=first_id, second_id=second_id))
