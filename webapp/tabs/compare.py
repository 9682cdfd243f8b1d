"""The Compare tab: vanilla and Graft side by side, on a canvas that the user edits."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr

from ...engine.canvas.items import Item
from ...engine.canvas.notation import Anchor, Gap, Part, parse_canvas
from ...engine.canvas.styles_and_moves import MOVES, STYLES
from ...engine.common.errors import InputError
from ...engine.model.sampler import DEFAULT_CFG_SCALE, DEFAULT_THRESHOLD, Sampler, check_seed
from ..routing.rates import SAVES, Rates, visitor_of
from ..runtime.engine_host import EngineHost
from ..runtime.model_queue import ModelQueue
from .live import LiveTab, Run, Update, explain, paced
from .page_assets import read_asset

# The settings that the page offers. The length cap is not among them: it protects the server.
SETTINGS = (
    *("decoder", "temperature", "top_p", "frequency_penalty", "copy_penalty"),
    *("block_length", "steps", "cache", "anchor_bias"),
    *("cfg_scale", "threshold", "focore_weight", "focore_tau", "focore_extra", "focore_floor"),
    "focore_cache",
    *("suppress_tags", "tags"),
)
_SCRIPTS = (
    "live_dom.js",
    "live_run.js",
    "canvas_parts.js",
    "canvas_editor.js",
    "compare_outputs.js",
    "compare_settings.js",
    "compare.js",
)


class CompareTab(LiveTab):
    def __init__(
        self,
        host: EngineHost,
        home: Path,
        line: ModelQueue,
        rates: Rates,
        save: Callable[[Item], None],
    ) -> None:
        super().__init__(host, home, line, rates)
        self._save = save

    def build(self) -> None:
        catalogue = {
            "style": STYLES,
            "discourse": MOVES,
            "examples": json.loads(read_asset("compare_examples.json")),
        }
        script = [f"const catalogue = {json.dumps(catalogue)};", *map(read_asset, _SCRIPTS)]
        styles = ["compare.css", "canvas_editor.css"]
        self.mount("compare.html", styles, "\n".join(script), [self.read_canvas, self.save_item])

    def engine_status(self, _: Any = None) -> dict[str, Any]:
        status = super().engine_status()
        if status["state"] != "ready":
            return status
        preset = asdict(self._host.wait().preset)
        preset |= {"cfg_scale": DEFAULT_CFG_SCALE, "threshold": DEFAULT_THRESHOLD}
        return {**status, "preset": {name: preset[name] for name in SETTINGS}}

    def read_canvas(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"parts": [_describe(part) for part in parse_canvas(request["canvas"]).parts]}
        except InputError as error:
            return explain(error)

    def save_item(self, form: dict[str, Any], request: gr.Request) -> dict[str, Any]:
        try:
            self._rates.spend(SAVES, visitor_of(request))
            typed = [form["prompt"], form["canvas"]]
            digest = hashlib.sha256(json.dumps(typed).encode()).hexdigest()[:12]
            self._save(Item(f"saved-{digest}", *typed))
        except InputError as error:
            return explain(error)
        return {"saved": True}

    def _check(self, run: Run, item: Item) -> None:
        check_seed(run.seed)
        Sampler().but(**_offered(run.settings))

    def _updates(self, run: Run) -> Iterator[Update]:
        engine = self._host.wait()
        sides, sampler = self._sides(run.sides), engine.preset.but(**_offered(run.settings))
        with closing(engine.stream(run.prompt, run.canvas, sides, run.seed, sampler)) as steps:
            for snapshots in paced(steps):
                yield {
                    "sides": [
                        {**generation.to_json(), "gaps": gaps, "finished": finished}
                        for generation, gaps, finished in snapshots
                    ]
                }


def _offered(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in SETTINGS}


def _describe(part: Part) -> dict[str, Any]:
    if isinstance(part, Gap):
        return {"kind": "gap", "tokens": part.tokens}
    if isinstance(part, Anchor):
        return {"kind": part.kind, "text": part.text, "name": part.name}
    return {"kind": "fixed", "text": part.text}
