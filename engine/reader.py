"""Run rows of tokens through the one shared model, each row with its own adapter."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from graftlab.engine.adapter import Adapter, adapters_by_row
from graftlab.engine.attention import Focus, Share, find_first_position, packed_logits
from graftlab.engine.backbone import Backbone
from graftlab.engine.cache import BlockCache

# Tokens in one forward pass. A CPU gains nothing from more, and its memory would grow.
_CPU_TOKENS, _GPU_TOKENS = 512, 8192


@dataclass(frozen=True, eq=False)
class Row:
    ids: list[int]
    positions: list[int]
    adapter: Adapter | None = None
    cache: BlockCache | None = None
    focus: Focus | None = None


class Reader:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        # Hooks sit on the shared model for one forward pass, so passes take turns.
        self.lock = threading.Lock()
        self._first_position = find_first_position(backbone)

    @property
    def reaches_attention(self) -> bool:
        """Whether rows may have a cache or a focus."""
        return self._first_position is not None

    def read(self, rows: Sequence[Row]) -> list[torch.Tensor]:
        """Each row's logits at its positions: (positions, vocabulary)."""
        backbone = self.backbone
        shares = {
            row: Share(backbone, row.ids, backbone.predictors(row.positions), row.cache, row.focus)
            # Rows that share an adapter stand together, so that it is applied once.
            for row in sorted(rows, key=lambda row: row.adapter.hash if row.adapter else "")
        }
        logits: dict[Row, torch.Tensor] = {}
        for batch in self._batches(shares):
            parts = self._forward(batch).split([len(row.positions) for row in batch])
            logits.update(zip(batch, parts, strict=True))
        return [logits[row] for row in rows]

    def _forward(self, batch: dict[Row, Share]) -> torch.Tensor:
        if self._first_position is None:
            [row] = batch
            with self.lock, adapters_by_row([row.adapter]):
                return self.backbone.logits_at(self.backbone.pad([row.ids]), [row.positions])
        adapters = [row.adapter for row, share in batch.items() for _ in share.stale]
        with self.lock, adapters_by_row(adapters):
            return packed_logits(self.backbone, list(batch.values()), self._first_position)

    def _batches(self, shares: dict[Row, Share]) -> Iterator[dict[Row, Share]]:
        budget = _CPU_TOKENS if self.backbone.precision.device == "cpu" else _GPU_TOKENS
        # bitsandbytes' int8 picks its outliers over the whole batch, so rows would sway each other.
        precision = self.backbone.precision
        sways = precision.quantization == "int8" and not precision.uses_onednn
        if sways or not self.reaches_attention:
            budget = 0
        batch: dict[Row, Share] = {}
        tokens = 0
        for row, share in shares.items():
            if batch and tokens + len(share.stale) > budget:
                yield batch
                batch, tokens = {}, 0
            batch[row] = share
            tokens += len(share.stale)
        if batch:
            yield batch
