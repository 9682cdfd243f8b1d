"""Linear layers in int8 on a CPU, through oneDNN.

Each output channel and each token has a scale of its own, so no row sways its neighbours.
Activations have outliers that would swamp a token's scale. A Hadamard rotation of both the
inputs and the weights spreads them out, and leaves their product as it was.
"""

import math
from functools import cache
from typing import Any

import torch

_ROTATED_TOGETHER = 32
# A CPU without VNNI adds two products in 16 bits, which larger weights could overflow.
_LARGEST_WEIGHT = 64
_LARGEST_INPUT = 127
# oneDNN is fast only on unsigned inputs.
_SHIFT = 128
_NO_ZERO_POINT = torch.zeros(1, dtype=torch.long, device="cpu")


class Int8Product:
    """`inputs @ weight.T + bias`, for a weight that never changes."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        size = math.gcd(weight.shape[1], _ROTATED_TOGETHER)
        self._rotation = _hadamard(size) / math.sqrt(size)
        rotated = self._rotate(weight.detach())
        self._scales = _scales(rotated, _LARGEST_WEIGHT)[:, 0]
        levels = rotated.div_(self._scales[:, None]).round_()
        self._unshift = -_SHIFT * levels.sum(1) * self._scales
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._bias = bias

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        rotated = self._rotate(inputs)  # (tokens, inputs)
        scales = _scales(rotated, _LARGEST_INPUT)
        # The half makes the cast round to the nearest. Two casts are faster than one.
        levels = rotated.mul_(scales.reciprocal()).add_(_SHIFT + 0.5).int().to(torch.uint8)
        weights = self._packed, self._scales, _NO_ZERO_POINT, self._unshift
        outputs = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], -1).to(inputs.dtype)

    def _rotate(self, values: torch.Tensor) -> torch.Tensor:
        groups = values.float().reshape(-1, len(self._rotation))
        return (groups @ self._rotation).view(-1, values.shape[-1])


class Int8Gradient(torch.autograd.Function):
    """A frozen layer for training, given the products of its weight and of that transposed."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(
        context: Any, product: Int8Product, transposed: Int8Product, inputs: torch.Tensor
    ) -> torch.Tensor:
        context.transposed = transposed
        return product(inputs)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[None, None, torch.Tensor]:
        return None, None, context.transposed(gradient)


@cache
def has_int8() -> bool:
    """These operators are torch's own, but private, and fast only on x86 with AVX2 or later."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    ones = torch.ones(64, 64, device="cpu")
    try:
        return torch.allclose(Int8Product(ones)(ones[:3]), 64 * ones[:3], rtol=0.01)
    except (AttributeError, RuntimeError):
        return False


def _hadamard(size: int) -> torch.Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2))


def _scales(rows: torch.Tensor, largest: int) -> torch.Tensor:
    return rows.abs().amax(1, keepdim=True).div_(largest).clamp_min_(1e-30)
