"""Faster forms of a model's layers. They change results by rounding only."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ..common.heap import trim_heap
from .backbone import Backbone
from .int8 import Int8Gradient, Int8Product

# The batch that oneDNN lays the weights out for. Other batches use the same layout.
_USUAL_TOKENS = 32
# oneDNN keeps code for each shape that it has met: by default 1,024 in all, and as many again for
# each thread. A server meets ever new shapes, and would keep growing.
_SHAPES_KEPT = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128", "LRU_CACHE_CAPACITY": "16"}
_RMS_NORMS = ("LlamaRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm")


def tune_for_inference(backbone: Backbone) -> None:
    """After this the model cannot be trained or saved."""
    _limit_kept_shapes()
    # Other architectures may read a layer's weight directly.
    known, int8 = not backbone.checkpoint.family.is_generic, backbone.precision.uses_onednn
    packs = known and backbone.precision.device == "cpu" and _can_pack(backbone.model.dtype)
    for name, module in list(backbone.model.named_modules()):
        if type(module).__name__ in _RMS_NORMS:
            backbone.model.set_submodule(name, _fused_norm(module))
    linear = [module for module in backbone.model.modules() if type(module) is torch.nn.Linear]
    # The head goes first, while there is most room for its working copies.
    for layer in reversed(linear) if int8 or packs else ():
        product = (Int8Product if int8 else _packed)(layer.weight, layer.bias)
        layer.forward = product  # type: ignore[method-assign, assignment]
        if known:
            del layer.weight
        trim_heap()
    for parameter in backbone.model.parameters() if known and (int8 or packs) else ():
        # While any weight is still mapped from the checkpoint, the whole file stays in memory.
        if type(parameter) is torch.nn.Parameter:
            parameter.data = parameter.data.clone()


def tune_for_training(backbone: Backbone) -> None:
    """The weights stay in place beside their int8 forms, because peft reads them."""
    _limit_kept_shapes()
    for module in backbone.model.modules() if backbone.precision.uses_onednn else ():
        if type(module) is torch.nn.Linear:
            products = Int8Product(module.weight, module.bias), Int8Product(module.weight.T)
            module.forward = partial(Int8Gradient.apply, *products)  # type: ignore[method-assign]


def _limit_kept_shapes() -> None:
    for variable, count in _SHAPES_KEPT.items():
        os.environ.setdefault(variable, count)  # each is read at its first use


def _fused_norm(stock: Any) -> torch.nn.Module:
    """One kernel on a GPU, where the stock class launches eight."""
    norm = torch.nn.RMSNorm(stock.weight.shape, stock.variance_epsilon)
    norm.weight = stock.weight
    return norm


def _packed(weight: torch.Tensor, bias: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    """A CPU's matrix product reorders its weights on every call, which at a block's few tokens
    costs about as much as the arithmetic. This reorders them once."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_TOKENS)
    return partial(_packed_linear, packed, bias)


def _packed_linear(weight: torch.Tensor, bias: Any, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _can_pack(dtype: torch.dtype) -> bool:
    """These operators are torch's own, but private, and not built for every CPU and type."""
    ones = torch.ones(64, 64, dtype=dtype)
    try:
        return bool((_packed(ones, None)(ones[:3]) == 64).all())
    except (AttributeError, RuntimeError):
        return False
