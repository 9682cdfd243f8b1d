"""LoRA adapters, applied to some rows of a batch over one copy of the weights.

peft's own choice of adapter by row is state on the shared model, and is not thread-safe.
Here an adapter is only data, and is attached for the length of one forward pass.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from .adapter_names import find_adapter
from .backbone import Backbone
from .lora_files import read_lora

# For each layer: (inputs, rank), and (rank, outputs) with the scale folded in.
Layers = dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]]


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    hash: str
    layers: Layers
    # Apart from the rest, since the output head runs only at the positions that are read.
    head_layers: Layers
    # A control was trained without anchors, so tags around kept text would only confuse it.
    is_control: bool = False


def load_adapter(backbone: Backbone, name: str | Path) -> Adapter:
    file, model = read_lora(backbone, name), backbone.model
    place = {"device": backbone.precision.device, "dtype": model.dtype}
    body: Layers = {}
    head: Layers = {}
    for module_name, layer in file.layers.items():
        down, up = layer.down.T, layer.up.T.float() * file.scale(layer)
        part = body if module_name.startswith(f"{model.base_model_prefix}.") else head
        part[model.get_submodule(module_name)] = (
            down.contiguous().to(**place),
            up.contiguous().to(**place),
        )
    is_control = find_adapter(name, backbone.checkpoint.name).is_control
    return Adapter(str(name), file.hash, body, head, is_control)


@contextmanager
def adapters_by_row(
    rows: Sequence[Adapter | None], outputs: Sequence[Adapter | None]
) -> Iterator[None]:
    """Give row i of the batch `rows[i]`, and the i-th position that is read `outputs[i]`.

    The caller holds the model's lock.
    """
    with ExitStack() as hooks:
        for adapter, run in _runs(rows):
            _attach(hooks, adapter.layers, partial(_add, run))
        for adapter, run in _runs(outputs):
            _attach(hooks, adapter.head_layers, partial(_add, (slice(None), run)))
        yield


def _runs(adapters: Sequence[Adapter | None]) -> Iterator[tuple[Adapter, slice]]:
    first = 0
    for adapter, run in groupby(adapters):
        rows = slice(first, first := first + len(list(run)))
        if adapter:
            yield adapter, rows


def _attach(hooks: ExitStack, layers: Layers, add: Callable[..., None]) -> None:
    for module, (down, up) in layers.items():
        hooks.enter_context(module.register_forward_hook(partial(add, down, up)))


def _add(
    rows: Any, down: torch.Tensor, up: torch.Tensor, _module: Any, inputs: Any, output: Any
) -> None:
    narrow = inputs[0][rows].flatten(0, 1).to(down.dtype) @ down  # (tokens, rank)
    output[rows].view(-1, up.shape[1]).addmm_(narrow, up)
