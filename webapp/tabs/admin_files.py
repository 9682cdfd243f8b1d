"""The Admin tab's calls that give or take a file: exports, imports and backups."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from ...annotation.copies.backups import back_up, restore
from ...annotation.exports.exporting import export_study
from ...annotation.exports.importing import import_study
from ...annotation.exports.release import export_release
from ...annotation.exports.table_files import ExportFormat, write_rows
from ...annotation.feedback.preferences import export_preferences
from ...annotation.oversight.kept_backups import find_backup, kept_backups
from ...annotation.rating import crowd
from ...annotation.storage.store import Store
from ...annotation.study.design.rubric_files import BUILT_IN
from ...annotation.study.lifecycle import find_study, study_names
from ...annotation.tables.rating_import import import_ratings
from ...engine.common.datafiles import parse_columns
from ..routing.api import Action
from .uploads import FileName, Upload, receiving


@contextmanager
def _download(name: str) -> Iterator[tuple[Path, Response]]:
    """A place to write, and the reply that sends it from disk and then deletes it."""
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / name
        reply = FileResponse(path)
        yield path, reply
        reply.background = BackgroundTask(stack.pop_all().close)


def _export(store: Store, name: str, format: ExportFormat, release: bool = False) -> Response:
    with _download("export.zip") as (path, reply):
        folder = path.with_suffix("")
        write = export_release if release else export_study
        write(store, name, folder, format, partial(export_preferences, store, name))
        shutil.make_archive(str(folder), "zip", folder)
    return reply


def _roster(store: Store, name: str, format: ExportFormat) -> Response:
    with _download(f"raters.{format}") as (path, reply), store.read() as session:
        write_rows(path, crowd.ROSTER_COLUMNS, crowd.roster(session, find_study(session, name)))
    return reply


def _rubric(store: Store, rubric: Literal["paper", "likert"]) -> Response:
    return FileResponse(BUILT_IN[rubric])


def _backup(store: Store, kept: str | None = None) -> Response:
    if kept:
        return FileResponse(find_backup(store.home, kept))
    with _download("backup.db") as (path, reply):
        back_up(store, path)
    return reply


def _restore_kept(store: Store, kept: str) -> list[str]:
    return _restore(store, find_backup(store.home, kept))


def _restore_upload(store: Store, file: Path, file_name: FileName) -> list[str]:
    with receiving() as uploads:
        return _restore(store, uploads.named(file, file_name))


def _restore(store: Store, backup: Path) -> list[str]:
    restore(store.home, backup)
    with store.read() as session:
        return study_names(session)


def _import(store: Store, file: Path, file_name: FileName, name: str | None = None) -> str:
    with receiving() as uploads:
        return import_study(store, uploads.named(file, file_name), name)


def _import_ratings(
    store: Store,
    name: str,
    ratings: Upload,
    tasks: Upload | None = None,
    columns: str = "",
    scripted: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """The readers' notes, and then what was imported."""
    with receiving() as uploads:
        result = import_ratings(
            store,
            name,
            uploads.keep(ratings),
            parse_columns(columns),
            tasks=uploads.keep(tasks) if tasks else None,
            scripted=scripted,
            dry_run=dry_run,
        )
    return [*uploads.notes, uploads.without_folders(str(result))]


FILE_ACTIONS: dict[str, Action] = {
    "export": _export,
    "roster": _roster,
    "rubric": _rubric,
    "import-ratings": _import_ratings,
    "backups": lambda store: kept_backups(store.home),
    "download-backup": _backup,
    "restore-kept": _restore_kept,
}
UPLOADS: dict[str, Action] = {
    "restore": _restore_upload,
    "import": _import,
}
