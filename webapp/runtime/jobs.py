"""Generation for studies, one after another, in a thread that outlives the page that asked."""

import logging
import os
import sys
import threading
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from ...annotation.storage.store import Store
from ...annotation.study.generating import generate_outputs, study_engine
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import starters_for
from ...engine.remote.budget import Budget
from ...engine.system_specs import EngineSpec, OpenedSystem, SystemSpec
from ...engine.systems import load_engine, opener
from .engine_host import EngineHost
from .hosting import on_zero_gpu

if TYPE_CHECKING:
    from ...engine.engine import Engine

log = logging.getLogger(__name__)


class GenerationJobs:
    """`host` is None on a server that was started for rating only, and on ZeroGPU.

    `budget` caps what the chat systems of all its studies spend.
    """

    def __init__(self, store: Store, host: EngineHost | None, budget: Budget | None = None) -> None:
        self.store, self._host, self._budget = store, host, budget
        self._states: dict[str, dict[str, Any]] = {}
        self._queue: SimpleQueue[tuple[str, dict[str, Any]]] = SimpleQueue()
        if host:
            threading.Thread(target=self._work, name="generate-studies", daemon=True).start()

    @property
    def available(self) -> bool:
        return self._host is not None

    @property
    def host(self) -> EngineHost:
        if self._host is None and on_zero_gpu():
            raise InputError(
                "ZeroGPU lends its GPU to a visitor's run only, so a study cannot be generated "
                "here. Give it outputs from `graftlab generate --items`."
            )
        if self._host is None:
            raise InputError(
                "This server has no model. Start it without --rating-only, "
                "or generate with `graftlab study create` or `graftlab study resume`."
            )
        return self._host

    def start(self, study: str) -> None:
        self.host.start()
        # Each job has its own, so that the end of an earlier one does not hide a later one.
        self._states[study] = state = {"running": True}
        self._queue.put((study, state))

    def states(self) -> dict[str, dict[str, Any]]:
        return {study: self.state(study) for study in list(self._states)}

    def state(self, study: str) -> dict[str, Any]:
        """Whether the study's job is running and how the model is doing, or why it stopped."""
        state = dict(self._states.get(study, {"running": False}))
        return {**state, "model": self.host.status()["state"]} if state["running"] else state

    def open_system(self, spec: SystemSpec) -> OpenedSystem:
        """For a new study, which takes the server's engine."""
        return opener(lambda: self.host.wait(), self.store.home, self._budget)(spec)

    def _engine_for(self, study: str) -> "Engine":
        """A study that began in another precision, or on the other built-in backbone, has its own.

        Any other model is the experimenter's to load, and resuming then says so.
        """
        engine, began = self.host.wait(), study_engine(self.store, study)
        running = EngineSpec.from_provenance(self.host.status())
        if not (running and began.model) or began.or_else(running) == running:
            return engine
        return (
            load_engine(began)
            if began.model == running.model or starters_for(began.model)
            else engine
        )

    def _generate(self, study: str) -> None:
        open_system = opener(lambda: self._engine_for(study), self.store.home, self._budget)
        for _ in generate_outputs(self.store, study, open_system):
            pass

    def _work(self) -> None:
        if sys.platform == "linux":  # Only there does this slow one thread, not the process.
            os.nice(10)  # Raters who are saving come first.
        while True:
            (study, state), problem = self._queue.get(), None
            try:
                self._generate(study)
            except (InputError, OSError) as error:
                problem = str(error)
                log.error("%s: %s", study, problem)
            except Exception:
                problem = "The model failed. The server's log has the cause."
                log.exception("%s: generation failed.", study)
            state.update(running=False, error=problem)
