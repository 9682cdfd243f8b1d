"""The Probe tab: Anchor Mass against α, and the layer × step map of Graft minus vanilla."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

from ...engine.canvas.items import Item
from ...engine.probe import ALPHAS, check_anchored, point_at, probe_settings
from .live import LiveTab, Run, Update, paced


class ProbeTab(LiveTab):
    PASSES = len(ALPHAS)

    def build(self) -> None:
        self.mount("probe", {"alphas": ALPHAS}, [])

    def _check(self, run: Run, item: Item) -> None:
        check_anchored(item)

    def _updates(self, run: Run) -> Iterator[Update]:
        """Each update repeats the points so far, so that a page which skips one loses nothing."""
        engine = self._host.wait()
        sides = list(dict.fromkeys(self._sides([None, run.sides[1]])))
        points: list[dict[str, Any]] = []
        for alpha in ALPHAS:
            sampler = engine.preset.but(**probe_settings(alpha))
            with closing(engine.stream(run.prompt, run.canvas, sides, 0, sampler)) as steps:
                for snapshots in paced(steps):
                    answers = [side.generation for side in snapshots]
                    if all(side.finished for side in snapshots):
                        point = asdict(point_at(alpha, *([answer] for answer in answers)))
                        points.append({**point, "texts": [answer.text for answer in answers]})
                    yield {"points": points, "step": max(answer.steps for answer in answers)}
