"""Every row's block cache in one tensor a layer, with a slot for each token.

A pass then writes and reads all its rows' keys and values at once, and at fixed addresses.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import torch

from ...model.backbone import Backbone
from ..block_cache import BlockCache, BorrowedCache
from ..packed_attention import PackedRow
from .layers import Layer

# What padding writes and reads.
SPARE_SLOT = 0


class CachePool:
    def __init__(self, backbone: Backbone, layers: Sequence[Layer]) -> None:
        place = {"device": backbone.precision.device, "dtype": backbone.model.dtype}
        # Each is (slots, key heads and then value heads, width).
        self.layers = [
            torch.zeros(0, 2 * layer.key_heads, layer.head_width, **place) for layer in layers
        ]
        self.size = 0
        # A cache's slots are free again once its sequence has dropped it.
        self._held: WeakKeyDictionary[BlockCache, range] = WeakKeyDictionary()

    def slots(self, rows: Sequence[PackedRow]) -> list[list[int]]:
        """For each row, the slot of each position. What no cache keeps lasts for this pass."""
        taken = [range(SPARE_SLOT + 1), *self._held.values()]
        found = []
        for row in rows:
            if isinstance(row.cache, BorrowedCache):
                slots = list(self._held[row.cache.lender])
                for position, slot in zip(row.stale, _take(taken, len(row.stale)), strict=True):
                    slots[position] = slot
            elif row.cache is None:
                slots = list(_take(taken, len(row.ids)))
            else:
                if row.cache not in self._held:
                    self._held[row.cache] = _take(taken, len(row.ids))
                slots = list(self._held[row.cache])
            found.append(slots)
        return found

    def grow(self, size: int) -> None:
        """A layer at a time, so that the old pool and the new are never both in memory."""
        for index, old in enumerate(self.layers):
            self.layers[index] = old.new_zeros(size, *old.shape[1:])
            self.layers[index][: self.size] = old[: self.size]
        self.size = size


def _take(taken: list[range], count: int) -> range:
    """The first free run that is long enough, which joins `taken`."""
    start = 0
    for run in sorted(taken, key=lambda run: run.start):
        if run.start - start >= count:
            break
        start = run.stop
    taken.append(range(start, start + count))
    return taken[-1]
