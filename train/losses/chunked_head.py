"""Cross-entropy at chosen positions, without ever holding all their logits.

At an 8B model's vocabulary, a position's logits and their gradient take over a megabyte, where
its hidden state takes 8 kB. So the body runs once, and the output head on a chunk at a time.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.checkpoint import checkpoint

from ...engine.model.backbone import Backbone

CHUNK_LOGITS = 2**25
_CROSS_ENTROPY = partial(torch.nn.functional.cross_entropy, reduction="none")


def token_losses(
    backbone: Backbone,
    inputs: dict[str, torch.Tensor],
    positions: Sequence[Sequence[int]],
    targets: torch.Tensor,
    wrapped: Any = None,
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = _CROSS_ENTROPY,
) -> torch.Tensor:
    """The `loss` of the logits and the target at each of the rows' `positions`, in order.

    `wrapped` is the backbone's model inside a trainer's wrappers.
    """
    model, width = backbone.model, inputs["input_ids"].shape[1]
    flat = [row * width + p for row, own in enumerate(positions) for p in backbone.predictors(own)]
    states, output_class = _run_body(backbone, inputs, backbone.tensor(flat), wrapped)

    def chunk_losses(chunk: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        # Heads differ from one architecture to the next, so the model's own forward runs it.
        output = output_class(last_hidden_state=chunk[None])
        with patch.object(model.base_model, "forward", lambda *_, **__: output), _mixed(chunk):
            logits = model(input_ids=torch.zeros_like(wanted)[None]).logits[0]
        return loss(logits.float(), wanted)

    size = max(CHUNK_LOGITS // model.config.vocab_size, 1)
    *earlier, last = zip(states.to(model.dtype).split(size), targets.split(size), strict=True)
    # The earlier chunks are computed again in the backward pass, one at a time.
    losses = [checkpoint(chunk_losses, *chunk, use_reentrant=False) for chunk in earlier]
    return torch.cat([*losses, chunk_losses(*last)])


def _mixed(states: torch.Tensor) -> AbstractContextManager[Any]:
    """A LoRA on the head is in float32, and a trainer's own autocast does not reach here."""
    if states.dtype == torch.float32:
        return nullcontext()
    return torch.autocast(states.device.type, states.dtype)


def _run_body(
    backbone: Backbone, inputs: dict[str, torch.Tensor], flat: torch.Tensor, wrapped: Any
) -> tuple[torch.Tensor, Any]:
    """The last hidden states at these indices of the flattened batch, and the body's output class.

    The whole model is called, for its wrappers' sake, but its head gets a single position.
    """
    found = []

    def keep(_module: Any, _inputs: Any, output: Any) -> None:
        found.append((output.last_hidden_state.flatten(0, 1)[flat], type(output)))
        output.last_hidden_state = output.last_hidden_state[:1, :1]

    with backbone.model.base_model.register_forward_hook(keep):
        (backbone.model if wrapped is None else wrapped)(**inputs)
    return found[0]
