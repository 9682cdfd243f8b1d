"""One engine for a whole server, loaded in the background. Importing this loads no torch."""

import logging
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import STARTER
from ...engine.model.families import DEFAULT_MODEL

if TYPE_CHECKING:
    from ...engine.engine import Engine

log = logging.getLogger(__name__)


class EngineHost:
    """`notice` says why `model` is not the usual one."""

    def __init__(
        self,
        model: str | None,
        quantization: str,
        adapter: str = STARTER,
        dtype: str = "auto",
        notice: str | None = None,
    ) -> None:
        self.model, self.quantization, self.dtype = model or DEFAULT_MODEL, quantization, dtype
        self.adapter, self._notice = adapter, notice
        self._engine: Engine | None = None
        self._status: dict[str, Any] = {"state": "idle"}
        self._lock = threading.Lock()
        self._loading: threading.Thread | None = None

    def start(self) -> None:
        """Begin to load, unless that is done or under way. A failed load is tried again."""
        with self._lock:
            if self._status["state"] in ("idle", "failed"):
                self._status = {"state": "loading"}
                self._loading = threading.Thread(target=self._load, name="load-engine", daemon=True)
                self._loading.start()

    def settle(self) -> None:
        """Wait for the load that is under way, if one is, and start none."""
        with self._lock:
            loading = self._loading
        if loading:
            loading.join()

    def load_here(self, adapters: Iterable[str]) -> None:
        """Load the model and these adapters too, at once and on this thread."""
        os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"  # or transformers reads weights on others
        self._load()
        if self._engine is None:
            raise InputError(self._status["error"])
        for adapter in adapters:
            self._engine.describe(adapter)

    def wait(self) -> "Engine":
        self.start()
        self.settle()
        if self._engine is None:
            raise InputError(self._status.get("error", "The model did not load. Try again."))
        return self._engine

    def status(self) -> dict[str, Any]:
        """`state` is idle, loading, downloading, ready or failed. The rest depends on it."""
        return {"model": self.model, "notice": self._notice, **self._status}

    def _load(self) -> None:
        try:
            from ...engine.engine import Engine

            engine = Engine.load(self.model, self.quantization, self.dtype, progress=self._report)
            try:
                described = engine.describe(self.adapter)
            except InputError as error:
                # The vanilla side still works, and the page says why it stands alone.
                log.warning("%s", error)
                described = {**engine.describe(), "adapter_error": str(error)}
            self._engine, self._status = engine, {"state": "ready", **described}
        except InputError as error:
            log.error("%s", error)
            self._status = {"state": "failed", "error": str(error)}
        except Exception:
            log.exception("The model did not load.")
            self._status = {"state": "failed", "error": "The model did not load. See the log."}

    def _report(self, received: int, total: int) -> None:
        state = "downloading" if received < total else "loading"
        self._status = {"state": state, "received": received, "total": total}
