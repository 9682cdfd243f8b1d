"""Which model the app runs, and which adapters a visitor may pick for it."""

from pathlib import Path

from ...annotation.rounds import base_model_of, list_rounds, same_model
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import SHIPPED, WEIGHTS
from ...engine.model.families import DEFAULT_MODEL, GPU_MODEL

# For the weights in NF4, with both sides of a comparison under way.
_GPU_MODEL_BYTES = 8 * 10**9


def choose_model(home: Path, model: str | None, adapter: str | None) -> tuple[str, str]:
    """The model and Graft's adapter. The large model is never the default without one."""
    if model is None and adapter is None:
        model = GPU_MODEL if adapters_for(home, GPU_MODEL) and gpu_has_room() else DEFAULT_MODEL
    elif model is None:
        model = GPU_MODEL if adapter and _fits(adapter, GPU_MODEL) else DEFAULT_MODEL
    if adapter is None:
        at_hand = ["none", *adapters_for(home, model).values()]
        adapter = "starter" if "starter" in at_hand else at_hand[-1]
    return model, adapter


def adapters_for(home: Path, model: str) -> dict[str, str]:
    """By name, as the engine takes them: the shipped ones, HOME/adapters, then the rounds."""
    found = {name: name for name in sorted(SHIPPED, reverse=True)}
    for weights in sorted((home / "adapters").glob(f"*/{WEIGHTS}"), key=_modified):
        found[f"adapters/{weights.parent.name}"] = str(weights.parent.resolve())
    found |= {round_.name: str(round_.folder) for round_ in list_rounds(home)}
    return {name: adapter for name, adapter in found.items() if _fits(adapter, model)}


def gpu_has_room() -> bool:
    import torch

    from ...engine.model.memory import free_bytes

    return torch.cuda.is_available() and free_bytes("cuda") >= _GPU_MODEL_BYTES


def training_commands(model: str) -> str:
    """They put an adapter where the next start finds it. HOME stands for the app's home."""
    return (
        f"graftlab bench build CORPUS.jsonl --model {model} --output items.jsonl\n"
        f"graftlab train sft --model {model} --items items.jsonl --output HOME/adapters/graft"
    )


def _fits(adapter: str, model: str) -> bool:
    try:
        return same_model(base_model_of(adapter), model)
    except InputError:  # Loading it says what is wrong, if it is ever asked for by path.
        return False


def _modified(path: Path) -> float:
    return path.stat().st_mtime
