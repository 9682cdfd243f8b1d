"""The Compare tab: vanilla and Graft side by side, on a canvas that the user edits."""

import hashlib
import json
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial, update_wrapper
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import gradio as gr

from graftlab.engine.canvas import Anchor, CanvasError, Gap, Part, parse_canvas
from graftlab.engine.errors import InputError
from graftlab.engine.host import EngineHost
from graftlab.engine.inventory import MOVES, STYLES
from graftlab.engine.items import Item
from graftlab.engine.sampler import DEFAULT_CFG_SCALE, DEFAULT_THRESHOLD, Sampler
from graftlab.webapp.page_assets import read_asset

if TYPE_CHECKING:
    from graftlab.engine.engine import Snapshot

# The settings that the page offers. The length cap is not among them: it protects the server.
SETTINGS = (
    *("decoder", "temperature", "top_p", "frequency_penalty", "copy_penalty"),
    *("block_length", "steps"),
    *("cfg_scale", "threshold", "focore_weight", "focore_tau", "focore_extra", "focore_floor"),
    "focore_cache",
    *("suppress_tags", "tags"),
)
_SCRIPTS = (
    "compare_dom.js",
    "canvas_parts.js",
    "canvas_editor.js",
    "compare_outputs.js",
    "compare_settings.js",
    "compare.js",
)
_RUNS_AT_ONCE = 4
_SHORTEST_PAUSE, _CELLS_A_SECOND = 0.08, 1500
log = logging.getLogger(__name__)


class CompareActions:
    """What the page can ask of the server. Each answer is a receipt or an `error`."""

    def __init__(self, host: EngineHost, save: Callable[[Item], None]) -> None:
        self._host, self._save = host, save
        self._stopped: deque[Any] = deque(maxlen=1000)

    def engine_status(self, _: Any = None) -> dict[str, Any]:
        if self._host.status()["state"] == "idle":
            self._host.start()
        status = self._host.status()
        if status["state"] != "ready":
            return status
        preset = asdict(self._host.wait().preset)
        preset |= {"cfg_scale": DEFAULT_CFG_SCALE, "threshold": DEFAULT_THRESHOLD}
        return {**status, "preset": {name: preset[name] for name in SETTINGS}}

    def read_canvas(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"parts": [_describe(part) for part in parse_canvas(request["canvas"]).parts]}
        except InputError as error:
            return _explain(error)

    def stop_run(self, request: dict[str, Any]) -> dict[str, Any]:
        self._stopped.append(str(request["run"])[:64])
        return {"stopped": True}

    def save_item(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            typed = [request["prompt"], request["canvas"]]
            digest = hashlib.sha256(json.dumps(typed).encode()).hexdigest()[:12]
            self._save(Item(f"saved-{digest}", *typed))
        except InputError as error:
            return _explain(error)
        return {"saved": True}

    def stream(self, event: gr.EventData) -> Iterator[str]:
        """Each update is one string: Gradio's client is slow to follow a nested value."""
        try:
            for update in self._updates(event):
                yield json.dumps({"run": event.run, **update})
        except InputError as error:
            yield json.dumps({"run": event.run, **_explain(error)})
        except Exception:
            log.exception("A comparison failed.")
            failure = "The model failed. The server's log has the cause."
            yield json.dumps({"run": event.run, "error": failure})

    def _updates(self, event: gr.EventData) -> Iterator[dict[str, Any]]:
        item = Item("typed", event.prompt, event.canvas)
        settings = {name: value for name, value in event.settings.items() if name in SETTINGS}
        Sampler().but(**settings)  # Bad input should not wait for a download.
        engine = self._host.wait()
        adapter = self._host.status()["adapter"]
        sides = [None, adapter] if adapter else [None]
        sampler = engine.preset.but(**settings)
        with closing(engine.stream(item.prompt, item.canvas, sides, event.seed, sampler)) as steps:
            wanted = takewhile(lambda _: event.run not in self._stopped, steps)
            for snapshots in paced(wanted):
                yield {
                    "sides": [
                        {**generation.to_json(), "gaps": gaps, "finished": finished}
                        for generation, gaps, finished in snapshots
                    ]
                }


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


def build_compare(host: EngineHost, save: Callable[[Item], None]) -> None:
    actions = CompareActions(host, save)
    catalogue = {
        "style": STYLES,
        "discourse": MOVES,
        "examples": json.loads(read_asset("compare_examples.json")),
    }
    scripts = map(read_asset, _SCRIPTS)
    calls = (actions.engine_status, actions.read_canvas, actions.stop_run, actions.save_item)
    # The templates are static: typed and generated text is only ever set as textContent.
    page = gr.HTML(
        html_template=read_asset("compare.html"),
        css_template=read_asset("compare.css") + read_asset("canvas_editor.css"),
        js_on_load="\n".join([f"const catalogue = {json.dumps(catalogue)};", *scripts]),
        apply_default_css=False,
        # Gradio sets an attribute on each, which a bound method does not allow.
        server_functions=[update_wrapper(partial(call), call) for call in calls],
    )
    # Updates go to a component of their own, because an update re-renders its component,
    # which would wipe what the user is typing.
    channel = gr.HTML("", html_template="", js_on_load=read_asset("compare_channel.js"))
    page.start_comparison(
        actions.stream,
        outputs=channel,
        trigger_mode="multiple",
        concurrency_limit=_RUNS_AT_ONCE,
        show_progress="hidden",
        api_visibility="private",
    )


def _describe(part: Part) -> dict[str, Any]:
    if isinstance(part, Gap):
        return {"kind": "gap", "tokens": part.tokens}
    if isinstance(part, Anchor):
        return {"kind": part.kind, "text": part.text, "name": part.name}
    return {"kind": "fixed", "text": part.text}


def _explain(error: InputError) -> dict[str, Any]:
    if isinstance(error, CanvasError):
        return {"error": error.reason, "position": error.position}
    return {"error": str(error)}
