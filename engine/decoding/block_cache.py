"""Block caches: which positions a step recomputes. They are approximations, and change outputs."""

import torch

KeysAndValues = tuple[torch.Tensor, torch.Tensor]


class BlockCache:
    """One row's keys and values, kept from a full pass for later steps."""

    def __init__(self, kind: str, window: range) -> None:
        self._kind, self.window = kind, window
        self.ids: list[int] | None = None
        self.layers: list[KeysAndValues] = []

    def expire(self) -> None:
        self.ids = None

    def stale_positions(self, ids: list[int], read: list[int]) -> list[int]:
        """What this step recomputes: the positions that it reads, any token that has changed,
        and for `dual` the whole window, or for `prefix` all from the window on."""
        before, self.ids = self.ids, list(ids)
        if before is None:
            return list(range(len(ids)))
        stops = {"prefix": len(ids), "dual": min(self.window.stop, len(ids)), "open": 0}
        return sorted({*range(self.window.start, stops[self._kind]), *read, *_changed(before, ids)})

    def merge(self, layer: int, stale: torch.Tensor, fresh: KeysAndValues) -> KeysAndValues:
        """The whole row's keys and values, given those of its stale positions."""
        if len(stale) == len(self.ids or ()):
            # Copies, since a view would keep the whole batch's tensor alive.
            self.layers[layer : layer + 1] = [(fresh[0].clone(), fresh[1].clone())]
        else:
            for kept, new in zip(self.layers[layer], fresh, strict=True):
                kept.index_copy_(2, stale, new)
        return self.layers[layer]


class BorrowedCache:
    """For a negative row that differs in a few tokens from the conditional one, which runs first.

    It recomputes those tokens and the ones that it reads, and keeps nothing.
    """

    def __init__(self, lender: BlockCache) -> None:
        self.lender = lender

    def stale_positions(self, ids: list[int], read: list[int]) -> list[int]:
        return sorted({*read, *_changed(self.lender.ids or [], ids)})

    def merge(self, layer: int, stale: torch.Tensor, fresh: KeysAndValues) -> KeysAndValues:
        keys, values = self.lender.layers[layer]
        return keys.index_copy(2, stale, fresh[0]), values.index_copy(2, stale, fresh[1])


Cache = BlockCache | BorrowedCache


def _changed(before: list[int], ids: list[int]) -> list[int]:
    return [p for p, (old, new) in enumerate(zip(before, ids, strict=True)) if old != new]
