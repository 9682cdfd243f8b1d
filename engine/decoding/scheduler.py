"""Repeat `loop.step` until sequences end. Callers who run at once share its forward passes.

There is no thread of its own: a caller who needs a step takes one for everybody.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate, takewhile
from typing import Any, TypeVar

from ..common.hardware import on_zero_gpu
from ..model.backbone import Backbone
from ..model.memory import advising_on_memory, free_bytes
from .gpu.choice import choose_step
from .loop import step
from .model_runner import ModelRunner
from .sequence import TokenSequence

T = TypeVar("T")

# Steps that a caller may be ahead of what it has taken. One that stops asking stops costing.
_AHEAD = 3
# For one caller's block caches. A CPU's pass is full long before this.
_CPU_BYTES = 400 * 10**6


@dataclass(eq=False)
class _Job:
    unfinished: list[TokenSequence]
    capture: Callable[[], Any]
    ready: deque[Any] = field(default_factory=deque)
    failure: Exception | None = None


class Scheduler:
    def __init__(self, runner: ModelRunner) -> None:
        self._runner = runner
        self._choose_step = cache(partial(choose_step, runner))
        if not on_zero_gpu():  # There, no GPU is at hand until the first step.
            self._choose_step()
        self._tokens = _tokens_that_fit(runner.backbone)
        self._jobs: list[_Job] = []
        self._stepping = False
        self._changed = threading.Condition()

    def finish(self, sequences: Sequence[TokenSequence]) -> None:
        deque(self.run(sequences, lambda: None), maxlen=0)

    def run(
        self, sequences: Sequence[TokenSequence], capture: Callable[[], T]
    ) -> Generator[T, None, None]:
        """Yield what `capture` gave after each step. Close it to cancel."""
        job = _Job([sequence for sequence in sequences if not sequence.finished], capture)
        with self._changed:
            self._jobs.append(job)
        try:
            while True:
                if due := self._wait_for_turn(job):
                    self._advance(due)
                if job.ready:
                    yield job.ready.popleft()
                elif job.failure:
                    raise job.failure
                else:
                    return
        finally:
            with self._changed:
                self._jobs.remove(job)

    def _wait_for_turn(self, job: _Job) -> list[_Job]:
        """The jobs that this caller must now advance: none, once its own has a result or ended."""
        with self._changed:
            self._changed.wait_for(lambda: job.ready or not job.unfinished or not self._stepping)
            if job.ready or not job.unfinished:
                return []
            self._stepping = True
            return [other for other in self._jobs if other.unfinished and len(other.ready) < _AHEAD]

    def _advance(self, jobs: list[_Job]) -> None:
        try:
            # After a shared step fails, each job steps alone, so that only the one at fault ends.
            if not self._step(jobs) and len(jobs) > 1:
                for job in jobs:
                    self._step([job])
        finally:
            with self._changed:
                self._stepping = False
                self._changed.notify_all()

    def _step(self, jobs: list[_Job]) -> bool:
        sequences = [s for job in jobs for s in self._under_way(job) if not s.finished]
        try:
            self._choose_step()
            began = time.perf_counter()
            with advising_on_memory("Shorten the canvas, or use --quantization nf4."):
                step(self._runner, sequences)
            for sequence in sequences:
                sequence.seconds += time.perf_counter() - began
            captured = [job.capture() for job in jobs]
        except BaseException as error:
            for sequence in sequences:
                sequence.expire_caches()  # a pass that broke off left them half written
            if not isinstance(error, Exception):
                raise  # Ctrl-C is this caller's alone
            if len(jobs) == 1:
                with self._changed:
                    jobs[0].failure, jobs[0].unfinished = error, []
            return False
        with self._changed:
            for job, result in zip(jobs, captured, strict=True):
                job.ready.append(result)
                job.unfinished = [sequence for sequence in job.unfinished if not sequence.finished]
        return True

    def _under_way(self, job: _Job) -> list[TokenSequence]:
        """Those that fit, and always both of a comparison. Each that ends lets another in."""
        totals = accumulate(len(sequence.ids) for sequence in job.unfinished)
        fitting = sum(1 for _ in takewhile(lambda total: total <= self._tokens, totals))
        return job.unfinished[: max(2, fitting)]


def _tokens_that_fit(backbone: Backbone) -> int:
    """How many tokens of canvases a caller may have under way, each with two cached rows."""
    config, device = backbone.model.config, backbone.precision.device
    width = backbone.model.get_input_embeddings().weight.shape[1]
    layers = getattr(config, "num_hidden_layers", 12)
    room = _CPU_BYTES if device == "cpu" else free_bytes(device) // 4
    return room // (4 * layers * width * backbone.model.dtype.itemsize)
