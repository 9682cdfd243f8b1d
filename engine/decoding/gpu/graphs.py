"""CUDA graphs: a pass of a shape that recurs is recorded once, and then launched in one call."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch

from .batch import Batch

# At this many shapes all are dropped, and those still in use are recorded again.
_KEPT = 64
# A larger pass keeps the GPU busy while it is launched, and its graph would only hold memory.
_MOST_TOKENS = 2048

Forward = Callable[[Batch], torch.Tensor]


class _Recording(NamedTuple):
    graph: Any
    batch: Batch
    output: torch.Tensor


class Graphs:
    """A graph holds addresses. Call `clear` before any tensor that a pass reads is replaced."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self.clear()

    def clear(self) -> None:
        # A shape that has come only once has no recording.
        self._recordings: dict[Hashable, _Recording | None] = {}
        self._memory = torch.cuda.graph_pool_handle()

    def run(self, forward: Forward, batch: Batch, variant: Hashable) -> torch.Tensor:
        """The result lasts until the next call, since the graphs share their memory."""
        if batch.ids.numel() > _MOST_TOKENS:
            return forward(batch)
        key = (variant, *(part is not None and part.shape for part in batch))
        if key not in self._recordings:
            if len(self._recordings) == _KEPT:
                self.clear()
            self._recordings[key] = None
            return forward(batch)
        recording = self._recordings[key] = self._recordings[key] or self._record(forward, batch)
        for kept, new in zip(recording.batch, batch, strict=True):
            if kept is not None and new is not None:
                kept.copy_(new)
        recording.graph.replay()
        return recording.output

    def _record(self, forward: Forward, batch: Batch) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                # cuBLAS sets itself up for each thread and stream, which it cannot do in a capture.
                forward(batch)
                # Other threads may use the GPU meanwhile, to load an adapter for one.
                with torch.cuda.graph(
                    graph, pool=self._memory, stream=self._stream, capture_error_mode="thread_local"
                ):
                    return _Recording(graph, batch, forward(batch))
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)
