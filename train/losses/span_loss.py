"""How likely a system finds a known text: the masked-diffusion ELBO, from seeded draws."""

import hashlib
from typing import Any

import torch

from ...engine.canvas.items import Item
from ...engine.engine import LocalSystem
from .examples import Example, to_example
from .masking import draw_random, masked_inputs, scored_loss

_SPAN_DRAWS = 4
_BATCH_TOKENS = 4096


def span_loss(system: Any, item: Item) -> float | None:
    """Nats a token of the item's real answer. None for a chat model, or with no such answer.

    The gaps are not padded: vanilla has never seen the filler, and would lose on that alone.
    """
    if not isinstance(system, LocalSystem) or "fills" not in item.extra:
        return None
    tags = system.engine.shows_tags(system.adapter, system.sampler)
    example = to_example(item, system.engine.backbone.vocabulary, tags=tags, pad=False)
    return elbo_loss(system, example, _SPAN_DRAWS, item.id)


@torch.inference_mode()
def elbo_loss(system: LocalSystem, example: Example, draws: int, key: str) -> float:
    """Nats a generated token. The same `key` gives every system the same masks."""
    seed = int.from_bytes(hashlib.sha256(key.encode()).digest()[:4])
    generator = torch.Generator().manual_seed(seed)
    drawn = [draw_random(example, generator) for _ in range(draws)]
    engine, size, total = system.engine, max(1, _BATCH_TOKENS // len(example.input_ids)), 0.0
    for start in range(0, draws, size):
        batch = drawn[start : start + size]
        examples = [example] * len(batch)
        inputs = masked_inputs(engine.backbone, examples, batch)
        logits = engine.logits_at(inputs, [draw.scored for draw in batch], system.adapter)
        total += float(scored_loss(logits, examples, batch).sum())
    return total / draws
