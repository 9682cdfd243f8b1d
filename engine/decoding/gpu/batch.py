"""Rows as padded tensors. Sizes are rounded up to buckets, so that the same few shapes recur."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...model.backbone import Backbone
from ..block_cache import BorrowedCache
from ..packed_attention import PackedRow
from .cache_pool import SPARE_SLOT

# The fused attention kernel copies a mask whose width is not a multiple of this.
_LEAST_TOKENS = 16
# Padding that costs less than one more pass would.
_FREE_PADDING = 512


class Batch(NamedTuple):
    """All that differs between two passes of one shape."""

    ids: Tensor  # (rows, queries)
    positions: Tensor  # (rows, queries)
    adapters: Tensor  # (rows, queries): a number in the bank
    bias: Tensor  # (rows, keys): added to the attention logits
    slots: Tensor | None  # (rows, keys), with any cache
    stale_slots: Tensor | None  # (rows, queries)


class Watch(NamedTuple):
    """What Anchor Mass is measured over."""

    anchors: Tensor  # (rows, keys): 1 at the anchor
    watchers: Tensor  # (rows, queries): each query's share of its row's mean


def bucket(size: int, least: int = 1) -> int:
    """Eight sizes for each doubling, so that at most an eighth is added."""
    step = max(least, 2 ** (size.bit_length() - 4)) if size >= 8 else least
    return -(-size // step) * step


def in_passes(rows: Sequence[PackedRow], budget: int) -> Iterator[list[PackedRow]]:
    """Rows of like lengths go together, so that about half of a pass at most is padding."""
    batch: list[PackedRow] = []
    # A borrowed cache is read after its lender has run.
    for row in sorted(rows, key=lambda r: (isinstance(r.cache, BorrowedCache), -len(r.stale))):
        sizes = [len(other.stale) for other in (*batch, row)]
        if batch and len(sizes) * max(sizes) > min(budget, 2 * sum(sizes) + _FREE_PADDING):
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch


def to_batch(
    backbone: Backbone,
    rows: Sequence[PackedRow],
    adapters: Sequence[int],
    slots: Sequence[list[int]] | None,
) -> Batch:
    count = bucket(len(rows))
    queries = bucket(max(len(row.stale) for row in rows), _LEAST_TOKENS)
    keys = bucket(max(len(row.ids) for row in rows), _LEAST_TOKENS)

    def padded(lists: Sequence[list[int]], width: int, filler: int) -> Tensor:
        whole = [*lists, *[[]] * (count - len(lists))]
        return backbone.tensor([values + [filler] * (width - len(values)) for values in whole])

    def at_stale(lists: Sequence[list[int]], filler: int) -> Tensor:
        pairs = zip(rows, lists, strict=True)
        return padded([[values[p] for p in row.stale] for row, values in pairs], queries, filler)

    bias = torch.zeros(count, keys, dtype=backbone.model.dtype)
    for own, row in zip(bias, rows, strict=False):
        own[len(row.ids) :] = -torch.inf
        if row.focus:
            own[row.focus.anchor] = row.focus.bias
    return Batch(
        at_stale([row.ids for row in rows], backbone.vocabulary.mask_id),
        padded([row.stale for row in rows], queries, 0),
        padded([[number] * queries for number in adapters], queries, adapters[0]),
        bias.to(backbone.precision.device, non_blocking=True),
        padded(slots, keys, SPARE_SLOT) if slots else None,
        at_stale(slots, SPARE_SLOT) if slots else None,
    )


def to_watch(rows: Sequence[PackedRow], batch: Batch) -> Watch | None:
    if not any(row.watchers for row in rows):
        return None
    watch = Watch(torch.zeros(batch.bias.shape), torch.zeros(batch.ids.shape))
    for anchors, watchers, row in zip(*watch, rows, strict=False):
        if row.focus and row.watchers:
            anchors[row.focus.anchor], watchers[row.watchers] = 1, 1 / len(row.watchers)
    return Watch(*(part.to(batch.ids.device, non_blocking=True) for part in watch))
