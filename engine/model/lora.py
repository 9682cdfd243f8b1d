"""LoRA adapters in peft's format, applied to some rows of a batch over one copy of the weights.

peft's own choice of adapter by row is state on the shared model, and is not thread-safe.
Here an adapter is only data, and is attached for the length of one forward pass.
"""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..common.errors import InputError
from .adapter_names import CONFIG, find_adapter
from .backbone import Backbone
from .checkpoint import read_config

_WEIGHT_NAME = re.compile(r"base_model\.model\.(?P<module>.+)\.lora_(?P<half>[AB])\.weight")
_UNSUPPORTED = ("use_dora", "alora_invocation_tokens", "layer_replication", "fan_in_fan_out")


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    hash: str
    # For each layer: (inputs, rank), and (rank, outputs) with the scale folded in.
    layers: dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]]
    # A control was trained without anchors, so tags around kept text would only confuse it.
    is_control: bool = False


def load_adapter(backbone: Backbone, name: str | Path) -> Adapter:
    found = find_adapter(name, backbone.checkpoint.name)
    path = found.weights
    config = read_config(path.with_name(CONFIG), f"The adapter {name}")
    if config.get("peft_type") != "LORA" or any(config.get(key) for key in _UNSUPPORTED):
        raise InputError(f"The adapter {name} is not a plain LoRA. Train one with `train sft`.")
    content = path.read_bytes()
    try:
        weights = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise InputError(f"The weights of adapter {name} are damaged. Copy them again.") from error
    try:
        layers = _fit(backbone, config, weights)
    except LookupError as error:
        trained_on = config.get("base_model_name_or_path") or "another model"
        raise InputError(
            f"The adapter {name} does not fit {backbone.checkpoint.name} (at {error.args[0]}). "
            f"It was trained on {trained_on}: use that model, or another adapter."
        ) from error
    if not all(bool(half.isfinite().all()) for pair in layers.values() for half in pair):
        raise InputError(f"The adapter {name} holds NaN or infinite weights. Train it again.")
    if not any(bool(down.any() and up.any()) for down, up in layers.values()):
        raise InputError(
            f"The adapter {name} changes nothing: its update is zero. Use one that was trained."
        )
    return Adapter(str(name), hashlib.sha256(content).hexdigest(), layers, found.is_control)


@contextmanager
def adapters_by_row(adapters: Sequence[Adapter | None]) -> Iterator[None]:
    """Give row i of the batch `adapters[i]`. The caller holds the model's lock."""
    with ExitStack() as hooks:
        first = 0
        for adapter, run in groupby(adapters):
            rows = slice(first, first := first + len(list(run)))
            for module, (down, up) in adapter.layers.items() if adapter else ():
                hooks.enter_context(module.register_forward_hook(partial(_add, rows, down, up)))
        yield


def _add(
    rows: slice, down: torch.Tensor, up: torch.Tensor, _module: Any, inputs: Any, output: Any
) -> None:
    narrow = inputs[0][rows].flatten(0, 1).to(down.dtype) @ down  # (tokens, rank)
    output[rows].view(-1, up.shape[1]).addmm_(narrow, up)


def _fit(
    backbone: Backbone, config: dict[str, Any], weights: dict[str, torch.Tensor]
) -> dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]]:
    """Raises LookupError with the name of the first weight that has no place."""
    body = dict(backbone.model.base_model.named_modules(prefix=backbone.model.base_model_prefix))
    layers: dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]] = {}
    for key in weights:
        if not (match := _WEIGHT_NAME.fullmatch(key)):
            raise LookupError(key)
        name = stock_name = match["module"]
        for theirs, ours in backbone.checkpoint.family.weight_names.items():
            stock_name = re.sub(theirs, ours, stock_name)
        down, up = (weights[f"base_model.model.{name}.lora_{half}.weight"].T for half in "AB")
        module, rank = body.get(stock_name), down.shape[-1]
        if not isinstance(module, torch.nn.Linear) or (down.shape, up.shape) != (
            (module.in_features, rank),
            (rank, module.out_features),
        ):
            raise LookupError(name)
        place = {"device": backbone.precision.device, "dtype": backbone.model.dtype}
        scaled = up.float() * _scale(config, name, rank)
        layers[module] = (down.to(**place).contiguous(), scaled.to(**place).contiguous())
    return layers


def _scale(config: dict[str, Any], module: str, rank: int) -> float:
    patterns = (config.get("alpha_pattern") or {}).items()
    own = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", module))
    alpha = next(own, config.get("lora_alpha", 8))
    return alpha / (math.sqrt(rank) if config.get("use_rslora") else rank)
