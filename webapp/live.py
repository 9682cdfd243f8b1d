"""What the Compare and Probe tabs share: the engine's status, and runs that stream to a page."""

import json
import logging
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial, update_wrapper
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from graftlab.annotation.feedback.rounds import adapter_hash, same_model
from graftlab.engine.canvas import CanvasError
from graftlab.engine.errors import InputError
from graftlab.engine.families import DEFAULT_MODEL, GPU_MODEL
from graftlab.engine.host import EngineHost
from graftlab.webapp.lineup import adapters_for, gpu_has_room, training_commands
from graftlab.webapp.page_assets import read_asset

if TYPE_CHECKING:
    from graftlab.engine.engine import Snapshot

Steps = Generator[list["Snapshot"], None, None]

_RUNS_AT_ONCE = 4
_SHORTEST_PAUSE, _CELLS_A_SECOND = 0.08, 1500
log = logging.getLogger(__name__)


class LiveTab(ABC):
    """What a page can ask of the server. Each answer is a receipt or an `error`."""

    def __init__(self, host: EngineHost, home: Path) -> None:
        self._host, self._home = host, home
        self._stopped: deque[Any] = deque(maxlen=1000)

    def engine_status(self, _: Any = None) -> dict[str, Any]:
        if self._host.status()["state"] == "idle":
            self._host.start()
        status = self._host.status()
        if status["state"] != "ready":
            return status
        adapters = self._adapters()
        graft = next((name for name, at in adapters.items() if at == status["adapter"]), None)
        hashes = {name: adapter_hash(adapter) for name, adapter in adapters.items()}
        return {**status, "adapter": graft, "adapters": hashes, **self._training_advice(graft)}

    def stop_run(self, request: dict[str, Any]) -> dict[str, Any]:
        self._stopped.append(str(request["run"])[:64])
        return {"stopped": True}

    def stream(self, event: gr.EventData) -> Iterator[str]:
        """Each update is one string: Gradio's client is slow to follow a nested value."""
        try:
            for update in self._updates(event):
                yield json.dumps({"run": event.run, **update})
        except InputError as error:
            yield json.dumps({"run": event.run, **explain(error)})
        except Exception:
            log.exception("A run failed.")
            failure = "The model failed. The server's log has the cause."
            yield json.dumps({"run": event.run, "error": failure})

    def mount(
        self, html: str, styles: Sequence[str], script: str, calls: Sequence[Callable[..., Any]]
    ) -> None:
        """The templates are static: typed and generated text is only ever set as textContent."""
        page = gr.HTML(
            html_template=read_asset(html),
            css_template="".join(map(read_asset, styles)),
            js_on_load=script,
            apply_default_css=False,
            # Gradio sets an attribute on each, which a bound method does not allow.
            server_functions=[
                update_wrapper(partial(call), call)
                for call in (self.engine_status, self.stop_run, *calls)
            ],
        )
        # Updates go to a component of their own, because an update re-renders its component,
        # which would wipe what the user is typing.
        channel = gr.HTML("", html_template="", js_on_load=read_asset("live_channel.js"))
        page.start_run(
            self.stream,
            outputs=channel,
            trigger_mode="multiple",
            concurrency_limit=_RUNS_AT_ONCE,
            show_progress="hidden",
            api_visibility="private",
        )

    @abstractmethod
    def _updates(self, event: gr.EventData) -> Iterator[dict[str, Any]]:
        """What the page is sent for the run that it asked for."""

    def _follow(self, run: Any, steps: Steps) -> Iterator[list["Snapshot"]]:
        with closing(steps):
            yield from paced(takewhile(lambda _: run not in self._stopped, steps))

    def _adapters(self) -> dict[str, str]:
        adapters = {"none": "none", **adapters_for(self._home, self._host.model)}
        given = self._host.status().get("adapter")
        if given and given not in adapters.values():
            name = Path(given).resolve().name
            adapters[f"--adapter {name}" if name in adapters else name] = given
        return adapters

    def _sides(self, names: Sequence[Any]) -> list[str]:
        """A visitor picks by name, and can never give a path. None is that side's default."""
        adapters, graft = self._adapters(), self._host.status()["adapter"]
        if not all(name is None or (isinstance(name, str) and name in adapters) for name in names):
            raise InputError(
                f"This server has no such adapter. Pick one of: {', '.join(adapters)}."
            )
        left, right = (
            adapters.get(name, usual) for name, usual in zip(names, ("none", graft), strict=True)
        )
        return [left, right] if right else [left]

    def _training_advice(self, graft: str | None) -> dict[str, Any]:
        model = self._host.model
        if graft and same_model(model, DEFAULT_MODEL) and gpu_has_room():
            model = GPU_MODEL
        elif graft:
            return {}
        if adapters_for(self._home, model):
            return {}
        return {"untrained": model, "commands": training_commands(model)}


def paced(
    steps: Iterable[list["Snapshot"]], clock: Callable[[], float] = time.monotonic
) -> Iterator[list["Snapshot"]]:
    """The steps that a page has time to draw, and always the last.

    A page that is sent more falls behind, and stops answering its Stop button. Replay loses
    nothing, since each snapshot says when every token was committed.
    """
    due = -math.inf
    for sides in steps:
        if clock() >= due or all(side.finished for side in sides):
            yield sides
            cells = sum(len(gap) for side in sides for gap in side.gaps)
            due = clock() + max(_SHORTEST_PAUSE, cells / _CELLS_A_SECOND)


def explain(error: InputError) -> dict[str, Any]:
    if isinstance(error, CanvasError):
        return {"error": error.reason, "position": error.position}
    return {"error": str(error)}
