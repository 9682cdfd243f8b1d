"""Try, rate and train anchored masked diffusion models. These names are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graftlab.annotation.rubric import adjusted_d2
    from graftlab.engine.canvas.generation import Generation
    from graftlab.engine.common.errors import InputError
    from graftlab.engine.engine import Engine
    from graftlab.engine.model.sampler import Sampler

__version__ = "0.1.0"
__all__ = ["Engine", "Generation", "InputError", "Sampler", "adjusted_d2"]

# Imported on first use, so that rating and agreement never load torch.
_MODULES = {
    "Engine": "engine.engine",
    "Generation": "engine.canvas.generation",
    "InputError": "engine.common.errors",
    "Sampler": "engine.model.sampler",
    "adjusted_d2": "annotation.rubric",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'graftlab' has no attribute {name!r}")
    return getattr(import_module(f"graftlab.{_MODULES[name]}"), name)
