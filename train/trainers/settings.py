"""The settings that SFT and DPO share, and DPO's own. Importing this loads no torch."""

import math
from dataclasses import dataclass

from ...engine.common.errors import InputError


@dataclass(frozen=True)
class Settings:
    """`trainer_flags` are any other flags of trl's trainer, as they were typed."""

    model: str | None = None
    quantization: str = "auto"
    dtype: str = "auto"
    epochs: float = 1
    max_steps: int | None = None
    batch_size: int = 4
    learning_rate: float = 5e-4
    rank: int = 16
    seed: int = 0
    trainer_flags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.learning_rate <= 1:
            raise InputError("--learning-rate must be above 0 and at most 1, such as 5e-4.")
        if not 0 < self.epochs < math.inf:
            raise InputError("--epochs must be a number above 0.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}.")


@dataclass(frozen=True)
class DpoSettings(Settings):
    """`rank` counts only where there is no parent adapter to go on from."""

    epochs: float = 2
    learning_rate: float = 1e-4
    dpo_beta: float = 0.2
    draws: int = 4
    held_out: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.dpo_beta < math.inf:
            raise InputError("--dpo-beta must be a number above 0, such as 0.2.")
        if not 0 <= self.held_out < 1:
            raise InputError("--held-out must be a share from 0 to below 1, such as 0.2.")


@dataclass(frozen=True)
class SftSettings(Settings):
    """Settings for Graft-SFT. A `control` trains on the same answers without their anchors."""

    suffix_share: float = 0.5
    control: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.suffix_share <= 1:
            raise InputError("--suffix-share must be from 0 to 1.")
