"""Run rows of tokens through the one shared model, each row with its own adapter."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from ..model.backbone import Backbone
from ..model.lora import Adapter, adapters_by_row
from .block_cache import Cache
from .gpu.batch import in_passes
from .gpu.padded_pass import PaddedPass
from .packed_attention import Focus, PackedRow, find_first_position, packed_logits

PACKED = "packed"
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
    """It runs the packed pass, unless `gpu.choice` has given it a padded one."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        # A pass changes the shared model's hooks or the padded pass's state, so passes take turns.
        self.lock = threading.Lock()
        self.padded: PaddedPass | None = None
        self._first_position = find_first_position(backbone)

    @property
    def step_name(self) -> str:
        return self.padded.name if self.padded else PACKED

    @property
    def reaches_attention(self) -> bool:
        """Whether rows may have a cache or a focus."""
        return self._first_position is not None

    @property
    def rows_sway_each_other(self) -> bool:
        """bitsandbytes' int8 picks its outliers over the whole batch."""
        precision = self.backbone.precision
        return precision.quantization == "int8" and not precision.uses_onednn

    def read(self, rows: Sequence[ModelRow]) -> list[torch.Tensor]:
        """Each row's logits at its positions: (positions, vocabulary)."""
        backbone = self.backbone
        packed = [
            PackedRow(
                backbone, r.ids, backbone.predictors(r.positions), r.adapter, r.cache, r.focus
            )
            for r in rows
        ]
        logits: dict[PackedRow, torch.Tensor] = {}
        for batch in self._batches(packed):
            with self.lock:
                outputs = self._forward(batch)
            logits.update(zip(batch, outputs.split([len(r.outputs) for r in batch]), strict=True))
        return [logits[row] for row in packed]

    def _forward(self, batch: list[PackedRow]) -> torch.Tensor:
        if self.padded:
            return self.padded.logits(batch)
        outputs = [row.adapter for row in batch for _ in row.outputs]
        if self._first_position is None:
            [row] = batch
            with adapters_by_row([row.adapter], outputs):
                return self.backbone.logits_of(self.backbone.pad([row.ids]), row.outputs)
        with adapters_by_row([row.adapter for row in batch for _ in row.stale], outputs):
            return packed_logits(self.backbone, batch, self._first_position)

    def _batches(self, rows: list[PackedRow]) -> Iterator[list[PackedRow]]:
        budget = _CPU_TOKENS if self.backbone.precision.device == "cpu" else _GPU_TOKENS
        if self.padded:
            yield from in_passes(rows, budget)
            return
        if self.rows_sway_each_other or not self.reaches_attention:
            budget = 0
        batch: list[PackedRow] = []
        tokens = 0
        # Rows that share an adapter stand together, so that it is applied once.
        for row in sorted(rows, key=lambda row: row.adapter.hash if row.adapter else ""):
            if batch and tokens + len(row.stale) > budget:
                yield batch
                batch, tokens = [], 0
            batch.append(row)
            tokens += len(row.stale)
        if batch:
            yield batch
