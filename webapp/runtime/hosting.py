"""What a Hugging Face Space tells its app, and what ZeroGPU asks of it."""

import math
import os
from collections.abc import Callable
from typing import Any

from ...engine.canvas.notation import Gap, parse_canvas
from ...engine.common.hardware import on_zero_gpu as on_zero_gpu
from ...engine.model.adapter_names import starters_for

# Allowances, not measurements: for attaching the GPU, and for one guided step in eager mode.
_START_SECONDS, _SMALL_STEP_SECONDS, _LARGE_STEP_SECONDS = 5, 0.04, 0.1
# ZeroGPU asks the visitor for 1.5 times as much, and an anonymous one has 120 seconds a day.
_MOST_SECONDS = 60


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def gpu_seconds(model: str, canvas: str, passes: int = 1) -> int:
    """A visitor needs this much quota left to start, and is charged only for what the run takes.

    A step fills at least one mask, and `passes` is how often the canvas is filled, in turn.
    """
    masks = sum(part.tokens for part in parse_canvas(canvas).parts if isinstance(part, Gap))
    step = _SMALL_STEP_SECONDS if starters_for(model) else _LARGE_STEP_SECONDS
    return min(math.ceil(_START_SECONDS + passes * masks * step), _MOST_SECONDS)


def with_gpu(work: Callable[..., Any], seconds: Callable[..., int]) -> Callable[..., Any]:
    """On ZeroGPU the work runs in a forked process, so what it takes and yields is pickled.

    `seconds` is given the work's arguments.
    """
    if not on_zero_gpu():
        return work
    import spaces

    return spaces.GPU(duration=seconds)(work)


def satisfy_zero_gpu() -> None:
    """It stops an app that has no function for the GPU. This one is never called."""
    with_gpu(lambda: None, lambda: 1)
