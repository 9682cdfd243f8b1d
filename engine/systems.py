"""Open a system from its options. Importing this loads no torch."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .remote.chat import ChatSystem

if TYPE_CHECKING:
    from .engine import Engine


def engine_on_demand(model: str | None, quantization: str, dtype: str) -> Callable[[], "Engine"]:
    """The model loads on first use, so a study of other systems never needs one."""

    @cache
    def load() -> "Engine":
        from .engine import Engine

        return Engine.load(model, quantization, dtype)

    return load


def opener(engine: Callable[[], "Engine"], home: Path | None) -> Callable[..., Any]:
    """What turns a system's name and options into a generator. `home` keeps chat replies."""

    def open_system(name: str, /, **options: Any) -> Any:
        if "chat" in options:
            return ChatSystem.from_options(options, home)
        return engine().system(name, **options)

    return open_system
