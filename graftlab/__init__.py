"""Try, rate and train anchored masked diffusion models. These names are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graftlab.annotation.rubric import adjusted_d2
from graftlab.engine.canvas.generation import Generation
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.installed import needing_models
from graftlab.engine.model.sampler import Sampler

if TYPE_CHECKING:
    from graftlab.annotation.exports.frames import agreement, load_study
    from graftlab.engine.engine import Engine

__version__ = "0.1.0"
__all__ = [
    "Engine",
    "Generation",
    "InputError",
    "Sampler",
    "adjusted_d2",
    "agreement",
    "load_study",
]

# These are imported on first use: rating never loads torch, and `--help` never loads pandas.
_MODULES = {
    "Engine": "graftlab.engine.engine",
    "agreement": "graftlab.annotation.exports.frames",
    "load_study": "graftlab.annotation.exports.frames",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'graftlab' has no attribute {name!r}")
    with needing_models():
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
