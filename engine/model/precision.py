"""Which device, number format and quantization a model runs in."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from ..common.errors import InputError
from .int8 import has_int8

QUANTIZATIONS = ("auto", "none", "int8", "nf4")
DTYPES = ("auto", "float32", "bfloat16", "float16")
_LARGE_PARAMETERS = 2 * 10**9
# Below this, float32 is quick enough on a CPU, and rounding does more harm.
_INT8_PARAMETERS = 10**8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Precision:
    """`is_saved` says that the checkpoint's weights are already quantized so."""

    device: str
    dtype: str
    quantization: str
    is_saved: bool = False

    def __str__(self) -> str:
        return self.dtype if self.quantization == "none" else f"{self.quantization} ({self.dtype})"

    @property
    def uses_onednn(self) -> bool:
        """Whether graftlab's own int8 layers run, where otherwise bitsandbytes quantizes."""
        wanted = self.device == "cpu" and self.quantization == "int8" and not self.is_saved
        return wanted and has_int8()

    def in_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """A checkpoint's config, where it would otherwise compute in the dtype of its saving."""
        if not self.is_saved:
            return dict(config)
        saved = {**config["quantization_config"], "bnb_4bit_compute_dtype": self.dtype}
        return {**config, "quantization_config": saved}

    def loading_options(self, keep: list[str]) -> dict[str, Any]:
        """Arguments for `from_pretrained`. The modules in `keep` are never quantized."""
        dtype = getattr(torch, self.dtype)
        # transformers copies weights on other threads, where a bare "cuda" is always GPU 0.
        place = f"cuda:{torch.cuda.current_device()}" if self.device == "cuda" else self.device
        options: dict[str, Any] = {"dtype": dtype, "device_map": {"": place}}
        # int8 would report its cast to float16 for every layer of every pass.
        logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)
        if self.quantization != "none" and not (self.uses_onednn or self.is_saved):
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_8bit=self.quantization == "int8",
                load_in_4bit=self.quantization == "nf4",
                bnb_4bit_quant_type="nf4",
                bnb_4bit_compute_dtype=dtype,
                llm_int8_skip_modules=keep,
            )
        return options


def choose_precision(
    quantization: str,
    dtype: str,
    parameters: int,
    device: str | None = None,
    saved: str | None = None,
) -> Precision:
    """On a CPU, `auto` is int8 unless a dtype is named. NF4 is slower there than float32.

    `saved` is the quantization that the checkpoint's weights already have.
    """
    if quantization not in QUANTIZATIONS:
        raise InputError(
            f"quantization must be one of {', '.join(QUANTIZATIONS)}, not {quantization!r}."
        )
    if dtype not in DTYPES:
        raise InputError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}.")
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    on_gpu, large = device.startswith("cuda"), parameters > _LARGE_PARAMETERS
    if saved and quantization not in ("auto", "none", saved):
        raise InputError(
            f"This checkpoint was saved in {saved}, so it cannot run in {quantization}. "
            "Leave out --quantization, or use the unquantized model."
        )
    if saved:
        if quantization == "none":
            log.warning("This checkpoint was saved in %s, and runs so.", saved)
        quantization = saved
    elif quantization == "auto" and on_gpu:
        quantization = "nf4" if large else "none"
    elif quantization == "auto":
        gains = dtype == "auto" and parameters >= _INT8_PARAMETERS and has_int8()
        quantization = "int8" if gains else "none"
    if dtype == "auto" and on_gpu:
        dtype = half_dtype(device)
    elif dtype == "auto":
        # A large model is stored in bfloat16; float32 would only double its memory.
        dtype = "bfloat16" if large else "float32"
    return Precision(device, dtype, quantization, bool(saved))


def half_dtype(device: str) -> str:
    """Cards before Ampere, such as the T4, only emulate bfloat16."""
    return "bfloat16" if device == "cpu" or torch.cuda.is_bf16_supported(False) else "float16"
