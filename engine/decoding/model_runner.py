"""Run rows of tokens through the one shared model, each row with its own adapter."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from ..model.backbone import Backbone
from ..model.lora import Adapter, adapters_by_row
from .block_cache import Cache
from .packed_attention import Focus, PackedRow, find_first_position, packed_logits

# Tokens in one forward pass. A CPU gains nothing from more, and its memory would grow.
_CPU_TOKENS, _GPU_TOKENS = 512, 8192


@dataclass(frozen=True, eq=False)
class ModelRow:
    ids: list[int]
    positions: list[int]
    adapter: Adapter | None = None
    cache: Cache | None = None
    focus: Focus | None = None


class ModelRunner:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        # Hooks sit on the shared model for one forward pass, so passes take turns.
        self.lock = threading.Lock()
        self._first_position = find_first_position(backbone)

    @property
    def reaches_attention(self) -> bool:
        """Whether rows may have a cache or a focus."""
        return self._first_position is not None

    def read(self, rows: Sequence[ModelRow]) -> list[torch.Tensor]:
        """Each row's logits at its positions: (positions, vocabulary)."""
        backbone = self.backbone
        packed_rows = {
            row: PackedRow(
                backbone, row.ids, backbone.predictors(row.positions), row.cache, row.focus
            )
            # Rows that share an adapter stand together, so that it is applied once.
            for row in sorted(rows, key=lambda row: row.adapter.hash if row.adapter else "")
        }
        logits: dict[ModelRow, torch.Tensor] = {}
        for batch in self._batches(packed_rows):
            parts = self._forward(batch).split([len(row.positions) for row in batch])
            logits.update(zip(batch, parts, strict=True))
        return [logits[row] for row in rows]

    def _forward(self, batch: dict[ModelRow, PackedRow]) -> torch.Tensor:
        outputs = [row.adapter for row in batch for _ in row.positions]
        if self._first_position is None:
            [row] = batch
            with self.lock, adapters_by_row([row.adapter], outputs):
                return self.backbone.logits_at(self.backbone.pad([row.ids]), [row.positions])
        adapters = [row.adapter for row, packed in batch.items() for _ in packed.stale]
        with self.lock, adapters_by_row(adapters, outputs):
            return packed_logits(self.backbone, list(batch.values()), self._first_position)

    def _batches(
        self, packed_rows: dict[ModelRow, PackedRow]
    ) -> Iterator[dict[ModelRow, PackedRow]]:
        budget = _CPU_TOKENS if self.backbone.precision.device == "cpu" else _GPU_TOKENS
        # bitsandbytes' int8 picks its outliers over the whole batch, so rows would sway each other.
        precision = self.backbone.precision
        sways = precision.quantization == "int8" and not precision.uses_onednn
        if sways or not self.reaches_attention:
            budget = 0
        batch: dict[ModelRow, PackedRow] = {}
        tokens = 0
        for row, packed in packed_rows.items():
            if batch and tokens + len(packed.stale) > budget:
                yield batch
                batch, tokens = {}, 0
            batch[row] = packed
            tokens += len(packed.stale)
        if batch:
            yield batch
