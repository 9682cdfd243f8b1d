"""Fast-dLLM's block cache. It is an approximation, and changes outputs."""

from typing import Any

import torch
from transformers import DynamicCache

from graftlab.engine.backbone import Backbone


class BlockCache:
    """Keeps the keys and values of a window's first step, for its later steps."""

    def __init__(self, kind: str, window: range) -> None:
        self._kind, self._window = kind, window
        self._stored: Any = None

    def logits_at(self, backbone: Backbone, ids: list[int], positions: list[int]) -> torch.Tensor:
        if self._stored is None:
            self._stored = DynamicCache()
            inputs = {**backbone.pad([ids]), "cache": self._stored, "use_cache": True}
            return backbone.logits_at(inputs, [positions])
        # With shifted logits, the position before the window predicts its first token.
        start = max(self._window.start - backbone.checkpoint.family.shifts_logits, 0)
        stop = len(ids) if self._kind == "prefix" else min(self._window.stop, len(ids))
        kept = backbone.tensor([*range(start), *range(stop, len(ids))])
        # A forward pass appends to its cache, so each step gets a new one.
        cache = DynamicCache()
        for index, layer in enumerate(self._stored.layers):
            cache.update(layer.keys[:, :, kept], layer.values[:, :, kept], index)
        inputs = {
            **backbone.pad([ids[start:stop]]),
            "position_ids": backbone.tensor([list(range(start, stop))]),
            "cache": cache,
            "use_cache": True,
        }
        return backbone.logits_at(inputs, [[position - start for position in positions]])
