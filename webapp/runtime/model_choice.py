"""Which model the app runs, and with which adapter for Graft."""

import logging
from pathlib import Path
from typing import NamedTuple

from ...engine.common.hardware import free_memory
from ...engine.model.adapter_names import (
    NONE,
    STARTER,
    adapters_for,
    find_adapter,
    home_adapters,
    implied_model,
)
from ...engine.model.families import DEFAULT_MODEL, GPU_MODEL, SMALL_MODEL
from ...engine.systems import free_gpu_memory

# For the weights in NF4, with both sides of a comparison under way.
_GPU_MODEL_BYTES = 8 * 10**9
# For the whole server at its peak.
_DEFAULT_MODEL_BYTES = 3 * 10**9

log = logging.getLogger(__name__)


class ModelChoice(NamedTuple):
    """`notice` tells a visitor why the model is not the usual one."""

    model: str
    adapter: str
    notice: str | None = None


def choose_model(home: Path, model: str | None, adapter: str | None) -> ModelChoice:
    """The flags decide first, then the home's adapters, then the memory that is free."""
    model, notice = model or implied_model([adapter], home), None
    if not model and not adapter and adapters_for(home, GPU_MODEL) and gpu_has_room():
        model = GPU_MODEL
    elif not model and _trains_on_the_small_model(home):
        model = SMALL_MODEL
        log.info(
            "This home's adapters are on %s. For the default: --model %s", model, DEFAULT_MODEL
        )
    elif not model and (free := free_memory()) < _DEFAULT_MODEL_BYTES:
        model = SMALL_MODEL
        notice = (
            f"Memory is short, so this is {SMALL_MODEL}, whose answers are weaker. The default "
            f"needs about {_DEFAULT_MODEL_BYTES / 1e9:g} GB, and {free / 1e9:.1f} GB was free."
        )
        log.warning("%s To try it anyway: --model %s", notice, DEFAULT_MODEL)
    model = model or DEFAULT_MODEL
    if adapter:
        return ModelChoice(model, find_adapter(adapter, model, home).name, notice)
    at_hand = [NONE, *(found.name for found in adapters_for(home, model).values())]
    return ModelChoice(model, STARTER if STARTER in at_hand else at_hand[-1], notice)


def gpu_has_room() -> bool:
    return free_gpu_memory() >= _GPU_MODEL_BYTES


def training_commands(model: str) -> str:
    """They put an adapter where the next start finds it. HOME stands for the app's home."""
    return (
        f"graftlab bench build CORPUS.jsonl --model {model} --output items.jsonl\n"
        f"graftlab train sft --model {model} --items items.jsonl --output HOME/adapters/graft"
    )


def _trains_on_the_small_model(home: Path) -> bool:
    """Whether the home's latest adapter for either of the two built-in backbones is for it."""
    models = (adapter.trained_on or SMALL_MODEL for adapter in home_adapters(home).values())
    built_in = [model for model in models if model in (SMALL_MODEL, DEFAULT_MODEL)]
    return built_in[-1:] == [SMALL_MODEL]
