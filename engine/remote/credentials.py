"""Where an endpoint is, and which key it may be sent. Keys come from the environment alone.

A study file or an import can name any address, so each key is tied to one.
"""

import os
import re
from urllib.parse import urlsplit

from ..common.errors import InputError

OPENAI_URL = "https://api.openai.com/v1"
KEYS = "GRAFTLAB_API_KEYS"

_PORTS = {"http": 80, "https": 443}


def resolve_url(url: str | None) -> str:
    """The address given or, where the user has set OpenAI's variables, the one that they mean."""
    if url is None and not (_variable("OPENAI_API_KEY") or _variable("OPENAI_BASE_URL")):
        raise InputError(
            "No endpoint is named. Give its address, such as http://127.0.0.1:8080/v1, "
            "or set OPENAI_API_KEY to use OpenAI."
        )
    url = (_openai_url() if url is None else url).strip()
    _origin(url)
    return url.rstrip("/").removesuffix("/chat/completions")


def is_openai(url: str) -> bool:
    """Whether OpenAI's variables are meant for this address."""
    return _origin(url) == _origin(_openai_url())


def key_for(url: str) -> str:
    """The key that the user has tied to this scheme, host and port, or nothing."""
    key = _variable("OPENAI_API_KEY") if is_openai(url) else ""
    for entry in _variable(KEYS).replace(",", " ").split():
        address, _, secret = entry.partition("=")
        if not secret or "://" not in address:
            raise InputError(f"Write {KEYS} as ADDRESS=KEY, such as https://example.com=KEY.")
        if _origin(address) == _origin(url):
            key = secret
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"The key for {url} has a space or an unusual character. Copy it again.")
    return key


def _openai_url() -> str:
    return _variable("OPENAI_BASE_URL") or OPENAI_URL


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _origin(url: str) -> tuple[str, str, int]:
    # No message repeats the address, which may hold a key.
    if re.search(r"[@?#]", url):
        raise InputError(
            f"An endpoint's address is stored, so it cannot hold @, ? or #. Put a key in {KEYS}."
        )
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.scheme in _PORTS and re.fullmatch(r"[!-\[\]-~]+", url):
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    except ValueError:
        pass
    raise InputError("Write an endpoint's address in full, such as http://127.0.0.1:8080/v1.")
