"""A score for learning from few pairs: how likely an answer's tokens are, in any order.

The canvas is scored as the decoder first meets it, with every gap masked. Both answers are read
from that one pass, so all that they share cancels, and only their choice of words is left to learn.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch

from ...engine.model.backbone import Backbone
from .chunked_head import token_losses
from .examples import Example
from .masking import Draw, masked_inputs


def open_canvas_scores(
    backbone: Backbone, pairs: Sequence[tuple[Example, Example]], wrapped: Any = None
) -> torch.Tensor:
    """Each side's mean log-probability for a token, anywhere in its gap: (pairs, 2).

    The sides' gaps may differ in length. The canvas that is run is the first side's.
    """
    shown = [first for first, _ in pairs]
    positions = [example.generated for example in shown]
    inputs = masked_inputs(backbone, shown, [Draw(own, own) for own in positions])
    gaps = [gap for pair in pairs for gap in _matching_gaps(*pair)]
    size = backbone.model.config.vocab_size
    shares = torch.stack([_shares(tokens, size) for gap in gaps for tokens in gap])
    shares = shares.to(inputs["input_ids"].device, non_blocking=True)

    def loss(logits: torch.Tensor, gap_of: torch.Tensor) -> torch.Tensor:
        losses = (-logits.log_softmax(-1) @ shares.T).unflatten(1, (-1, 2))  # (positions, gaps, 2)
        return losses.take_along_dim(gap_of[:, None, None], 1)[:, 0]

    gap_of = backbone.tensor([number for number, (first, _) in enumerate(gaps) for _ in first])
    losses = token_losses(backbone, inputs, positions, gap_of, wrapped, loss)
    return -torch.stack([part.mean(0) for part in losses.split(list(map(len, positions)))])


def _matching_gaps(first: Example, second: Example) -> list[tuple[list[int], list[int]]]:
    """Both sides' tokens for each gap, or for the whole answer if their gaps do not match up."""
    own, other = _gap_tokens(first), _gap_tokens(second)
    if len(own) == len(other):
        return list(zip(own, other, strict=True))
    return [([t for gap in own for t in gap], [t for gap in other for t in gap])]


def _gap_tokens(example: Example) -> list[list[int]]:
    runs = groupby(enumerate(example.generated), lambda numbered: numbered[1] - numbered[0])
    return [[example.input_ids[position] for _, position in run] for _, run in runs]


def _shares(tokens: list[int], size: int) -> torch.Tensor:
    # Not bincount, which cannot run on the fake tensors that measure a step's memory.
    counts = torch.zeros(size).index_add_(0, torch.tensor(tokens), torch.ones(len(tokens)))
    return counts / len(tokens)
