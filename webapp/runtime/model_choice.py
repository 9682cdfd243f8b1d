"""Which model the app runs, and with which adapter for Graft."""

import logging
from pathlib import Path
from typing import NamedTuple

from ...annotation.rounds import graft_adapter
from ...engine.common.errors import InputError
from ...engine.common.hardware import free_memory
from ...engine.common.installed import FULL_INSTALL, can_run_models
from ...engine.model.adapter_names import (
    NONE,
    STARTER,
    adapters_for,
    find_adapter,
    home_adapters,
    implied_model,
    starters_for,
)
from ...engine.model.families import DEFAULT_MODEL, GPU_MODEL, SMALL_MODEL
from ...engine.system_specs import EngineSpec
from ...engine.systems import free_gpu_memory
from .engine_host import EngineHost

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


def choose_host(home: Path, engine: EngineSpec, adapter: str | None) -> EngineHost | None:
    """None on the light install, unless a flag asks for a model."""
    if not can_run_models():
        lack = "The light install has no libraries for models"
        if adapter or engine != EngineSpec():
            raise InputError(f"{lack}. {FULL_INSTALL}")
        log.warning("%s, so Compare and Probe are left out. %s", lack, FULL_INSTALL)
        return None
    model, adapter, notice = choose_model(home, engine.model, adapter)
    return EngineHost(model, engine.quantization, adapter, engine.dtype, notice)


def choose_model(home: Path, model: str | None, adapter: str | None) -> ModelChoice:
    """The flags decide first, then the home's adapters, then the memory that is free."""
    model, notice = model or implied_model([adapter], home), None
    if not model and not adapter and (large := _gpu_model(home)) and gpu_has_room():
        model = large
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
    if own := graft_adapter(home, model):
        return ModelChoice(model, own.name, notice)
    at_hand = [NONE, *(found.name for found in adapters_for(home, model).values())]
    return ModelChoice(model, STARTER if STARTER in at_hand else at_hand[-1], notice)


def gpu_has_room() -> bool:
    return free_gpu_memory() >= _GPU_MODEL_BYTES


def training_commands(model: str) -> str:
    """It puts an adapter where the next start finds it."""
    return f"graftlab train graft --model {model}"


def _gpu_model(home: Path) -> str | None:
    """That of the latest `train graft` on a backbone with no starter, else LLaDA if trained."""
    for adapter in reversed(home_adapters(home).values()):
        model = implied_model([adapter.name]) or SMALL_MODEL
        if not starters_for(model) and graft_adapter(home, model) == adapter:
            return model
    return GPU_MODEL if adapters_for(home, GPU_MODEL) else None


def _trains_on_the_small_model(home: Path) -> bool:
    """Whether the home's latest adapter for either of the two built-in backbones is for it."""
    models = (adapter.trained_on or SMALL_MODEL for adapter in home_adapters(home).values())
    built_in = [model for model in models if model in (SMALL_MODEL, DEFAULT_MODEL)]
    return built_in[-1:] == [SMALL_MODEL]
