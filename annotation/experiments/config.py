"""An experiment's config file: which systems, on which items, with what varied."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from ...engine.canvas.notation import Level
from ...engine.common.errors import InputError
from ...engine.common.textfiles import read_text, with_newlines
from ..checks.measures import MEASURES

Value = bool | int | float | str

BUILT_IN = Path(__file__).parents[1] / "data" / "experiments"
# Varying these reshapes the items. Anything else is a setting of the systems.
OF_ITEMS = ("position", "anchors")
MAX_ANCHORS = 8


class ExperimentConfig(BaseModel):
    """docs/experiments.md describes every key."""

    model_config = ConfigDict(extra="forbid", strict=True)

    name: str
    title: str = ""
    systems: list[str] = Field(min_length=1)
    settings: dict[str, Value] = {}
    vary: dict[str, list[Value]] = Field(default={}, max_length=1)
    against: list[Value] = []
    levels: list[Level] = Field(default=["L1-include", "L2", "L3"], min_length=1)
    limit: PositiveInt | None = None
    tokens: PositiveInt | None = None
    seed: int = 0
    by_level: bool = False
    measures: list[str] = Field(
        default=["followed", "one_answer", "repetition", "text_loss", "relevance"], min_length=1
    )
    plot: list[str] = []
    tasks: list[str] = []
    chat: bool = False
    draws: PositiveInt = 32

    @property
    def varied(self) -> str:
        return next(iter(self.vary), "")

    @property
    def values(self) -> list[Value]:
        return self.vary.get(self.varied, [])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if unknown := [name for name in self.measures if name not in MEASURES]:
            raise ValueError(f"there is no measure {unknown[0]!r}. Use: {', '.join(MEASURES)}")
        if not set(self.plot) <= set(self.measures):
            raise ValueError("plot may name only what measures names")
        if {"L1-embed", "L1-include"} <= set(self.levels) and not self.by_level:
            raise ValueError("the two L1 modes are never pooled. Set by_level = true")
        if self.vary and not 1 < len(set(self.values)) == len(self.values):
            raise ValueError(f"{self.varied} needs two or more values, each once")
        if self.vary and not set(self.against) <= set(self.values):
            raise ValueError(f"against may name only values of {self.varied}")
        if self.tasks and self.varied in OF_ITEMS:
            raise ValueError(f"a task has no {self.varied} to vary")
        shares = all(type(v) is float and 0 < v < 1 for v in self.values)
        if self.varied == "position" and not shares:
            raise ValueError("a position is a share of the answer, between 0 and 1")
        counts = all(type(v) is int and 1 <= v <= MAX_ANCHORS for v in self.values)
        if self.varied == "anchors" and not counts:
            raise ValueError(f"anchors takes whole numbers from 1 to {MAX_ANCHORS}")
        return self


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_experiment(source: str) -> ExperimentConfig:
    """A built-in experiment by name, or a file. Tasks that are files lie beside the config."""
    path = Path(source).expanduser()
    if source.casefold() in built_in_names():
        path = BUILT_IN / f"{source.casefold()}.toml"
    elif not path.exists():
        raise InputError(
            f"{source} is neither a file nor a built-in experiment. "
            f"Those are: {', '.join(built_in_names())}."
        )
    try:
        text = with_newlines(read_text(path))
        keys: dict[str, Any] = {key.lower(): v for key, v in tomllib.loads(text).items()}
        config = ExperimentConfig.model_validate({"name": path.stem} | keys)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = f", {fault['loc'][0]}" if fault["loc"] else ""
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            reason = f"there is no such key. Use: {', '.join(ExperimentConfig.model_fields)}"
        raise InputError(f"{path}{place}: {reason}.") from error
    if not config.name.replace("-", "").replace("_", "").isalnum() or len(config.name) > 40:
        raise InputError(f'{path} needs a name of up to 40 letters, digits and dashes: name = "a".')
    beside = [path.parent / task for task in config.tasks]
    config.tasks = [str(f) if f.is_file() else t for t, f in zip(config.tasks, beside, strict=True)]
    return config
