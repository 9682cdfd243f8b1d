"""The Admin tab's secret."""

import os
import secrets
from pathlib import Path

from ...engine.common.errors import InputError
from ...engine.common.textfiles import decode_text

VARIABLE = "GRAFTLAB_ADMIN_SECRET"
FILE = "admin-secret"


def admin_secret(home: Path) -> tuple[str, str]:
    """The secret and where it is: the variable, or else a file that only its owner can read."""
    if secret := os.environ.get(VARIABLE, "").strip():
        place, advice = VARIABLE, "Set a longer one."
    else:
        path = home / FILE
        path.touch(mode=0o600)
        if not (secret := decode_text(path.read_bytes(), path)[0].strip()):
            path.write_text(f"{(secret := secrets.token_urlsafe(24))}\n")
        place, advice = str(path), "Delete it to get a new one."
    if len(secret) < 12 or not (secret.isascii() and secret.isprintable()):
        raise InputError(f"{place} needs 12 or more ASCII characters. {advice}")
    return secret, place
