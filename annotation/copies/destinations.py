"""Where snapshots are kept: a folder, or a private dataset repository on the Hub.

Either has `current/` for those that no later one contains. No file is ever written over.
`adapters/` has a file for each round or adapter, which is thus sent once.
A name is a path inside one, such as `current/20261225-120000-000000.db`.
"""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ...engine.common.errors import InputError
from ...engine.common.hub import calling_hub
from ..storage.schema import now

CURRENT, OLDER, UNMERGED, ADAPTERS = "current", "older", "unmerged", "adapters"
KEPT_OLDER = 20

_HUB = "hf://datasets/"


def new_name() -> str:
    return f"{CURRENT}/{now():%Y%m%d-%H%M%S-%f}.db"


def is_stamped(name: str) -> bool:
    """Whether a server wrote it. Any other is a backup that someone has brought in."""
    return bool(re.fullmatch(r"(.*/)?\d{8}-\d{6}-\d{6}\.db", name))


class Folder:
    """Files are written once from start to end, as a mounted bucket requires."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def names(self) -> list[str]:
        # It is never made here: where a mount is missing, that would hide the fault.
        if not self.path.is_dir():
            raise InputError(f"There is no folder {self.path} for snapshots. Mount it, or make it.")
        folders = [self.path / folder for folder in (CURRENT, OLDER, UNMERGED, ADAPTERS)]
        found = (file for folder in folders if folder.exists() for file in folder.iterdir())
        return sorted(f"{f.parent.name}/{f.name}" for f in found if f.suffix == ".db")

    def fetch(self, name: str, folder: Path) -> Path:
        return Path(shutil.copyfile(self.path / name, folder / Path(name).name))

    def put(self, file: Path, name: str, replacing: Sequence[str]) -> None:
        target, older = self.path / name, self.path / OLDER
        for folder in (target.parent, older):
            folder.mkdir(mode=0o700, exist_ok=True)
        partial = target.with_suffix(".partial")
        try:
            with file.open("rb") as source, partial.open("wb") as copy:
                shutil.copyfileobj(source, copy)
                copy.flush()
                os.fsync(copy.fileno())
            partial.rename(target)
        finally:
            partial.unlink(missing_ok=True)
        for replaced in replacing:
            (self.path / replaced).replace(older / Path(replaced).name)
        by_age = sorted(older.glob("*.db"), key=lambda old: (is_stamped(old.name), old.name))
        for oldest in by_age[:-KEPT_OLDER]:
            oldest.unlink(missing_ok=True)


class Repository:
    """Its history keeps the older snapshots."""

    def __init__(self, repository: str) -> None:
        self._which: dict[str, Any] = {"repo_id": repository, "repo_type": "dataset"}

    def __str__(self) -> str:
        return f"{_HUB}{self._which['repo_id']}"

    def names(self) -> list[str]:
        with self._hub() as hub:
            about = hub.repo_info(**self._which)
        if not about.private:
            raise InputError(
                f"{self} is public, and a snapshot would unblind the studies and name the raters. "
                "Make it private."
            )
        return sorted(f.rfilename for f in about.siblings or () if f.rfilename.endswith(".db"))

    def fetch(self, name: str, folder: Path) -> Path:
        with self._hub() as hub:
            return Path(hub.hf_hub_download(**self._which, filename=name, local_dir=folder))

    def put(self, file: Path, name: str, replacing: Sequence[str]) -> None:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        with self._hub() as hub:
            changes = [CommitOperationAdd(name, file), *map(CommitOperationDelete, replacing)]
            hub.create_commit(**self._which, operations=changes, commit_message="Add a snapshot")

    def _hub(self) -> AbstractContextManager[Any]:
        advice = "Check that this private dataset exists, and that HF_TOKEN may write to it."
        return calling_hub(f"{self} cannot be used", advice)


Destination = Folder | Repository


def open_destination(given: str) -> Destination:
    if given.startswith(_HUB):
        return Repository(given.removeprefix(_HUB).strip("/"))
    if "://" in given:
        raise InputError(f"Snapshots go to a folder, or to {_HUB}OWNER/NAME. Mount a bucket.")
    return Folder(Path(given).expanduser())
