"""The forward pass for a GPU. Its operations do not grow with its rows or its adapters."""

import logging
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ...model.backbone import Backbone
from ..packed_attention import PackedRow
from .adapter_bank import AdapterBank, Update, project
from .attention import attend, attention_mask
from .batch import Batch, Watch, to_batch, to_watch
from .cache_pool import CachePool
from .graphs import Graphs
from .layers import NETWORKS, Layer

# Each adds to the one before: CUDA graphs, and then torch.compile.
PADDED, CAPTURED, COMPILED = "padded", "captured", "compiled"
_SPARE_SHARE = 0.25

log = logging.getLogger(__name__)


class PaddedPass:
    def __init__(self, backbone: Backbone, name: str) -> None:
        self._backbone = backbone
        self._network = NETWORKS[backbone.checkpoint.family.stock_class](backbone.model)
        self._pool = CachePool(backbone, self._network.layers)
        self._bank: AdapterBank | None = None
        self._become(name)

    def logits(self, rows: Sequence[PackedRow]) -> Tensor:
        """The outputs that the rows read, in order. The caller holds the model's lock."""
        try:
            return self._logits(rows)
        except torch.OutOfMemoryError:
            self._drop_graphs()
            raise
        except Exception as error:  # A compiler and a capture each fail in their own ways.
            if self.name == PADDED:
                raise
            log.warning("The %s step failed (%s), and is left off.", self.name, cause_of(error))
        self._become(PADDED)
        return self._logits(rows)

    def hidden_states(
        self,
        batch: Batch,
        bank: AdapterBank | None,
        watch: Watch | None = None,
        masses: list[Tensor] | None = None,
    ) -> Tensor:
        """The last layer's outputs: (rows × queries, width). It never waits for the GPU."""
        network, (before, after) = self._network, self._halves
        hidden = network.embed(batch.ids.flatten())
        kinds = dict.fromkeys(layer.rotation_kind for layer in network.layers)
        rotations = {kind: network.rotation(hidden, batch.positions, kind) for kind in kinds}
        windows = dict.fromkeys(layer.window for layer in network.layers)
        masks = {window: attention_mask(batch, window) for window in windows}
        updates: Sequence[Update | None] = [None] * 4 * len(network.layers)
        if bank:
            foreign = bank.foreign(batch.adapters)
            updates = [Update(down, up, foreign) for down, up in bank.weights]
        for index, layer in enumerate(network.layers):
            own, pool = updates[4 * index : 4 * index + 4], self._pool.layers[index]
            heads = before(layer, hidden, *rotations[layer.rotation_kind], own)
            attended, mass = attend(layer, heads, batch, masks[layer.window], pool, watch)
            hidden = after(layer, hidden, attended, own)
            if masses is not None and mass is not None:
                masses.append(mass)
        return hidden

    def _logits(self, rows: Sequence[PackedRow]) -> Tensor:
        bank = self._bank_for(rows)
        adapters = [bank.number(row.adapter) if bank else 0 for row in rows]
        batch = to_batch(self._backbone, rows, adapters, self._slots(rows))
        if watch := to_watch(rows, batch):
            masses: list[Tensor] = []
            hidden = self.hidden_states(batch, bank, watch, masses)
            for index, row in enumerate(rows):
                if row.focus and row.watchers:
                    row.focus.masses.extend(mass[index] for mass in masses)
        elif self._graphs:
            hidden = self._graphs.run(partial(self.hidden_states, bank=bank), batch, bool(bank))
        else:
            hidden = self.hidden_states(batch, bank)
        width = batch.ids.shape[1]
        read = [index * width + place for index, row in enumerate(rows) for place in row.outputs]
        return self._head(hidden, batch, self._backbone.tensor(read), bank)

    def _head(self, hidden: Tensor, batch: Batch, read: Tensor, bank: AdapterBank | None) -> Tensor:
        """Outside the graph, since the number of positions that are read changes at every step."""
        hidden = hidden[read]
        for module in self._network.head:
            if bank and module in bank.head_weights:
                foreign = bank.foreign(batch.adapters.take(read))
                hidden = project([module], hidden, Update(*bank.head_weights[module], foreign))
            else:
                hidden = module(hidden)
        return hidden.float()

    def _bank_for(self, rows: Sequence[PackedRow]) -> AdapterBank | None:
        needed = list(dict.fromkeys(row.adapter for row in rows if row.adapter))
        if needed and not (self._bank and set(needed) <= set(self._bank.adapters)):
            self._drop_graphs()
            self._bank = None  # Its memory is free for the next.
            projections = [part for layer in self._network.layers for part in layer.projections]
            self._bank = AdapterBank(self._backbone, needed, projections)
        return self._bank if needed else None

    def _slots(self, rows: Sequence[PackedRow]) -> list[list[int]] | None:
        if not any(row.cache for row in rows):
            return None
        slots = self._pool.slots(rows)
        if (needed := 1 + max(map(max, slots))) > self._pool.size:
            self._drop_graphs()
            self._pool.grow(round(needed * (1 + _SPARE_SHARE)))
        return slots

    def _become(self, name: str) -> None:
        self.name = name
        captures = name != PADDED and self._backbone.precision.device != "cpu"
        self._graphs = Graphs() if captures else None
        compiled = partial(torch.compile, fullgraph=True, dynamic=True)
        halves = Layer.before_attention, Layer.after_attention
        self._halves = tuple(map(compiled, halves)) if name == COMPILED else halves

    def _drop_graphs(self) -> None:
        if self._graphs:
            self._graphs.clear()


def cause_of(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]
