"""The Compare tab: vanilla and Graft side by side, on a canvas that the user edits."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr

from graftlab.engine.canvas import Anchor, Gap, Part, parse_canvas
from graftlab.engine.errors import InputError
from graftlab.engine.host import EngineHost
from graftlab.engine.inventory import MOVES, STYLES
from graftlab.engine.items import Item
from graftlab.engine.sampler import DEFAULT_CFG_SCALE, DEFAULT_THRESHOLD, Sampler
from graftlab.webapp.live import LiveTab, explain
from graftlab.webapp.page_assets import read_asset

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
    def __init__(self, host: EngineHost, home: Path, save: Callable[[Item], None]) -> None:
        super().__init__(host, home)
        self._save = save

    def build(self) -> None:
        catalogue = {
            "style": STYLES,
            "discourse": MOVES,
            "examples": json.loads(read_asset("compare_examples.json")),
        }
        script = [f"const catalogue = {json.dumps(catalogue)};", *map(read_asset, _SCRIPTS)]
        styles, calls = ["compare.css", "canvas_editor.css"], [self.read_canvas, self.save_item]
        self.mount("compare.html", styles, "\n".join(script), calls)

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

    def save_item(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            typed = [request["prompt"], request["canvas"]]
            digest = hashlib.sha256(json.dumps(typed).encode()).hexdigest()[:12]
            self._save(Item(f"saved-{digest}", *typed))
        except InputError as error:
            return explain(error)
        return {"saved": True}

    def _updates(self, event: gr.EventData) -> Iterator[dict[str, Any]]:
        item = Item("typed", event.prompt, event.canvas)
        settings = {name: value for name, value in event.settings.items() if name in SETTINGS}
        Sampler().but(**settings)  # Bad input should not wait for a download.
        engine = self._host.wait()
        sides, sampler = self._sides(event.sides), engine.preset.but(**settings)
        steps = engine.stream(item.prompt, item.canvas, sides, event.seed, sampler)
        for snapshots in self._follow(event.run, steps):
            yield {
                "sides": [
                    {**generation.to_json(), "gaps": gaps, "finished": finished}
                    for generation, gaps, finished in snapshots
                ]
            }


def _describe(part: Part) -> dict[str, Any]:
    if isinstance(part, Gap):
        return {"kind": "gap", "tokens": part.tokens}
    if isinstance(part, Anchor):
        return {"kind": part.kind, "text": part.text, "name": part.name}
    return {"kind": "fixed", "text": part.text}
