"""The attention probe: Anchor Mass against the bias α, and where Graft changes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from .canvas.generation import Generation
from .canvas.items import Item
from .canvas.notation import parse_canvas
from .common.errors import InputError
from .model.adapter_names import NONE, vanilla_adapter

if TYPE_CHECKING:
    from .engine import LocalSystem

ALPHAS = (0.0, 1.0, 2.0, 3.0, 4.0)
CHECKPOINTS = 6


@dataclass(frozen=True)
class Point:
    """The Anchor Mass of each side at one α, as a mean over the items.

    `difference` is Graft minus vanilla: a row for each layer from the input up, and a column
    for each checkpoint. It and `graft` are None without an adapter.
    """

    alpha: float
    vanilla: float
    graft: float | None
    difference: list[list[float]] | None


def probe_settings(alpha: float) -> dict[str, Any]:
    """Without a cache, so that every generated position is a query at every step."""
    return {"decoder": "plain", "cache": None, "anchor_bias": alpha, "probe": True}


def check_anchored(item: Item) -> None:
    if not parse_canvas(item.canvas).anchors:
        where = f"Item {item.id}" if item.id else "The canvas"
        raise InputError(f"{where} has no anchor to probe. Add one, such as <style>serene</style>.")


def sweep(
    graft: "LocalSystem", items: Sequence[Item], alphas: Sequence[float], seed: int
) -> Iterator[Point]:
    """Vanilla answers on the same engine and settings as `graft`."""
    from .systems import answer_items

    vanilla = vanilla_adapter(graft.engine.backbone.checkpoint.name)
    adapters = [vanilla] if graft.adapter in (None, NONE, vanilla) else [vanilla, graft.adapter]
    for alpha in alphas:
        sampler = graft.sampler.but(**probe_settings(alpha))
        systems = (replace(graft, adapter=adapter, sampler=sampler) for adapter in adapters)
        yield point_at(alpha, *([g for _, g in answer_items(s, items, seed)] for s in systems))


def point_at(
    alpha: float, vanilla: Sequence[Generation], graft: Sequence[Generation] = ()
) -> Point:
    if not graft:
        return Point(alpha, _mass(vanilla), None, None)
    layers = range(len(vanilla[0].anchor_masses[0]))
    difference = [
        [_mass_at(graft, layer, i) - _mass_at(vanilla, layer, i) for i in range(CHECKPOINTS)]
        for layer in layers
    ]
    return Point(alpha, _mass(vanilla), _mass(graft), difference)


def _mass(answers: Sequence[Generation]) -> float:
    return fmean(answer.anchor_mass or 0.0 for answer in answers)


def _mass_at(answers: Sequence[Generation], layer: int, checkpoint: int) -> float:
    """Checkpoints run evenly from an answer's own first step to its last."""
    share = checkpoint / (CHECKPOINTS - 1)
    trails = (answer.anchor_masses for answer in answers)
    return fmean(steps[round(share * (len(steps) - 1))][layer] for steps in trails)
