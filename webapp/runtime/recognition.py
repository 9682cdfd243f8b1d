"""The style and move recognisers for a whole server, made ready in the background."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from ...annotation.checks.model_checks import RECOGNISED
from ...annotation.checks.verdicts import Recognise
from ...engine.common.errors import InputError
from ...engine.common.heap import trim_heap

if TYPE_CHECKING:
    from ...annotation.checks.recognisers import Embed, Recogniser

_TEXTS_AT_ONCE = 32
log = logging.getLogger(__name__)


def _load_embedder() -> "Embed":
    from ...engine.scorers import Embedder

    return Embedder().embed


class Recognition:
    """While `busy` says that a model is writing, the warm-up stands aside."""

    def __init__(
        self, busy: Callable[[], bool], load: Callable[[], "Embed"] = _load_embedder
    ) -> None:
        self._busy, self._load = busy, load
        self._recognisers: dict[str, Recogniser] = {}
        self._thread: threading.Thread | None = None
        self._failed = self._awaited = False
        self._lock = threading.Lock()

    def warm_up(self) -> threading.Thread:
        """Begin, unless that is done or under way. A failure is tried again."""
        with self._lock:
            if not self._thread or not (self._recognisers or self._thread.is_alive()):
                self._thread = threading.Thread(target=self._fit, name="recognisers", daemon=True)
                self._thread.start()
            return self._thread

    def wait(self) -> Recognise | None:
        """None where the embedder cannot be had. After one failure, nobody waits for the next."""
        self._awaited = True
        patience = 0 if self._failed else None  # read first, since the next try may fail at once
        self.warm_up().join(patience)
        return self._recognise if self._recognisers else None

    def _recognise(self, task: str, passage: str) -> str:
        # ZeroGPU forks the caller's thread, and a fork hangs where its thread has run torch.
        with self._lock, ThreadPoolExecutor(1) as elsewhere:
            return elsewhere.submit(self._recognisers[task].name, passage).result()

    def _fit(self) -> None:
        def in_turns(texts: Sequence[str]) -> np.ndarray:
            rows = []
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                self._stand_aside()
                rows.append(embed(texts[start : start + _TEXTS_AT_ONCE]))
            return np.vstack(rows)

        try:
            self._stand_aside()
            embed = self._load()
            self._stand_aside()
            from ...annotation.checks.recognisers import Recogniser

            tasks = [tasks[0] for tasks in RECOGNISED.values()]
            self._recognisers = {task: Recogniser(task, in_turns) for task in tasks}
        except Exception as error:  # The answers matter more than their checks.
            expected = isinstance(error, InputError)
            log.warning("Styles and moves go unchecked. %s", error, exc_info=not expected)
            self._failed = True
        trim_heap()

    def _stand_aside(self) -> None:
        while self._busy() and not self._awaited:
            time.sleep(0.2)
