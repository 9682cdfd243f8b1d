"""The hash of JSON values. Caches, seeds and training records rest on it, so it never changes."""

import hashlib
import json
from typing import Any


def content_hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
