"""Whether a model fits, and advice when memory runs out."""

import gc
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from ..common.errors import InputError
from ..common.hardware import free_memory
from .precision import Precision, half_dtype

# NF4 keeps a float32 scale for every 64 weights.
_QUANTIZED_BYTES = {"nf4": 0.5 + 4 / 64, "int8": 1.0}
# Activations, caches and the allocator's slack, as a share of the weights.
_WORKING_SHARE = 0.15


@dataclass(frozen=True)
class Size:
    """A model's parameters, and how many of them quantization would shrink."""

    parameters: int
    quantizable: int

    def bytes_in(self, precision: Precision) -> float:
        plain = getattr(torch, precision.dtype).itemsize
        small = _QUANTIZED_BYTES.get(precision.quantization, plain)
        weights = (self.parameters - self.quantizable) * plain + self.quantizable * small
        return weights * (1 + _WORKING_SHARE)


def free_bytes(device: str) -> int:
    if device != "cpu":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return free_memory()


def check_room(name: str, size: Size, precision: Precision) -> None:
    needed, free = size.bytes_in(precision), free_bytes(precision.device)
    if needed <= free:
        return
    half = half_dtype(precision.device)
    smallest = size.bytes_in(Precision(precision.device, half, "nf4"))
    advice = "Free some memory, or choose a smaller model."
    if smallest <= free and (precision.quantization == "nf4" or not precision.is_saved):
        advice = f"With --quantization nf4 --dtype {half} it needs {smallest / 1e9:.1f} GB."
    place = "memory" if precision.device == "cpu" else "GPU memory"
    raise InputError(
        f"{name} needs about {needed / 1e9:.1f} GB of {place} in {precision}, "
        f"and {free / 1e9:.1f} GB is free. {advice}"
    )


@contextmanager
def advising_on_memory(advice: str) -> Iterator[None]:
    """Turn running out of memory into an InputError, and give back what the attempt held."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # A CPU's allocator raises a bare RuntimeError.
        on_cpu = isinstance(error, MemoryError) or "allocate memory" in str(error)
        if not (on_cpu or isinstance(error, torch.OutOfMemoryError)):
            raise
        traceback.clear_frames(error.__traceback__)
        gc.collect()
        torch.cuda.empty_cache()
        raise InputError(
            f"The {'machine' if on_cpu else 'GPU'} ran out of memory. {advice}"
        ) from None
