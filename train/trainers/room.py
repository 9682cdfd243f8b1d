"""How much memory and arithmetic training needs, from a model's config alone.

scripts/training_memory.py measures what these formulas estimate.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
import transformers

from ...engine.common.errors import InputError
from ...engine.model.backbone import measure
from ...engine.model.checkpoint import Checkpoint, find_checkpoint
from ...engine.model.memory import Size, free_bytes
from ...engine.model.precision import Precision, choose_precision
from ..losses.chunked_head import CHUNK_LOGITS
from .settings import DpoSettings, Settings
from .trainer_config import recomputes_layers

# For a token in one layer, the numbers held for each unit of `Shape.layer_width`.
_ACTIVATIONS = 4
# A chunk's logits in two precisions, their log-softmax, and the gradients of all three.
_BYTES_A_LOGIT = 20
# In float32: the weight, its gradient, Adam's two moments, the reference's copy and a cast.
_BYTES_A_LORA_WEIGHT = 24
# The share of a plain matrix product's speed that training reaches. Only int8's was measured.
_EFFICIENCY = {"cpu": 0.6, "cpu in int8": 1.7, "gpu": 0.35}


@dataclass(frozen=True)
class Workload:
    """The examples' lengths in tokens, and the `rows` that each item or pair runs."""

    lengths: Sequence[int]
    rows: int = 1
    has_reference: bool = False

    @classmethod
    def of_pairs(cls, lengths: Sequence[int], settings: DpoSettings) -> "Workload":
        """Each side runs each of its draws, or both share one open canvas."""
        return cls(lengths, 2 * settings.draws if settings.draws else 1, has_reference=True)


@dataclass(frozen=True)
class Shape:
    size: Size
    layers: int
    hidden: int
    vocabulary: int

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "Shape":
        stock = getattr(transformers, checkpoint.family.stock_class).config_class
        renamed = checkpoint.family.config_names
        given = {renamed.get(key, key): value for key, value in checkpoint.config.items() if value}
        given |= {ours: given[key] for ours, key in stock.attribute_map.items() if key in given}
        given |= {ours: v for key, ours in renamed.items() if (v := checkpoint.config.get(key))}
        names = "num_hidden_layers", "hidden_size", "vocab_size"
        return cls(measure(checkpoint)[0], *(given.get(n) or getattr(stock(), n) for n in names))

    @property
    def layer_width(self) -> float:
        """The widths of one layer's projections, added up."""
        return self.size.quantizable / self.layers / self.hidden

    def training_bytes(self, precision: Precision, settings: Settings, tokens: int) -> float:
        """With this many tokens in one forward pass."""
        held = _ACTIVATIONS * self.layer_width
        if recomputes_layers(settings, precision):
            held += self.layers * self.hidden
        else:
            held *= self.layers / 2  # Half of a layer's are only passing.
        lora = settings.rank * self.layers * (self.layer_width + 7 * self.hidden)
        return (
            self.size.bytes_in(precision)
            + lora * _BYTES_A_LORA_WEIGHT
            + min(tokens * self.vocabulary, CHUNK_LOGITS) * _BYTES_A_LOGIT
            + tokens * held * getattr(torch, precision.dtype).itemsize
        )

    def operations(self, precision: Precision, settings: Settings, workload: Workload) -> float:
        """The multiplications and additions for one item or pair of average length."""
        # Forward and backward, then the layers again, and for DPO the reference.
        passes = 2 + recomputes_layers(settings, precision) + workload.has_reference
        return 2 * self.size.parameters * passes * workload.rows * fmean(workload.lengths)


class Fit(NamedTuple):
    """`at_once` examples go in a forward pass, which takes `needed` of the `free` bytes."""

    at_once: int
    needed: float
    free: int
    shape: Shape
    precision: Precision


def fitting_batch(model: str, settings: Settings, workload: Workload) -> Fit:
    """The largest divisor of the batch size that fits, so a step is the same on any machine."""
    checkpoint = find_checkpoint(model, weights=False)
    shape, saved = Shape.of(checkpoint), checkpoint.quantization
    precision = choose_precision(
        settings.quantization, settings.dtype, shape.size.parameters, saved=saved
    )
    free, longest = free_bytes(precision.device), max(workload.lengths)
    for at_once in (n for n in range(settings.batch_size, 0, -1) if settings.batch_size % n == 0):
        needed = shape.training_bytes(precision, settings, at_once * workload.rows * longest)
        if needed <= free:
            return Fit(at_once, needed, free, shape, precision)
    remedies = {
        "--quantization nf4": precision.quantization != "nf4",
        "--draws 1": workload.rows > 2,
        "--activation_checkpointing true": not recomputes_layers(settings, precision),
        "shorter items": True,
    }
    raise InputError(
        f"Training {model} in {precision} needs about {needed / 1e9:.1f} GB for one example of "
        f"{longest} tokens, and {free / 1e9:.1f} GB is free. Free some memory, or try "
        f"{' or '.join(remedy for remedy, helps in remedies.items() if helps)}."
    )


def operations_a_second(precision: Precision) -> float:
    """What training can expect of this device, from a moment of matrix products on it."""
    on_cpu = precision.device == "cpu"
    width, times = 512 if on_cpu else 4096, []
    matrix = torch.randn(width, width).to(precision.device, getattr(torch, precision.dtype))
    for _ in range(8):
        started = time.perf_counter()
        float((matrix @ matrix)[0, 0])  # Reading a value waits for the product.
        times.append(time.perf_counter() - started)
    kind = "cpu in int8" if precision.uses_onednn else "cpu" if on_cpu else "gpu"
    return 2 * width**3 / min(times) * _EFFICIENCY[kind]
