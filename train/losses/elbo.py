"""Graft-DPO's loss, and the paper's score for it: the masked-diffusion ELBO."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch

from ...engine.model.backbone import Backbone
from .examples import Example
from .masking import Draw, masked_loss


def generator_for(*key: object) -> torch.Generator:
    """Draws follow from their key alone, not from the process or from what was drawn before."""
    digest = hashlib.sha256(repr(key).encode()).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest[:4]))


def draw_spread(example: Example, count: int, generator: torch.Generator) -> list[Draw]:
    """Draws whose numbers of masks are evenly spread over 1…L, from one random offset.

    Their mean is the ELBO, as with independent draws, and it varies less.
    """
    length = len(example.generated)
    offset = int(torch.randint(2**30, (), generator=generator))
    draws = []
    for stratum in range(count):
        masks = 1 + (stratum * 2**30 + offset) * length // (count * 2**30)
        order = torch.randperm(length, generator=generator)[:masks].tolist()
        masked = [example.generated[i] for i in order]
        draws.append(Draw(masked, masked))
    return draws


def elbo(
    backbone: Backbone,
    examples: Sequence[Example],
    draws: Sequence[Sequence[Draw]],
    wrapped: Any = None,
) -> torch.Tensor:
    """Each example's mean of (L/l)·Σ log p over its draws, in one forward pass: (examples,)."""
    rows = [example for example, own in zip(examples, draws, strict=True) for _ in own]
    losses = masked_loss(backbone, rows, [draw for own in draws for draw in own], wrapped)
    means = torch.stack([part.mean() for part in losses.split([len(own) for own in draws])])
    return -means * backbone.tensor([len(example.generated) for example in examples])


def dpo_loss(
    policy: torch.Tensor, reference: torch.Tensor, beta: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """From scores (pairs, 2), chosen first: the losses (pairs,) and the rewards (pairs, 2)."""
    rewards = beta * (policy - reference)
    return -torch.nn.functional.logsigmoid(rewards[:, 0] - rewards[:, 1]), rewards
