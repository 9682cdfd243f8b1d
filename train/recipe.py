"""The settings of a Graft-SFT run. Importing this loads no torch."""

from dataclasses import dataclass

from graftlab.engine.errors import InputError


@dataclass(frozen=True)
class Recipe:
    model: str | None = None
    quantization: str = "auto"
    epochs: int = 1
    max_steps: int | None = None
    batch_size: int = 4
    learning_rate: float = 5e-4
    rank: int = 16
    suffix_share: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.learning_rate <= 1:
            raise InputError("--learning-rate must be above 0 and at most 1, such as 5e-4.")
        if not 0 <= self.suffix_share <= 1:
            raise InputError("--suffix-share must be from 0 to 1.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}.")
