"""The Probe tab: Anchor Mass against α, and the layer × step map of Graft minus vanilla."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import gradio as gr

from graftlab.engine.items import Item
from graftlab.engine.probe import ALPHAS, check_anchored, point_at, probe_settings
from graftlab.webapp.live import LiveTab
from graftlab.webapp.page_assets import read_asset

_SCRIPTS = ("live_dom.js", "live_run.js", "probe_plots.js", "probe.js")


class ProbeTab(LiveTab):
    def build(self) -> None:
        script = [f"const ALPHAS = {list(ALPHAS)};", *map(read_asset, _SCRIPTS)]
        self.mount("probe.html", ["compare.css", "probe.css"], "\n".join(script), [])

    def _updates(self, event: gr.EventData) -> Iterator[dict[str, Any]]:
        """Each update repeats the points so far, so that a page which skips one loses nothing."""
        check_anchored(item := Item("", event.prompt, event.canvas))
        engine = self._host.wait()
        sides = list(dict.fromkeys(self._sides([None, event.adapter])))
        points: list[dict[str, Any]] = []
        for alpha in ALPHAS:
            sampler = engine.preset.but(**probe_settings(alpha))
            steps = engine.stream(item.prompt, item.canvas, sides, 0, sampler)
            for snapshots in self._follow(event.run, steps):
                answers = [side.generation for side in snapshots]
                if all(side.finished for side in snapshots):
                    point = point_at(alpha, *([answer] for answer in answers))
                    points.append({**asdict(point), "texts": [answer.text for answer in answers]})
                yield {"points": points, "step": max(answer.steps for answer in answers)}
