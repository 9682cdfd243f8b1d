"""The Admin tab's forms that make a study and add to one."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, NonNegativeFloat, PositiveInt

from ...annotation.oversight.previews import plan_preview
from ...annotation.records import Design, StudyKind
from ...annotation.rounds import list_rounds
from ...annotation.rubric import Rubric
from ...annotation.storage.schema import Purpose
from ...annotation.study.creation import create_study
from ...annotation.study.design.rubric_files import BUILT_IN, read_rubric
from ...annotation.study.lifecycle import check_name_is_free, find_study
from ...annotation.study.overview import progress
from ...annotation.study.planning import StudyPlan, against_parent, as_collected, plan_study
from ...annotation.study.running.adding import add_to_study
from ...annotation.study.saved_items import saved_items
from ...engine.canvas.items import STUDY_COLUMNS, read_items
from ...engine.common.datafiles import parse_columns
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import NONE, same_model
from ..runtime.jobs import GenerationJobs
from .uploads import Upload, Uploads, receiving


class _Parts(BaseModel):
    systems: list[str] = []
    outputs: list[Upload] = []
    columns: str = ""


class StudyForm(_Parts):
    """With `round`, a `kind` of None and the rubric "as-collected" follow the study behind it."""

    name: str
    kind: StudyKind | None
    purpose: Purpose
    raters_per_pair: int
    instructions: str = ""
    items: Literal["built-in", "saved"] | Upload
    limit: PositiveInt | None = None
    sample: PositiveInt | None = None
    stratify: list[str] = ["level"]
    round: PositiveInt | None = None
    rubric: Literal["paper", "likert", "as-collected"] | Upload = "paper"
    design: Design = "all-pairs"
    pairs_per_item: PositiveInt | None = None
    meetings: PositiveInt | Literal["all"] | None = None
    practice: Upload | None = None
    checks: Upload | None = None
    practice_pass: str | None = None
    check_pass: str | None = None

    @property
    def generates(self) -> bool:
        return bool(self.round or self.systems or not self.outputs)


class AddForm(_Parts):
    items: Upload | None = None
    limit: PositiveInt | None = None
    raters_per_pair: PositiveInt | None = None


_AS_GIVEN = {
    *("purpose", "raters_per_pair", "instructions", "limit", "sample", "stratify"),
    *("design", "pairs_per_item", "meetings", "practice_pass", "check_pass"),
}


def preview_form(
    jobs: GenerationJobs, form: StudyForm, hourly_pay: NonNegativeFloat | None = None
) -> dict[str, Any]:
    plan, notes = _plan(jobs, form)
    found = plan_preview(plan, hourly_pay)
    return found | {"warnings": notes + found["warnings"]}


def create_from_form(jobs: GenerationJobs, form: StudyForm) -> list[str]:
    plan, notes = _plan(jobs, form)
    create_study(jobs.store, plan, jobs.open_system)
    if form.generates:
        jobs.start(plan.name)
    return notes + plan.notices()


def add_from_form(
    jobs: GenerationJobs, name: str, form: AddForm, dry_run: bool = False
) -> list[str]:
    with receiving() as uploads:
        notices = add_to_study(
            jobs.store,
            name,
            items=uploads.keep(form.items) if form.items else (),
            limit=form.limit,
            raters_per_pair=form.raters_per_pair,
            try_out=jobs.open_system if jobs.available else None,
            dry_run=dry_run,
            **_parts(jobs, form, uploads, generates=bool(form.systems)),
        )
    with jobs.store.read() as session:
        made = progress(session, find_study(session, name))
    if jobs.available and made.generated < made.items and not (dry_run or made.stopped):
        jobs.start(name)
    return notices + uploads.notes


def _plan(jobs: GenerationJobs, form: StudyForm) -> tuple[StudyPlan, list[str]]:
    home = jobs.store.home
    with jobs.store.read() as session:
        check_name_is_free(session, form.name)
        items = saved_items(session) if form.items == "saved" else None
    collected = as_collected(home, form.round) if form.round else {}
    with receiving() as uploads:
        parts = _parts(jobs, form, uploads, form.generates)
        if form.round:
            parts["systems"] = [*against_parent(home, form.round), *form.systems]
        if isinstance(form.items, Upload):
            items = read_items(uploads.keep(form.items), parts["columns"], strict=False)
        plan = plan_study(
            form.name,
            items,
            home=home,
            kind=form.kind or collected.get("kind", "rubric"),
            rubric=_rubric(form, uploads) or collected.get("rubric"),
            practice=uploads.keep(form.practice) if form.practice else None,
            checks=uploads.keep(form.checks) if form.checks else None,
            **parts,
            **form.model_dump(include=_AS_GIVEN),
        )
    for round_ in list_rounds(home):
        if round_.adapter in plan.adapters and not same_model(round_.base_model, parts["model"]):
            raise InputError(
                f"That round was trained on {round_.base_model}, and this server has "
                f"{parts['model']}. Start it with that --model, or use `graftlab study create`."
            )
    return plan, uploads.notes


def _parts(jobs: GenerationJobs, form: _Parts, uploads: Uploads, generates: bool) -> dict[str, Any]:
    """Only a form that generates needs the server's model."""
    return {
        "systems": form.systems,
        "outputs": [(Path(upload.name).stem, uploads.keep(upload)) for upload in form.outputs],
        "columns": parse_columns(form.columns, STUDY_COLUMNS),
        "adapter": (generates and jobs.host.adapter) or NONE,
        "model": jobs.host.status()["model"] if generates else None,
    }


def _rubric(form: StudyForm, uploads: Uploads) -> Rubric | None:
    if isinstance(form.rubric, Upload):
        return read_rubric(uploads.keep(form.rubric))
    return read_rubric(BUILT_IN[form.rubric]) if form.rubric in BUILT_IN else None
