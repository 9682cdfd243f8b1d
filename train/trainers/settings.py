"""The settings that SFT and DPO share, and DPO's own. Importing this loads no torch."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from ...engine.common.errors import InputError

# These shape a new LoRA. A parent's own hold.
LORA_SETTINGS = ("rank", "lora_alpha", "lora_dropout", "lora_target_modules")
# The DPO settings that `--recipe` changes. The paper's loss has none of our additions.
RECIPES: dict[str, dict[str, Any]] = {
    "graftlab": {},
    "paper": {
        **{"epochs": 2, "learning_rate": 1e-4, "dpo_beta": 0.2, "draws": 4},
        **{"drift_weight": 0.0, "top_only": False, "use_strength": False},
    },
}
# A round sees about this many pairs, counting repeats, at this learning rate.
_PAIRS_SEEN, _LEARNING_RATE = 144, 6e-4
_MOST_EPOCHS = 3


@dataclass(frozen=True)
class Settings:
    """`trainer_flags` are any other flags of trl's trainer, as they were typed."""

    model: str | None = None
    quantization: str = "auto"
    dtype: str = "auto"
    epochs: float | None = 1
    max_steps: int | None = None
    batch_size: int = 4
    learning_rate: float | None = 5e-4
    rank: int = 16
    lora_alpha: float | None = None
    lora_dropout: float = 0.0
    lora_target_modules: list[str] | None = None
    seed: int = 0
    trainer_flags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError("--learning-rate must be above 0 and at most 1, such as 5e-4.")
        if self.epochs is not None and not 0 < self.epochs < math.inf:
            raise InputError("--epochs must be a number above 0.")
        if self.lora_alpha is not None and not 0 < self.lora_alpha < math.inf:
            raise InputError("--lora-alpha must be a number above 0, such as 32.")
        if not 0 <= self.lora_dropout < 1:
            raise InputError("--lora-dropout must be a share from 0 to below 1, such as 0.05.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}.")


@dataclass(frozen=True)
class DpoSettings(Settings):
    """Settings for Graft-DPO. With no `epochs` or `learning_rate`, `sized_for` sets them.

    With `draws`, an answer's score is its ELBO. Without, it is read from the open canvas.
    """

    epochs: float | None = None
    learning_rate: float | None = None
    dpo_beta: float = 0.15
    draws: int | None = None
    held_out: float = 0.2
    drift_weight: float = 3.0
    top_only: bool = True
    use_strength: bool = True

    def sized_for(self, pairs: int) -> Self:
        """More pairs get fewer epochs and, once a run grows longer, a lower learning rate."""
        epochs = min(math.ceil(_PAIRS_SEEN / pairs), _MOST_EPOCHS)
        rate = round(_LEARNING_RATE * min(1, _PAIRS_SEEN / pairs) ** 0.5, 8)
        return replace(self, epochs=self.epochs or epochs, learning_rate=self.learning_rate or rate)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.dpo_beta < math.inf:
            raise InputError("--dpo-beta must be a number above 0, such as 0.2.")
        if not 0 <= self.held_out < 1:
            raise InputError("--held-out must be a share from 0 to below 1, such as 0.2.")
        if not 0 <= self.drift_weight < math.inf:
            raise InputError("--drift-weight must be a number, 0 or more.")


@dataclass(frozen=True)
class SftSettings(Settings):
    """Settings for Graft-SFT. A `control` trains on the same answers without their anchors."""

    suffix_share: float = 0.5
    control: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.suffix_share <= 1:
            raise InputError("--suffix-share must be from 0 to 1.")
