"""The file in which a training process tells another process how far it has come."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...engine.common.errors import InputError
from ...engine.common.textfiles import write_text


class Progress:
    """The stages are loading, training, checking and done, or else failed or stopped.

    Without a path, nothing is written.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._state: dict[str, Any] = {
            **{"stage": "loading", "step": 0, "steps": 0, "logged_steps": [], "losses": []},
            **{"round": None, "message": ""},
        }

    def update(self, **changes: Any) -> None:
        self._state |= changes
        if self._path:
            write_text(self._path, json.dumps(self._state))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Write the first stage, and the last one if the work is cut short."""
        self.update()
        try:
            yield
        except KeyboardInterrupt:
            self.update(stage="stopped")
            raise
        except (InputError, OSError) as error:
            self.update(stage="failed", message=str(error))
            raise


def read_progress(path: Path) -> dict[str, Any] | None:
    """None until the process has written it."""
    return json.loads(path.read_bytes()) if path.is_file() else None
