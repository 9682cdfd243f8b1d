"""Faster forms of a model's layers, for inference. They change results by rounding only."""

import os
from functools import partial
from typing import Any

import torch

from graftlab.engine.backbone import Backbone

# The batch that oneDNN lays the weights out for. Other batches use the same layout.
_USUAL_TOKENS = 32
# oneDNN keeps code for each shape that it has met: by default 1,024 in all, and as many again for
# each thread. A server meets ever new shapes, and would keep growing.
_SHAPES_KEPT = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128", "LRU_CACHE_CAPACITY": "16"}
_RMS_NORMS = ("LlamaRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm")


def tune_for_inference(backbone: Backbone) -> None:
    """After this the model cannot be trained or saved."""
    for variable, count in _SHAPES_KEPT.items():
        os.environ.setdefault(variable, count)  # each is read at its first use
    # Other architectures may read a layer's weight directly.
    if backbone.checkpoint.family.is_generic:
        return
    packs = backbone.precision.device == "cpu" and _can_pack(backbone.model.dtype)
    for module in backbone.model.modules():
        if type(module).__name__ in _RMS_NORMS:
            module.forward = partial(_rms_norm, module)
        if packs and type(module) is torch.nn.Linear:
            _pack(module)
        for parameter in module.parameters(recurse=False) if packs else ():
            # While any weight is still mapped from the checkpoint, the whole file stays in memory.
            if type(parameter) is torch.nn.Parameter:
                parameter.data = parameter.data.clone()


def _rms_norm(module: Any, hidden: torch.Tensor) -> torch.Tensor:
    """One kernel on a GPU, where the stock class launches eight."""
    return torch.rms_norm(hidden, module.weight.shape, module.weight, module.variance_epsilon)


def _pack(layer: torch.nn.Linear) -> None:
    """A CPU's matrix product reorders its weights on every call, which at a block's few tokens
    costs about as much as the arithmetic. This reorders them once."""
    packed = _reorder(layer.weight.detach())
    del layer.weight
    layer.forward = partial(_packed_linear, packed, layer.bias)  # type: ignore[method-assign]


def _reorder(weight: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_TOKENS)


def _packed_linear(weight: torch.Tensor, bias: Any, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _can_pack(dtype: torch.dtype) -> bool:
    """These operators are torch's own, but private, and not built for every CPU and type."""
    ones = torch.ones(64, 64, dtype=dtype)
    try:
        return bool((_packed_linear(_reorder(ones), None, ones[:3]) == 64).all())
    except (AttributeError, RuntimeError):
        return False
