"""The calls of the Admin tab. Every one of them needs the secret."""

import secrets
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from pydantic import NonNegativeInt
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...annotation.agreement.agreement_tables import render_agreement
from ...annotation.agreement.of_study import study_agreement
from ...annotation.copies.backups import back_up
from ...annotation.copies.snapshots import Snapshots
from ...annotation.exports.exporting import export_study
from ...annotation.exports.table_files import ExportFormat, write_rows
from ...annotation.feedback.preferences import export_preferences
from ...annotation.feedback.round_studies import rounds_overview
from ...annotation.formats import Format
from ...annotation.rating import crowd, raters
from ...annotation.reporting import report
from ...annotation.reporting.report_tables import render_report
from ...annotation.storage.store import Store
from ...annotation.study import lifecycle
from ...annotation.study.loading import load_records
from ...annotation.study.overview import overview, progress
from ...annotation.study.saved_items import remove_saved_item, saved_items
from ...annotation.study.system_notation import DEFAULT_SYSTEMS
from ...engine.common.errors import InputError
from ..routing.api import Action, bearer, route_to
from ..routing.rates import WRONG_SECRETS, Rates, visitor_of
from ..routing.secret import admin_secret
from ..runtime.durability import durability
from ..runtime.hosting import on_space
from ..runtime.jobs import GenerationJobs
from .study_form import StudyForm, create_from_form

MAX_BYTES = 64 * 2**20

# Headings and tables only: no raw HTML, link or image can come through.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "table", "escape"])


def admin_route(jobs: GenerationJobs, rates: Rates, snapshots: Snapshots | None) -> Route:
    secret = admin_secret(jobs.store.home)[0].encode()

    def admit(request: Request) -> tuple[Store]:
        rates.check(WRONG_SECRETS, visitor_of(request))
        if not secrets.compare_digest(bearer(request).encode(), secret):
            rates.spend(WRONG_SECRETS, visitor_of(request))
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
        return create_from_form(jobs, form)

    def resume(store: Store, name: str) -> None:
        jobs.start(name)

    def backup(store: Store) -> str:
        if not snapshots:
            if on_space():
                raise InputError("A backup would be wiped with this Space's disk. Export instead.")
            return str(back_up(store))
        snapshots.attempt()
        if snapshots.problem:
            raise InputError(snapshots.problem)
        return str(snapshots.destination)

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
        "storage": lambda store: durability(store, snapshots),
        "backup": backup,
        "crowd": _crowd,
        "roster": _roster,
        "erase": raters.erase,
        "invite": _invite,
        "link": raters.set_link,
        "exclude": raters.set_excluded,
        "close": _close,
        "unblind": lifecycle.unblind,
        "release": lifecycle.release,
        "delete": lifecycle.delete_study,
        "forget": remove_saved_item,
    }
    return route_to("admin", actions, admit, MAX_BYTES)


def _rounds(store: Store) -> list[dict[str, Any]]:
    with store.read() as session:
        return rounds_overview(session, store.home)


def _overview(store: Store, name: str) -> dict[str, Any]:
    with store.read() as session:
        return overview(session, lifecycle.find_study(session, name))


def _invite(store: Store, name: str, labels: list[str], unnamed: NonNegativeInt) -> list[Any]:
    return list(raters.invite(store, name, labels, unnamed).items())


def _close(store: Store, name: str, closed: bool) -> None:
    lifecycle.set_closed(store, name, closed)


def _agreement(store: Store, name: str) -> str:
    rows = study_agreement(load_records(store.home, name))
    return _MARKDOWN.render(render_agreement(rows, "markdown"))


def _results(store: Store, name: str) -> dict[str, Any]:
    results = report.study_report(store.home, name)
    return {**asdict(results), "html": _MARKDOWN.render(render_report(results, "markdown"))}


def _report(store: Store, name: str, format: Format) -> Response:
    return Response(render_report(report.study_report(store.home, name), format))


def _export(store: Store, name: str, format: ExportFormat) -> Response:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "export"
        export_study(store, name, folder, format)
        export_preferences(store, name, folder)
        archive = Path(shutil.make_archive(str(folder), "zip", folder))
        return Response(archive.read_bytes(), media_type="application/zip")


def _crowd(store: Store, name: str, consent: str, code: str, pairs: NonNegativeInt) -> None:
    crowd.set_crowd(store, name, consent, code, pairs)


def _roster(store: Store, name: str, format: ExportFormat) -> Response:
    with store.read() as session, tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / f"raters.{format}"
        rows = crowd.roster(session, lifecycle.find_study(session, name))
        write_rows(path, crowd.ROSTER_COLUMNS, rows)
        return Response(path.read_bytes())
