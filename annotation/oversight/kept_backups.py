"""The backups that a home holds, made on request or before a change that replaces data."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...engine.common.errors import InputError
from ..storage.store import backup_path


def kept_backups(home: Path) -> list[dict[str, Any]]:
    """The newest first."""
    return [
        {
            "name": path.name,
            "at": datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(),
            "size": path.stat().st_size,
            "reason": path.stem.lstrip("0123456789-").replace("-", " ").capitalize(),
        }
        for path in _files(home)
    ]


def find_backup(home: Path, name: str) -> Path:
    if not (found := [path for path in _files(home) if path.name == name]):
        raise InputError(f"This server has no backup named {name!r}.")
    return found[0]


def _files(home: Path) -> list[Path]:
    return sorted(backup_path(home, "").parent.glob("*.db"), reverse=True)
