"""The calls of the Admin tab. Every one of them needs the home's secret."""

import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Response
from markdown_it import MarkdownIt
from pydantic import Base64Bytes, BaseModel, NonNegativeInt, PositiveInt

from graftlab.annotation.agreement import layout as agreement_layout
from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.files import ExportFormat
from graftlab.annotation.feedback.preferences import export_preferences
from graftlab.annotation.feedback.round_studies import rounds_overview
from graftlab.annotation.feedback.rounds import model_of_rounds, same_model
from graftlab.annotation.formats import Format
from graftlab.annotation.rating import raters
from graftlab.annotation.records import StudyKind
from graftlab.annotation.reporting import report
from graftlab.annotation.storage.backups import back_up
from graftlab.annotation.storage.schema import Purpose
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.overview import overview, progress
from graftlab.annotation.study.planning import against_parent, plan_study
from graftlab.annotation.study.saved_items import remove_saved_item, saved_items
from graftlab.annotation.study.systems import DEFAULT_SYSTEMS
from graftlab.engine.errors import InputError
from graftlab.engine.items import read_items
from graftlab.webapp.api import Action, add_actions
from graftlab.webapp.jobs import GenerationJobs

SECRET_FILE = "admin-secret"
MAX_BYTES = 64 * 2**20

# Headings and tables only: no raw HTML, link or image can come through.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "table", "escape"])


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


def admin_secret(home: Path) -> str:
    """Made on first use, in a file that only its owner can read."""
    path = home / SECRET_FILE
    path.touch(mode=0o600)
    if not (secret := path.read_text("utf-8-sig", errors="replace").strip()):
        path.write_text(f"{(secret := secrets.token_urlsafe(24))}\n")
    if len(secret) < 12 or not (secret.isascii() and secret.isprintable()):
        raise InputError(f"{path} needs 12 or more ASCII characters. Delete it to get a new one.")
    return secret


def add_admin_calls(app: FastAPI, jobs: GenerationJobs) -> None:
    secret = admin_secret(jobs.store.home).encode()

    def admit(token: str) -> tuple[Store]:
        if not secrets.compare_digest(token.encode(), secret):
            raise raters.AccessError("That is not this server's admin secret.")
        return (jobs.store,)

    def home(store: Store) -> dict[str, Any]:
        with store.read() as session:
            return {
                "studies": lifecycle.study_names(session),
                "saved": [item.to_json() for item in saved_items(session)],
                "default_systems": DEFAULT_SYSTEMS if jobs.available else None,
            }

    def status(store: Store, name: str) -> dict[str, Any]:
        with store.read() as session:
            found = progress(session, lifecycle.find_study(session, name))
        return {**asdict(found), "job": jobs.state(name)}

    def create(store: Store, form: StudyForm) -> list[str]:
        return _create(jobs, form)

    def resume(store: Store, name: str) -> None:
        jobs.start(name)

    actions: dict[str, Action] = {
        "home": home,
        "status": status,
        "create": create,
        "resume": resume,
        "rounds": _rounds,
        "overview": _overview,
        "agreement": _agreement,
        "results": _results,
        "report": _report,
        "export": _export,
        "backup": _backup,
        "invite": _invite,
        "link": raters.set_link,
        "exclude": raters.set_excluded,
        "close": lifecycle.set_closed,
        "unblind": lifecycle.unblind,
        "release": lifecycle.release,
        "delete": lifecycle.delete_study,
        "forget": remove_saved_item,
    }
    add_actions(app, "admin", actions, admit, MAX_BYTES)


def _create(jobs: GenerationJobs, form: StudyForm) -> list[str]:
    home = jobs.store.home
    systems = [*(against_parent(home, form.round) if form.round else ()), *form.systems]
    generates = systems or not form.outputs
    adapter = (generates and jobs.host.adapter) or "none"
    model = jobs.host.status()["model"] if generates else None
    with _uploads() as keep:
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
    if (needed := model_of_rounds(home, plan.adapters)) and not same_model(needed, model):
        raise InputError(
            f"That round was trained on {needed}, and this server has {model}. "
            "Start it with that --model, or use `graftlab study create`."
        )
    create_study(jobs.store, plan, jobs.make_generator)
    if generates:
        jobs.start(plan.name)
    return plan.notices()


@contextmanager
def _uploads() -> Iterator[Callable[[Upload], Path]]:
    """Uploads become files for the readers, whose messages then use the names they came with."""
    names: dict[Path, str] = {}
    with tempfile.TemporaryDirectory() as folder:

        def keep(upload: Upload) -> Path:
            path = Path(folder) / f"{len(names)}.upload"
            path.write_bytes(upload.content)
            names[path] = upload.name
            return path

        try:
            yield keep
        except InputError as error:
            message = str(error)
            for path, name in names.items():
                message = message.replace(str(path), name)
            raise InputError(message) from error


def _rounds(store: Store) -> list[dict[str, Any]]:
    with store.read() as session:
        return rounds_overview(session, store.home)


def _overview(store: Store, name: str) -> dict[str, Any]:
    with store.read() as session:
        return overview(session, lifecycle.find_study(session, name))


def _invite(store: Store, name: str, labels: list[str], unnamed: NonNegativeInt) -> list[Any]:
    return list(raters.invite(store, name, labels, unnamed).items())


def _agreement(store: Store, name: str) -> str:
    rows = study_agreement(load_records(store.home, name))
    return _MARKDOWN.render(agreement_layout.render(rows, "markdown"))


def _results(store: Store, name: str) -> dict[str, Any]:
    results = report.study_report(store.home, name)
    return {**asdict(results), "html": _MARKDOWN.render(report.render(results, "markdown"))}


def _report(store: Store, name: str, format: Format) -> Response:
    return Response(report.render(report.study_report(store.home, name), format))


def _export(store: Store, name: str, format: ExportFormat) -> Response:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "export"
        export_study(store, name, folder, format)
        export_preferences(store, name, folder)
        archive = Path(shutil.make_archive(str(folder), "zip", folder))
        return Response(archive.read_bytes(), media_type="application/zip")


def _backup(store: Store) -> str:
    return str(back_up(store))
