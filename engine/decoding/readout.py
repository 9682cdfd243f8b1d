"""From a step's logits to plain values on the host, for many sequences at once."""

from collections import defaultdict
from collections.abc import Iterator

import torch

from ..model.backbone import Backbone
from .guidance import TOP_K, Distribution
from .sampling import propose, top_tokens
from .sequence import TokenSequence

Logits = dict[TokenSequence, torch.Tensor]
Values = dict[TokenSequence, list[list[float]]]

# The logits that a GPU takes at once. Sampling holds several copies of them.
_GPU_CELLS = 2**26


def observe(backbone: Backbone, logits: Logits) -> dict[TokenSequence, list[Distribution]]:
    """Each position's top tokens, and their shares among themselves."""
    results = []
    for group in _groups(backbone, logits):
        values, tokens = top_tokens(_joined(list(group.values())), TOP_K)
        results.append((group, torch.cat([tokens.float(), values.softmax(-1)], -1)))
    return {
        sequence: [dict(zip(map(int, row[:TOP_K]), row[TOP_K:], strict=True)) for row in rows]
        for sequence, rows in _to_host(results).items()
    }


def proposals(backbone: Backbone, conditional: Logits, negative: Logits) -> Values:
    """Each open position's token and confidence. This may change `conditional`."""
    alike: dict[object, Logits] = defaultdict(dict)
    for sequence in sorted(conditional, key=lambda sequence: sequence not in negative):
        alike[sequence.sampler, sequence.layout is None][sequence] = conditional[sequence]
    groups = [group for logits in alike.values() for group in _groups(backbone, logits)]
    return _to_host([(group, _propose(backbone, group, negative)) for group in groups])


def _propose(backbone: Backbone, group: Logits, negative: Logits) -> torch.Tensor:
    """The sequences share their settings, and the guided ones come first."""
    first, logits = next(iter(group)), _joined(list(group.values()))
    if contrasts := [negative[sequence] for sequence in group if sequence in negative]:
        contrast = _joined(contrasts)
        logits[: len(contrast)].lerp_(contrast, -first.sampler.guidance_scale)
    if backbone.checkpoint.family.has_image_codes:
        logits[:, backbone.vocabulary.size :].fill_(-torch.inf)
    width, start = logits.shape[1], 0
    penalties: dict[int, float] = {}
    endings: list[int] = []
    for sequence in group:
        penalties |= {start + cell: amount for cell, amount in sequence.penalties(width).items()}
        endings += [start + cell for cell in sequence.endings(width)]
        start += width * len(sequence.open)
    if penalties:
        amounts = torch.tensor(list(penalties.values())).to(logits.device, non_blocking=True)
        logits.view(-1).index_add_(0, backbone.tensor(list(penalties)), amounts, alpha=-1)
    uniform = torch.cat([sequence.uniform_draws() for sequence in group], 1)
    return propose(logits, first.banned, backbone.tensor(endings), first.sampler, uniform)


def _groups(backbone: Backbone, logits: Logits) -> Iterator[Logits]:
    """A CPU takes each sequence alone, since joining them would only cost it a copy."""
    budget = 0 if backbone.precision.device == "cpu" else _GPU_CELLS
    group: Logits = {}
    cells = 0
    for sequence, own in logits.items():
        if group and cells + own.numel() > budget:
            yield group
            group, cells = {}, 0
        group[sequence] = own
        cells += own.numel()
    if group:
        yield group


def _joined(parts: list[torch.Tensor]) -> torch.Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _to_host(results: list[tuple[Logits, torch.Tensor]]) -> Values:
    """One copy for the whole batch, however many tokens the step commits."""
    if not results:
        return {}
    sizes = {sequence: len(own) for group, _ in results for sequence, own in group.items()}
    parts = _joined([result for _, result in results]).cpu().split(list(sizes.values()))
    return {sequence: part.tolist() for sequence, part in zip(sizes, parts, strict=True)}
