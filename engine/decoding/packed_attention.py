"""Rows of any lengths in one forward pass, with no padding, for every backbone.

The tokens that the rows need computed go through the model as one batch of single tokens.
Only attention joins tokens, so it alone is replaced, by one that takes each row apart: that
is where a row's cache is read, its anchor is favoured, and its Anchor Mass is measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from transformers import AttentionInterface

from ..model.backbone import Backbone
from ..model.lora import Adapter
from .block_cache import Cache

_ATTENTION = "graftlab_packed"


@dataclass(frozen=True)
class Focus:
    """`bias` is added to the attention logits of the `anchor` positions, in every layer.

    Each layer adds to `masses` the mean attention that the `watchers` give the anchor.
    """

    anchor: list[int]
    bias: float = 0.0
    watchers: frozenset[int] = frozenset()
    masses: list[torch.Tensor] = field(default_factory=list)


class PackedRow:
    """A row's part of a pass: the positions to compute, and those whose outputs are read."""

    def __init__(
        self,
        backbone: Backbone,
        ids: list[int],
        read: list[int],
        adapter: Adapter | None = None,
        cache: Cache | None = None,
        focus: Focus | None = None,
    ) -> None:
        self.ids, self.adapter, self.cache, self.focus = ids, adapter, cache, focus
        self.stale = cache.stale_positions(ids, read) if cache else list(range(len(ids)))
        # These two are places among the stale positions.
        places = {position: place for place, position in enumerate(self.stale)}
        self.outputs = [places[position] for position in read]
        self.watchers = [places[p] for p in self.stale if p in focus.watchers] if focus else []
        self._backbone = backbone
        self._masks: dict[int | None, torch.Tensor | None] = {}
        self._layer = 0

    @cached_property
    def _positions(self) -> torch.Tensor:
        return self._backbone.tensor(self.stale)

    @cached_property
    def _anchor(self) -> torch.Tensor:
        return self._backbone.tensor(self.focus.anchor if self.focus else [])

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float | None,
        window: int | None,
    ) -> torch.Tensor:
        """Each is (1, heads, this row's tokens, width). Layers call this in their order."""
        if self.cache:
            key, value = self.cache.merge(self._layer, self._positions, (key, value))
            self._layer += 1
        if window not in self._masks:
            self._masks[window] = self._mask(window, query.dtype)
        mask = self._masks[window]
        if self.focus and self.watchers:
            self.focus.masses.append(self._anchor_mass(query, key, mask, scale))
        grouped = key.shape[1] != query.shape[1]
        if grouped and mask is not None:  # A GPU's fused kernels take one or the other.
            key, value, grouped = _for_each_head(key, query), _for_each_head(value, query), False
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, scale=scale, enable_gqa=grouped
        )

    def _mask(self, window: int | None, dtype: torch.dtype) -> torch.Tensor | None:
        """What is added to the attention logits: (tokens, keys), or None for nothing."""
        slides, bias = window and len(self.ids) > window, self.focus and self.focus.bias
        if not (slides or bias):
            return None
        mask = self._positions.new_zeros((len(self.stale), len(self.ids)), dtype=dtype)
        if bias:
            mask.index_fill_(1, self._anchor, bias)
        if slides and window:
            columns = torch.arange(len(self.ids), device=mask.device)
            mask.masked_fill_((self._positions[:, None] - columns).abs() >= window, -torch.inf)
        return mask

    def _anchor_mass(
        self, query: torch.Tensor, key: torch.Tensor, mask: torch.Tensor | None, scale: float | None
    ) -> torch.Tensor:
        watchers = self._backbone.tensor(self.watchers)
        scores = query[:, :, watchers].float() @ _for_each_head(key, query).float().mT
        scores *= query.shape[-1] ** -0.5 if scale is None else scale
        if mask is not None:
            scores += mask[watchers]
        return scores.softmax(-1)[..., self._anchor].sum(-1).mean()


def packed_logits(
    backbone: Backbone, packed_rows: Sequence[PackedRow], first_position: int
) -> torch.Tensor:
    """The outputs that the rows read, in order. The caller holds the model's lock."""
    ids: list[int] = []
    places: list[int] = []
    outputs: list[int] = []
    for row in packed_rows:
        outputs += [len(ids) + place for place in row.outputs]
        ids += [row.ids[position] for position in row.stale]
        places += [first_position + position for position in row.stale]
    inputs = {
        "input_ids": backbone.tensor(ids)[:, None],
        "position_ids": backbone.tensor(places)[:, None],
        "packed_rows": packed_rows,
    }
    config = backbone.model.config
    usual, config._attn_implementation = config._attn_implementation, _ATTENTION
    try:
        return backbone.logits_of(inputs, outputs)
    finally:
        config._attn_implementation = usual


@torch.inference_mode()
def find_first_position(backbone: Backbone) -> int | None:
    """The position id that a row starts at, or None for a model that cannot run packed.

    An unknown model may count from its padding id, as RoBERTa does, or join tokens outside
    attention. So it is tried, and packed only if that gives its own logits.
    """
    if not backbone.checkpoint.family.is_generic:
        return 0
    ids = backbone.vocabulary.encode_prompt("Do both ways of running this model agree?")
    read = list(range(len(ids)))
    own = backbone.logits_at(backbone.pad([ids]), [read])
    tolerance = 1e-3 if str(backbone.precision) == "float32" else 0.03
    for first in (0, (getattr(backbone.model.config, "pad_token_id", None) or 0) + 1):
        try:
            packed = packed_logits(backbone, [PackedRow(backbone, ids, read)], first)
        except Exception:  # Each architecture fails in its own way.
            return None
        if (packed - own).norm() <= tolerance * (own - own.mean(0)).norm():
            return first
    return None


def _for_each_head(part: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
    return part.repeat_interleave(query.shape[1] // part.shape[1], 1)


def _attend(
    _module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: Any = None,
    *,
    packed_rows: Sequence[PackedRow],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_options: Any,
) -> tuple[torch.Tensor, None]:
    sizes = [len(row.stale) for row in packed_rows]
    # (tokens, heads, 1, width) to one (1, heads, tokens, width) for each row
    queries, keys, values = (part.transpose(0, 2).split(sizes, 2) for part in (query, key, value))
    results = [
        row.attend(q, k, v, scaling, sliding_window).permute(2, 0, 1, 3)
        for row, q, k, v in zip(packed_rows, queries, keys, values, strict=True)
    ]
    return torch.cat(results), None


AttentionInterface.register(_ATTENTION, _attend)
