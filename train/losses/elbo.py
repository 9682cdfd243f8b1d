"""Graft-DPO's score and loss: the masked-diffusion ELBO, over generated positions only."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch

from ...engine.model.backbone import Backbone
from .examples import Example
from .masking import Draw, masked_loss

# Cuts are rounded down, or an answer's first words would hardly ever be scored.
_CUT_EVERY = 4
_NEAREST = 16


def generator_for(*key: object) -> torch.Generator:
    """Draws follow from their key alone, not from the process or from what was drawn before."""
    digest = hashlib.sha256(repr(key).encode()).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest[:4]))


def draw_spread(
    example: Example, count: int, generator: torch.Generator, suffix_share: float = 0.0
) -> list[Draw]:
    """Draws whose numbers of masks are evenly spread over 1…L, from one random offset.

    Their mean is the ELBO, as with independent draws, and it varies less. `suffix_share` of them
    mask the end of the answer instead, as the decoder meets it, and score the nearest masks.
    """
    length = len(example.generated)
    offset = int(torch.randint(2**30, (), generator=generator))
    # Before any draw that depends on the length, so that both sides of a pair get the same.
    coins = torch.rand(count, generator=generator).tolist() if suffix_share else [1.0] * count
    draws = []
    for stratum, coin in enumerate(coins):
        masks = 1 + (stratum * 2**30 + offset) * length // (count * 2**30)
        if coin < suffix_share:
            masked = example.generated[(length - masks) // _CUT_EVERY * _CUT_EVERY :]
            draws.append(Draw(masked, masked[: max(_NEAREST, length // 4)]))
        else:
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
    """From ELBOs (pairs, 2), chosen first: the losses (pairs,) and the rewards (pairs, 2)."""
    rewards = beta * (policy - reference)
    return -torch.nn.functional.logsigmoid(rewards[:, 0] - rewards[:, 1]), rewards
