"""Block caches: which positions a step recomputes. They are approximations, and change outputs."""

import torch


class BlockCache:
    """One row's keys and values, kept from a full pass for later steps in the same window."""

    def __init__(self, kind: str, window: range) -> None:
        self._kind, self._window = kind, window
        self._ids: list[int] | None = None
        self.layers: list[tuple[torch.Tensor, torch.Tensor]] = []

    def expire(self) -> None:
        self._ids = None

    def stale_positions(self, ids: list[int], read: list[int]) -> list[int]:
        """What this step recomputes: the positions that it reads, any token that has changed,
        and for `dual` the whole window, or for `prefix` all from the window on."""
        before, self._ids = self._ids, list(ids)
        if before is None:
            return list(range(len(ids)))
        stops = {"prefix": len(ids), "dual": min(self._window.stop, len(ids)), "open": 0}
        changed = (p for p, token in enumerate(ids) if token != before[p])
        return sorted({*range(self._window.start, stops[self._kind]), *read, *changed})
