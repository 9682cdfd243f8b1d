"""Calls to the Hugging Face Hub, with a time-out and one plain error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .errors import InputError

_SECONDS = 120


@contextmanager
def calling_hub(failure: str, advice: str) -> Iterator[Any]:
    """Gives an `HfApi`. Any fault becomes an InputError: `failure`, its cause, then `advice`."""
    from huggingface_hub import HfApi, get_session

    get_session().timeout = _SECONDS  # by default it would wait for ever
    try:
        yield HfApi()
    except InputError:
        raise
    except Exception as error:  # the client, its HTTP library and its storage each have theirs
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise InputError(f"{failure} ({cause}). {advice}") from error
