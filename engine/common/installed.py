"""The libraries that the light install leaves out, and what to say when one is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from .errors import InputError

FOR_MODELS = {"accelerate", "bitsandbytes", "safetensors", "tokenizers", "torch", "transformers"}
FOR_TRAINING = {"datasets", "peft", "trl"}
FULL_INSTALL = "To add them, run `pip install .` in graftlab's folder."


def can_run_models() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


@contextmanager
def needing_models() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in FOR_MODELS | FOR_TRAINING:
            raise
        raise InputError(
            f"This needs {error.name}, and the light install has no libraries for models. "
            f"{FULL_INSTALL}"
        ) from None
