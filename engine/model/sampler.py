"""The settings of a generation."""

import json
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ..common.errors import InputError

DECODERS = ("plain", "cfg", "threshold", "focore", "focore-a")
CACHES = ("prefix", "dual", "open")
DEFAULT_CFG_SCALE = 0.5
DEFAULT_THRESHOLD = 0.9
MAX_SEED = 2**63 - 1

_FOCORE_A = (
    *("focore_tau", "focore_extra", "focore_window", "focore_floor"),
    *("focore_cache", "focore_refresh", "focore_guide_below"),
)
CHOICES = {
    "decoder": (None, *DECODERS),
    "remasking": ("low_confidence", "maskgit_plus", "topk_margin", "entropy"),
    "schedule": ("even", "rounded", "dream", "threshold"),
    "cache": (None, *CACHES),
    "focore_cache": (None, *CACHES),
    "focore_variant": ("frozen", "live", "random"),
}
# name: (type, lowest, highest)
RANGES: dict[str, tuple[type[int] | type[float], float, float]] = {
    "steps": (int, 1, 100_000),
    "block_length": (int, 1, 100_000),
    "max_length": (int, 1, 8192),
    "temperature": (float, 0, 10),
    "top_p": (float, 0.001, 1),
    "cfg_scale": (float, 0, 20),
    "threshold": (float, 0, 1),
    "frequency_penalty": (float, 0, 1),
    "copy_penalty": (float, 0, 10),
    "phrase_bonus": (float, 0, 10),
    "anchor_bias": (float, -10, 10),
    "focore_weight": (float, 0, 20),
    "focore_tokens": (int, 1, 1024),
    "focore_tau": (float, 0, 1),
    "focore_extra": (int, 0, 1024),
    "focore_window": (int, 1, 1024),
    "focore_floor": (float, 0, 1),
    "focore_refresh": (int, 1, 1024),
    "focore_guide_below": (float, 0, 1),
}


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """Decoding settings. The defaults are neutral; `Engine.preset` has the product's own.

    With a `decoder`, only that decoder's settings apply. Without one, `cfg_scale` and
    `threshold` each apply where they are set. docs/engine.md describes every field.
    """

    decoder: str | None = None
    steps: int | None = None
    block_length: int | None = None
    schedule: str = "even"
    remasking: str = "low_confidence"
    temperature: float = 0.0
    top_p: float = 1.0
    cfg_scale: float | None = None
    threshold: float | None = None
    cache: str | None = None
    frequency_penalty: float = 0.0
    copy_penalty: float = 0.0
    phrase_bonus: float = 0.0
    suppress_tags: bool = False
    tags: bool = True
    directive_in_prompt: bool = False
    max_length: int = 1024
    anchor_bias: float = 0.0
    probe: bool = False
    focore_weight: float = 0.3
    focore_tokens: int = 4
    focore_variant: str = "frozen"
    focore_tau: float = 1.0
    focore_extra: int = 1
    focore_window: int = 8
    focore_floor: float = 0.5
    focore_cache: str | None = None
    focore_refresh: int | None = None
    focore_guide_below: float = 1.0

    def __post_init__(self) -> None:
        for setting in fields(self):
            _check(setting.name, getattr(self, setting.name), setting.default)
        if self.commit_threshold is not None and self.remasking == "entropy":
            raise InputError("A threshold needs a probability. Choose another remasking rule.")

    def but(self, **changes: Any) -> "Sampler":
        """A copy with some settings changed."""
        known = [setting.name for setting in fields(self)]
        if unknown := sorted(set(changes) - set(known)):
            raise InputError(f"There is no setting {unknown[0]!r}. Use one of: {', '.join(known)}.")
        return replace(self, **changes)

    def in_effect(self) -> dict[str, Any]:
        """The settings, without those of FoCore that this decoder ignores."""
        ignored = () if self.decoder == "focore-a" else _FOCORE_A if self.uses_focore else "focore_"
        return {name: value for name, value in asdict(self).items() if not name.startswith(ignored)}

    @property
    def uses_focore(self) -> bool:
        return self.decoder in ("focore", "focore-a")

    @property
    def follows_live(self) -> bool:
        return self.uses_focore and self.focore_variant == "live"

    @property
    def accelerates(self) -> bool:
        """Whether FoCore-A's settings apply."""
        return self.decoder == "focore-a" and self.focore_tau > 0

    @property
    def guides_by_doubt(self) -> bool:
        return self.accelerates and self.focore_guide_below < 1

    @property
    def guides_late(self) -> bool:
        """Whether a step's negative row must wait for its conditional row."""
        return self.follows_live or self.guides_by_doubt

    @property
    def cache_kind(self) -> str | None:
        return self.cache or (self.focore_cache if self.accelerates else None)

    @property
    def blocks_per_refresh(self) -> int | None:
        """None for the exact rule: every block starts with a full pass of each row."""
        return self.focore_refresh if self.accelerates and self.cache_kind else None

    @property
    def guidance_scale(self) -> float:
        """The w of `cond + w·(cond − neg)`."""
        if self.uses_focore:
            return self.focore_weight
        if self.decoder == "cfg" and self.cfg_scale is None:
            return DEFAULT_CFG_SCALE
        return (self.cfg_scale or 0.0) if self.decoder in (None, "cfg") else 0.0

    @property
    def commit_threshold(self) -> float | None:
        if self.decoder == "threshold" or self.schedule == "threshold":
            return DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        return self.threshold if self.decoder is None else None


def read_value(text: str) -> Any:
    """A setting as typed: a number, true, false or none, in any case, or else the text."""
    try:
        word = text.strip().lower()
        return None if word == "none" else json.loads(word, parse_constant=lambda _: text)
    except ValueError:
        return text


def check_seed(seed: int) -> None:
    if isinstance(seed, bool) or not isinstance(seed, int) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}.")


def _check(name: str, value: Any, default: Any) -> None:
    if name in CHOICES:
        if value not in CHOICES[name]:
            choices = ", ".join(choice for choice in CHOICES[name] if choice)
            raise InputError(f"{name} must be one of {choices}, not {value!r}.")
    elif name not in RANGES:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    elif value is not None or default is not None:
        kind, low, high = RANGES[name]
        if type(value) is bool or not isinstance(value, (int, kind)) or not low <= value <= high:
            wanted = "a whole number" if kind is int else "a number"
            raise InputError(f"{name} must be {wanted} from {low:g} to {high:g}, not {value!r}.")
