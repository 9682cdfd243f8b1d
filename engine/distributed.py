"""Share a study's generation among the processes that torchrun or accelerate started.

Only the main process touches the home, so other machines need no access to the database.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import torch.distributed as dist

from .canvas.generation import Generation, Request
from .common.errors import InputError
from .common.processes import process_count
from .model.devices import use_own_gpu
from .system_specs import EngineSpec, LocalSpec, OpenedSystem, Opener, SystemSpec
from .systems import load_engine, opener

_PATIENCE = timedelta(days=1)  # a process may wait for another's download


@dataclass(frozen=True)
class _Work:
    engine: EngineSpec
    spec: LocalSpec
    provenance: dict[str, Any]
    requests: Sequence[Request]


@dataclass(frozen=True)
class _SpreadSystem:
    system: OpenedSystem
    engine: EngineSpec
    spec: LocalSpec

    def provenance(self) -> dict[str, Any]:
        return self.system.provenance()

    def check(self, request: Request) -> None:
        self.system.check(request)

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        job = _Work(self.engine, self.spec, self.provenance(), requests)
        dist.broadcast_object_list([job])
        shares, count = _answer(job, lambda _: self.system), process_count()
        for share in shares:
            if isinstance(share, InputError):
                raise share
        return [shares[i % count][i // count] for i in range(len(requests))]


@contextmanager
def joined() -> Iterator[None]:
    """Every process enters this. The main one then does the work, and the others `assist`."""
    use_own_gpu()
    try:
        if not dist.is_initialized():
            dist.init_process_group("gloo", timeout=_PATIENCE)
    except ValueError as error:
        raise InputError(
            "WORLD_SIZE is set, but no launcher started this process. Unset it, or use torchrun."
        ) from error
    yield  # If one process fails, the launcher ends the others.
    if dist.get_rank() == 0:
        dist.broadcast_object_list([None])
    dist.destroy_process_group()


def spread(open_system: Opener, engine: EngineSpec) -> Opener:
    """`open_system`, with each local system's requests dealt out among the processes."""

    def open_spread(spec: SystemSpec) -> OpenedSystem:
        system = open_system(spec)
        return _SpreadSystem(system, engine, spec) if isinstance(spec, LocalSpec) else system

    return open_spread


def assist() -> None:
    """Answer the main process's jobs until it has no more."""
    opener_for = cache(lambda engine: opener(lambda: load_engine(engine), None))
    while True:
        received: list[Any] = [None]
        dist.broadcast_object_list(received)
        if (job := received[0]) is None:
            return
        _answer(job, opener_for(job.engine))


def _answer(job: _Work, open_system: Opener) -> list[Any]:
    """Each process's answers, or its error, by rank."""
    share: list[Generation] | InputError
    try:
        system = open_system(job.spec)
        for key, value in system.provenance().items():
            if value != job.provenance[key]:
                raise InputError(
                    f"it has {key} {value}, and the main process has {job.provenance[key]}. "
                    "Give every machine the same model and adapter."
                )
        share = system.generate(job.requests[dist.get_rank() :: process_count()])
    except InputError as error:
        share = InputError(f"Process {dist.get_rank()}: {error}")
    shares: list[Any] = [None] * process_count()
    dist.all_gather_object(shares, share)
    return shares
