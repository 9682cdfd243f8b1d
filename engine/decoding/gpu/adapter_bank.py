"""Several adapters as one wider LoRA, of which each token uses only its own adapter's columns.

So any mix of adapters costs three operations a projection, and needs no hook.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...model.backbone import Backbone
from ...model.lora import Adapter

# A GPU's fastest matrix products need widths that are a multiple of this.
_ALIGNMENT = 8
_NO_ADAPTER, _UNUSED = -1, -2


class Update(NamedTuple):
    down: Tensor  # (inputs, linear layers × columns)
    up: Tensor  # (linear layers × columns, all their outputs)
    foreign: Tensor  # (tokens, 1, columns): true where a column is another adapter's


def project(linears: Any, inputs: Tensor, update: Update | None) -> Tensor:
    """The outputs of these linear layers side by side, with each token's adapter."""
    parts = [linear(inputs) for linear in linears]
    outputs = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
    if update is None:
        return outputs
    narrow = inputs @ update.down
    narrow.unflatten(1, (len(parts), -1)).masked_fill_(update.foreign, 0)
    return outputs.addmm_(narrow, update.up)


class AdapterBank:
    """`weights` has a `down` and an `up` for each of `projections`."""

    def __init__(
        self, backbone: Backbone, adapters: Sequence[Adapter], projections: Sequence[Any]
    ) -> None:
        self.adapters = list(adapters)
        self._layers = [adapter.layers | adapter.head_layers for adapter in adapters]
        ranks = [max(len(up) for _, up in layers.values()) for layers in self._layers]
        self._owners = [number for number, rank in enumerate(ranks) for _ in range(rank)]
        self._owners += [_UNUSED] * (-len(self._owners) % _ALIGNMENT)
        self._device_owners = backbone.tensor(self._owners)
        self._place: Any = {"device": backbone.precision.device, "dtype": backbone.model.dtype}
        self.weights = [self._joined(linears) for linears in projections]
        heads = {linear for adapter in adapters for linear in adapter.head_layers}
        self.head_weights = {linear: self._joined([linear]) for linear in heads}

    def number(self, adapter: Adapter | None) -> int:
        return self.adapters.index(adapter) if adapter else _NO_ADAPTER

    def foreign(self, numbers: Tensor) -> Tensor:
        """From the number of each token's adapter."""
        return numbers.view(-1, 1, 1) != self._device_owners

    def _joined(self, linears: Any) -> tuple[Tensor, Tensor]:
        widths, columns = [linear.out_features for linear in linears], len(self._owners)
        down = torch.zeros(linears[0].in_features, len(widths) * columns, **self._place)
        up = torch.zeros(len(widths) * columns, sum(widths), **self._place)
        for index, (linear, outputs) in enumerate(zip(linears, up.split(widths, 1), strict=True)):
            for number, layers in enumerate(self._layers):
                if linear in layers:
                    own_down, own_up = layers[linear]
                    first = index * columns + self._owners.index(number)
                    down[:, first : first + len(own_up)] = own_down
                    outputs[first : first + len(own_up)] = own_up
        return down, up
