"""What the Compare and Probe tabs share: the engine's status, and runs that stream to a page."""

import json
import logging
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr
from pydantic import BaseModel, Field, ValidationError

from ...engine.canvas.items import Item
from ...engine.canvas.notation import MAX_CHARACTERS, CanvasError, parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.heap import trim_heap
from ...engine.model.adapter_names import adapters_for, find_adapter, starters_for, vanilla_adapter
from ...engine.model.families import GPU_MODEL
from ...engine.model.sampler import Sampler
from ..routing.api import first_fault
from ..routing.rates import RUNS, Rates, visitor_of
from ..runtime.engine_host import EngineHost
from ..runtime.hosting import gpu_seconds, with_gpu
from ..runtime.model_choice import gpu_has_room, training_commands
from ..runtime.model_queue import ModelQueue
from .page_assets import mount_script, read_asset

if TYPE_CHECKING:
    from ...engine.engine import Snapshot

Update = dict[str, Any]

_SHORTEST_PAUSE, _CELLS_A_SECOND = 0.08, 1500
# A waiting run says so this often, which is also when a closed tab is noticed.
_WAITING_PAUSE = 0.5
_PASS_ON = (
    'watch("value", () => '
    'document.dispatchEvent(new CustomEvent("graftlab:update", { detail: props.value })));'
)
log = logging.getLogger(__name__)


class Run(BaseModel):
    """What a page asks for. `run` is its own name for it, and `sides` name adapters."""

    run: str = Field(max_length=64)
    prompt: Any
    canvas: Any
    seed: Any = 0
    settings: dict[str, Any] = {}
    sides: tuple[Any, Any] = (None, None)


class LiveTab(ABC):
    """What a page can ask of the server. Each answer is a receipt or an `error`."""

    PASSES = 1  # how often a run fills its canvas, one after another

    def __init__(self, host: EngineHost, home: Path, line: ModelQueue, rates: Rates) -> None:
        self._host, self._home, self._line, self._rates = host, home, line, rates
        self._stopped: deque[Any] = deque(maxlen=1000)
        self._work = with_gpu(
            self._explained_updates, lambda run: gpu_seconds(host.model, run.canvas, self.PASSES)
        )

    def engine_status(self, _: Any = None) -> dict[str, Any]:
        if self._host.status()["state"] == "idle":
            self._host.start()
        status = self._host.status()
        if status["state"] != "ready":
            return status
        adapters = self._adapters()
        graft = next((name for name, at in adapters.items() if at == status["adapter"]), None)
        found = {name: find_adapter(at, self._host.model) for name, at in adapters.items()}
        return {
            **status,
            "adapter": graft,
            "vanilla": vanilla_adapter(self._host.model),
            "adapters": {name: adapter.hash for name, adapter in found.items()},
            "controls": [name for name, adapter in found.items() if adapter.is_control],
            **self._training_advice(graft),
        }

    def stop_run(self, request: dict[str, Any]) -> dict[str, Any]:
        self._stopped.append(str(request["run"])[:64])
        return {"stopped": True}

    def stream(self, event: gr.EventData, request: gr.Request) -> Iterator[str]:
        """Each update is one string: Gradio's client is slow to follow a nested value."""
        name = getattr(event, "run", None)
        try:
            with closing(self._in_turn(event, visitor_of(request))) as updates:
                for update in takewhile(lambda _: name not in self._stopped, updates):
                    yield json.dumps({"run": name, **update})
        except (InputError, ValidationError) as error:
            yield json.dumps({"run": name, **_explain(error)})
        except gr.Error as error:  # ZeroGPU's, such as a spent quota
            yield json.dumps({"run": name, "error": f"{error.title}: {error.message!s}"})
        except Exception:
            log.exception("A run failed.")
            failure = "The model failed. The server's log has the cause."
            yield json.dumps({"run": name, "error": failure})

    def mount(self, tab: str, setup: dict[str, Any], calls: Sequence[Callable[..., Any]]) -> None:
        """The template is static: typed and generated text is only ever set as textContent."""
        page = gr.HTML(
            json.dumps({**setup, "max_characters": MAX_CHARACTERS}),
            html_template=read_asset(f"{tab}/page.html"),
            js_on_load=mount_script(tab),
            apply_default_css=False,
            server_functions=list(map(_page_call, [self.engine_status, self.stop_run, *calls])),
        )
        # Updates go to a component of their own, because an update re-renders its component,
        # which would wipe what the user is typing.
        channel = gr.HTML("", html_template="", js_on_load=_PASS_ON)
        page.start_run(
            self.stream,
            outputs=channel,
            trigger_mode="multiple",
            concurrency_limit=None,  # the line decides
            show_progress="hidden",
            api_visibility="private",
        )

    @abstractmethod
    def _check(self, run: Run, item: Item) -> None:
        """Refuse what this tab can tell is wrong without the model."""

    @abstractmethod
    def _updates(self, run: Run) -> Iterator[Update]:
        """What the page is sent for the run that it asked for."""

    def _afterwards(self, run: Run, last: Update) -> Iterable[Update]:
        """What follows the model's last update, once the next run may have its turn."""
        return ()

    def _in_turn(self, event: gr.EventData, visitor: str) -> Generator[Update, None, None]:
        self._rates.spend(RUNS, visitor)
        run = Run.model_validate(event, from_attributes=True)
        # Bad input waits for no download and no line, and spends no GPU quota.
        self._check(run, Item("", run.prompt, run.canvas))
        parse_canvas(run.canvas).check_gaps(Sampler().max_length)
        with self._line.place_for(visitor) as place:
            self._host.start()
            while self._host.status()["state"] in ("loading", "downloading"):
                yield {"waiting": "Waiting for the model…"}
                time.sleep(_WAITING_PAUSE)
            self._host.wait()
            self._sides(run.sides)
            while not place.turn.wait(_WAITING_PAUSE):
                yield {"waiting": f"Waiting for a turn. Runs in line: {len(self._line)}."}
            last: Update = {}
            try:
                with closing(self._work(run)) as updates:
                    for last in updates:
                        yield last
            finally:
                trim_heap()
        yield from self._afterwards(run, last)

    def _explained_updates(self, run: Run) -> Iterator[Update]:
        """ZeroGPU would pass on only an error's type."""
        try:
            yield from self._updates(run)
        except InputError as error:
            yield _explain(error)

    def _adapters(self) -> dict[str, str]:
        at_hand = adapters_for(self._home, self._host.model).items()
        adapters = {"none": "none", **{name: found.name for name, found in at_hand}}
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
        left = adapters.get(names[0], vanilla_adapter(self._host.model))
        right = adapters.get(names[1], graft)
        return [left, right] if right else [left]

    def _training_advice(self, graft: str | None) -> dict[str, Any]:
        model = self._host.model
        if graft and starters_for(model) and gpu_has_room():
            model = GPU_MODEL
        elif graft:
            return {}
        if adapters_for(self._home, model):
            return {}
        return {"untrained": model, "commands": training_commands(model)}


def _page_call(method: Callable[..., Any]) -> Callable[..., Any]:
    """A function, since Gradio sets an attribute on it. Bad input becomes an `error`."""

    @wraps(method)
    def call(*arguments: Any) -> Any:
        try:
            return method(*arguments)
        except (InputError, ValidationError) as error:
            return _explain(error)

    return call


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


def _explain(error: InputError | ValidationError) -> dict[str, Any]:
    if isinstance(error, CanvasError):
        return {"error": error.reason, "position": error.position}
    return {"error": str(first_fault(error) if isinstance(error, ValidationError) else error)}
