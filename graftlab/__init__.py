"""Try, rate and train anchored masked diffusion models. These names are the public API."""

from typing import TYPE_CHECKING, Any

from graftlab.annotation.rubric import adjusted_d2
from graftlab.engine.canvas.generation import Generation
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.sampler import Sampler

if TYPE_CHECKING:
    from graftlab.engine.engine import Engine

__version__ = "0.1.0"
__all__ = ["Engine", "Generation", "InputError", "Sampler", "adjusted_d2"]


def __getattr__(name: str) -> Any:
    """`Engine` is imported on first use, so that rating and agreement never load torch."""
    if name != "Engine":
        raise AttributeError(f"module 'graftlab' has no attribute {name!r}")
    from graftlab.engine.engine import Engine

    return Engine
