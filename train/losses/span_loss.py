"""How likely a system finds a known text: the masked-diffusion ELBO, from seeded draws."""

import hashlib
from typing import Any

import torch

from ...engine.canvas.items import Item
from ...engine.engine import LocalSystem
from ...engine.model.lora import adapters_by_row
from .examples import Example, to_example
from .masking import draw_random, masked_loss

_SPAN_DRAWS = 4
_BATCH_TOKENS = 4096


def span_loss(system: Any, item: Item) -> float | None:
    """Nats a token of the item's real answer. None for a chat model, or with no such answer.

    The gaps are not padded: vanilla has never seen the filler, and would lose on that alone.
    """
    if not isinstance(system, LocalSystem) or "fills" not in item.extra:
        return None
    vocabulary = system.engine._backbone.vocabulary
    example = to_example(item, vocabulary, tags=system.sampler.tags, pad=False)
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
        with engine._runner.lock, adapters_by_row([engine._adapter(system.adapter)] * len(batch)):
            total += float(masked_loss(engine._backbone, [example] * len(batch), batch).sum())
    return total / draws
