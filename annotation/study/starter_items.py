"""The built-in, model-written items: 60 to collect preferences on and 60 to evaluate on."""

from pathlib import Path
from typing import Literal

from ...engine.canvas.items import Item, read_items


def starter_items(purpose: Literal["collect", "evaluate"]) -> list[Item]:
    """The two sets share no topic. Each is ordered so that its first few items mix the levels."""
    return read_items(Path(__file__).parents[1] / "data" / f"{purpose}.jsonl")
