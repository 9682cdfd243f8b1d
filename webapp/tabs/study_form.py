"""The Admin tab's form for a new study, with its uploads."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import Base64Bytes, BaseModel, PositiveInt

from ...annotation.records import StudyKind
from ...annotation.rounds import list_rounds
from ...annotation.storage.schema import Purpose
from ...annotation.study.creation import create_study
from ...annotation.study.planning import against_parent, plan_study
from ...annotation.study.saved_items import saved_items
from ...engine.canvas.items import read_items
from ...engine.common.errors import InputError
from ...engine.common.textfiles import decode_text
from ...engine.model.adapter_names import NONE, same_model
from ..runtime.jobs import GenerationJobs


class Upload(BaseModel):
    name: str
    content: Base64Bytes


class StudyForm(BaseModel):
    name: str
    kind: StudyKind
    purpose: Purpose
    raters_per_pair: int
    instructions: str = ""
    items: Literal["built-in", "saved"] | Upload
    limit: PositiveInt | None = None
    systems: list[str] = []
    round: PositiveInt | None = None
    outputs: list[Upload] = []
    practice: Upload | None = None
    checks: Upload | None = None


def create_from_form(jobs: GenerationJobs, form: StudyForm) -> list[str]:
    home = jobs.store.home
    systems = [*(against_parent(home, form.round) if form.round else ()), *form.systems]
    generates = systems or not form.outputs
    adapter = (generates and jobs.host.adapter) or NONE
    model = jobs.host.status()["model"] if generates else None
    notes: list[str] = []
    with _uploads(notes) as keep:
        items = read_items(keep(form.items)) if isinstance(form.items, Upload) else None
        if form.items == "saved":
            with jobs.store.read() as session:
                items = saved_items(session)
        plan = plan_study(
            form.name,
            items,
            systems=systems,
            adapter=adapter,
            home=home,
            model=model,
            outputs=[(Path(upload.name).stem, keep(upload)) for upload in form.outputs],
            practice=keep(form.practice) if form.practice else None,
            checks=keep(form.checks) if form.checks else None,
            **form.model_dump(
                include={"kind", "purpose", "raters_per_pair", "instructions", "limit"}
            ),
        )
    for round_ in list_rounds(home):
        if round_.adapter in plan.adapters and not same_model(round_.base_model, model):
            raise InputError(
                f"That round was trained on {round_.base_model}, and this server has {model}. "
                "Start it with that --model, or use `graftlab study create`."
            )
    create_study(jobs.store, plan, jobs.open_system)
    if generates:
        jobs.start(plan.name)
    return notes + plan.notices()


@contextmanager
def _uploads(notes: list[str]) -> Iterator[Callable[[Upload], Path]]:
    """Uploads become files for the readers, whose messages then use the names they came with.

    `notes` gains a line for each that was not Unicode, since the admin never sees the log.
    """
    names: dict[Path, str] = {}
    with tempfile.TemporaryDirectory() as folder:

        def keep(upload: Upload) -> Path:
            path = Path(folder) / f"{len(names)}.upload"
            text, note = decode_text(upload.content, upload.name)
            path.write_bytes(text.encode())
            notes.extend(filter(None, [note]))
            names[path] = upload.name
            return path

        try:
            yield keep
        except InputError as error:
            message = str(error)
            for path, name in names.items():
                message = message.replace(str(path), name)
            raise InputError(message) from error
