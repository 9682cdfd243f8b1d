"""Run rows of tokens through the one shared model, each row with its own adapter."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from graftlab.engine.adapter import Adapter, adapters_by_row
from graftlab.engine.backbone import Backbone
from graftlab.engine.cache import BlockCache, cached_logits

# Tokens in one forward pass. A CPU gains nothing from more, and its memory would grow.
_CPU_TOKENS, _GPU_TOKENS = 1024, 16_384


@dataclass(frozen=True, eq=False)
class Row:
    ids: list[int]
    positions: list[int]
    adapter: Adapter | None = None
    cache: BlockCache | None = None


class Reader:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        # Hooks sit on the shared model for one forward pass, so passes take turns.
        self.lock = threading.Lock()

    def read(self, rows: Sequence[Row]) -> list[torch.Tensor]:
        """Each row's logits at its positions: (positions, vocabulary)."""
        logits: dict[Row, torch.Tensor] = {}
        for batch in self._batches(rows):
            parts = self._forward(batch).split([len(row.positions) for row in batch])
            logits.update(zip(batch, parts, strict=True))
        return [logits[row] for row in rows]

    def _forward(self, batch: list[Row]) -> torch.Tensor:
        if batch[0].cache:
            return self._forward_cached(batch)
        with self.lock, adapters_by_row([row.adapter for row in batch]):
            inputs = self.backbone.pad([row.ids for row in batch])
            return self.backbone.logits_at(inputs, [row.positions for row in batch])

    def _forward_cached(self, batch: list[Row]) -> torch.Tensor:
        rows, adapters = [], []
        for row in batch:
            assert row.cache is not None
            read = self.backbone.predictors(row.positions)
            stale = row.cache.stale_positions(row.ids, read)
            rows.append((row.cache, row.ids, stale, read))
            adapters += [row.adapter] * len(stale)
        with self.lock, adapters_by_row(adapters):
            return cached_logits(self.backbone, rows)

    def _batches(self, rows: Sequence[Row]) -> Iterator[list[Row]]:
        if not rows:
            return
        budget = _CPU_TOKENS if self.backbone.precision.device == "cpu" else _GPU_TOKENS
        # int8 picks its outlier columns over the whole batch, so rows would sway each other.
        alone = self.backbone.precision.quantization == "int8"
        size = 1 if alone else max(1, budget // max(len(row.ids) for row in rows))
        # Rows that share an adapter stand together, so that it is applied once.
        ordered = sorted(rows, key=lambda row: row.adapter.hash if row.adapter else "")
        for first in range(0, len(ordered), size):
            yield ordered[first : first + size]
