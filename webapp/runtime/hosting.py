"""What a Hugging Face Space tells its app, and what ZeroGPU asks of it."""

import os
from collections.abc import Callable
from typing import Any

# A visitor needs this much quota left to start, and is charged only for what the run takes.
GPU_SECONDS = 60


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def with_gpu(work: Callable[..., Any]) -> Callable[..., Any]:
    """On ZeroGPU the work runs in a forked process, so what it takes and yields is pickled."""
    if not on_zero_gpu():
        return work
    import spaces

    return spaces.GPU(duration=GPU_SECONDS)(work)
