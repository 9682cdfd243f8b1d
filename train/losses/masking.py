"""The anchor-aware loss: which positions are masked, and how they are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch

from ...engine.model.backbone import Backbone
from .chunked_head import token_losses
from .examples import Example

_BLOCK = 8
_STEERED_SHARE = 0.6
_ONSET_SHARE = 0.3


@dataclass(frozen=True)
class Draw:
    masked: list[int]
    scored: list[int]


def draw_random(example: Example, generator: torch.Generator | None = None) -> Draw:
    """One draw of the ELBO: l of the L generated positions, with l uniform in 1…L."""
    masked = _some_of(example.generated, generator)
    return Draw(masked, masked)


def draw_suffix(example: Example, generator: torch.Generator | None = None) -> Draw:
    """The canvas as block-wise decoding meets it: written, then one block begun, then open.

    Only the nearest masks are scored: the decoder never commits the others from here.
    """
    padding = set(example.padding)
    written = [p for p in example.generated if p not in padding or p - 1 not in padding]
    # An anchor is obeyed or not in the text after it, and above all in its first words.
    onsets = [p for before, p in pairwise(example.generated) if p > before + 1]
    if onsets and _coin(_STEERED_SHARE, generator):
        after = [p for p in written if p >= onsets[0]]
        written = onsets if _coin(_ONSET_SHARE, generator) else after
    cut = written[int(torch.randint(len(written), (), generator=generator))]
    ahead = [p for p in example.generated if p >= cut]
    block = [p for p in ahead[1:_BLOCK] if p not in padding]
    shown = set(_some_of(block, generator)[: len(block) // 3]) if _coin(0.4, generator) else set()
    masked = [p for p in ahead if p not in shown]
    return Draw(masked, masked[: 2 * _BLOCK])


def draw_for_training(example: Example, suffix_share: float, generator: torch.Generator) -> Draw:
    draw = draw_suffix if _coin(suffix_share, generator) else draw_random
    return draw(example, generator)


def masked_loss(
    backbone: Backbone,
    examples: Sequence[Example],
    draws: Sequence[Draw],
    wrapped: Any = None,
) -> torch.Tensor:
    """Each example's mean cross-entropy at its scored positions: (examples,).

    For a random draw this is the ELBO's (L/l)·Σ, negated and divided by L.
    """
    inputs, scored = masked_inputs(backbone, examples, draws), [draw.scored for draw in draws]
    targets = backbone.tensor(_targets(examples, draws))
    return _row_means(token_losses(backbone, inputs, scored, targets, wrapped), draws)


def masked_inputs(
    backbone: Backbone, examples: Sequence[Example], draws: Sequence[Draw]
) -> dict[str, torch.Tensor]:
    rows = [list(example.input_ids) for example in examples]
    for row, draw in zip(rows, draws, strict=True):
        for position in draw.masked:
            row[position] = backbone.vocabulary.mask_id
    return backbone.pad(rows)


def scored_loss(
    logits: torch.Tensor, examples: Sequence[Example], draws: Sequence[Draw]
) -> torch.Tensor:
    """From the logits at every scored position, in order."""
    targets = torch.tensor(_targets(examples, draws)).to(logits.device, non_blocking=True)
    return _row_means(torch.nn.functional.cross_entropy(logits, targets, reduction="none"), draws)


def _targets(examples: Sequence[Example], draws: Sequence[Draw]) -> list[int]:
    pairs = zip(examples, draws, strict=True)
    return [example.input_ids[position] for example, draw in pairs for position in draw.scored]


def _row_means(losses: torch.Tensor, draws: Sequence[Draw]) -> torch.Tensor:
    return torch.stack([part.mean() for part in losses.split([len(d.scored) for d in draws])])


def _some_of(positions: list[int], generator: torch.Generator | None) -> list[int]:
    if not positions:
        return []
    count = 1 + int(torch.randint(len(positions), (), generator=generator))
    return [positions[i] for i in torch.randperm(len(positions), generator=generator)[:count]]


def _coin(chance: float, generator: torch.Generator | None) -> bool:
    return float(torch.rand((), generator=generator)) < chance
