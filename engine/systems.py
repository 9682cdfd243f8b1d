"""Open a system from its options. Importing this loads no torch."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graftlab.engine.engine import Engine


def engine_on_demand(model: str | None, quantization: str, dtype: str) -> Callable[[], "Engine"]:
    """The model loads on first use, so a study of other systems never needs one."""

    @cache
    def load() -> "Engine":
        from graftlab.engine.engine import Engine

        return Engine.load(model, quantization, dtype)

    return load


def open_system(engine: Callable[[], "Engine"], name: str, /, **options: Any) -> Any:
    return engine().system(name, **options)
