"""Uploads become files for the readers, whose messages then use the names that they came with."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Base64Bytes, BaseModel, Field

from ...engine.common.datafiles import collected_notes
from ...engine.common.errors import InputError

FileName = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class Upload(BaseModel):
    name: FileName
    content: Base64Bytes


class Uploads:
    def __init__(self, folder: Path, logged: list[str]) -> None:
        self._folder, self._logged = folder, logged

    @property
    def notes(self) -> list[str]:
        """What the readers have logged, since the researcher never sees the log."""
        return list(dict.fromkeys(map(self.without_folders, self._logged)))

    def keep(self, upload: Upload) -> Path:
        path = self._place(upload.name)
        path.write_bytes(upload.content)
        return path

    def named(self, file: Path, name: str) -> Path:
        """For a file that came as the body of a call."""
        return file.rename(self._place(name))

    def without_folders(self, message: str) -> str:
        return re.sub(re.escape(str(self._folder)) + r"[/\\]\w+[/\\]", "", message)

    def _place(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder)) / Path(name).name


@contextmanager
def receiving() -> Iterator[Uploads]:
    with tempfile.TemporaryDirectory() as folder, collected_notes() as logged:
        uploads = Uploads(Path(folder), logged)
        try:
            yield uploads
        except InputError as error:
            raise InputError(uploads.without_folders(str(error))) from error
