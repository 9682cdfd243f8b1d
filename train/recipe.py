"""The settings of a Graft-SFT run. Importing this loads no torch."""

from dataclasses import dataclass

from graftlab.engine.errors import InputError
from graftlab.train.settings import Settings


@dataclass(frozen=True)
class Recipe(Settings):
    suffix_share: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.suffix_share <= 1:
            raise InputError("--suffix-share must be from 0 to 1.")
