"""Fast-dLLM's block cache, for every backbone. It is an approximation, and changes outputs.

The tokens that the rows need recomputed go through the model as one batch of single tokens.
Only attention joins tokens, so it alone is replaced, by one that reads each row's kept keys.
"""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface

from graftlab.engine.backbone import Backbone

_ATTENTION = "graftlab_block_cache"


class BlockCache:
    """One row's keys and values, kept from a full pass for later steps in the same window."""

    def __init__(self, kind: str, window: range) -> None:
        self._kind, self._window = kind, window
        self._ids: list[int] | None = None
        self.layers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def expire(self) -> None:
        self._ids = None

    def stale_positions(self, ids: list[int], read: list[int]) -> list[int]:
        """What this step recomputes: the window (and for `prefix`, all after it), the positions
        that it reads, and any token that has changed."""
        before, self._ids = self._ids, list(ids)
        if before is None:
            return list(range(len(ids)))
        stop = len(ids) if self._kind == "prefix" else min(self._window.stop, len(ids))
        changed = (p for p, token in enumerate(ids) if token != before[p])
        return sorted({*range(self._window.start, stop), *read, *changed})


@dataclass(frozen=True)
class _Share:
    """A row's part of the batch."""

    cache: BlockCache
    tokens: slice
    positions: torch.Tensor
    length: int


def cached_logits(
    backbone: Backbone, rows: list[tuple[BlockCache, list[int], list[int], list[int]]]
) -> torch.Tensor:
    """Each row is its cache, its ids, the positions to recompute and the outputs to read."""
    ids: list[int] = []
    places: list[int] = []
    shares, outputs = [], []
    for cache, row_ids, stale, read in rows:
        index = {position: len(ids) + i for i, position in enumerate(stale)}
        outputs += [index[position] for position in read]
        tokens = slice(len(ids), len(ids) + len(stale))
        shares.append(_Share(cache, tokens, backbone.tensor(stale), len(row_ids)))
        ids += [row_ids[position] for position in stale]
        places += stale
    inputs = {
        "input_ids": backbone.tensor(ids)[:, None],
        "position_ids": backbone.tensor(places)[:, None],
        "shares": shares,
    }
    config = backbone.model.config
    usual, config._attn_implementation = config._attn_implementation, _ATTENTION
    try:
        return backbone.logits_of(inputs, outputs)
    finally:
        config._attn_implementation = usual


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: Any,
    *,
    shares: list[_Share],
    scaling: float,
    sliding_window: int | None = None,
    **_options: Any,
) -> tuple[torch.Tensor, None]:
    # (tokens, heads, 1, width) to (1, heads, tokens, width)
    query, key, value = (part.transpose(0, 2) for part in (query, key, value))
    results = []
    for share in shares:
        if len(share.positions) == share.length:
            fresh = key[:, :, share.tokens].clone(), value[:, :, share.tokens].clone()
            keys, values = share.cache.layers[module.layer_idx] = fresh
        else:
            keys, values = share.cache.layers[module.layer_idx]
            keys.index_copy_(2, share.positions, key[:, :, share.tokens])
            values.index_copy_(2, share.positions, value[:, :, share.tokens])
        near = None
        if sliding_window and share.length > sliding_window:
            columns = torch.arange(share.length, device=keys.device)
            near = (share.positions[:, None] - columns).abs() < sliding_window
        results.append(
            torch.nn.functional.scaled_dot_product_attention(
                query[:, :, share.tokens], keys, values, near, scale=scaling, enable_gqa=True
            )
        )
    return torch.cat(results, 2).permute(2, 0, 1, 3), None


AttentionInterface.register(_ATTENTION, _attend)
