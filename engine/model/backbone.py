"""Load a masked diffusion model into a stock transformers class, and read its logits."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from ..common.errors import InputError
from .checkpoint import Checkpoint, Progress, find_checkpoint
from .memory import Size, advising_on_memory, check_room
from .precision import Precision, choose_precision, half_dtype
from .vocabulary import Vocabulary

_FOREIGN_CONFIG = ("model_type", "architectures", "auto_map", "dtype", "torch_dtype")
# BERT and its kin ship the heads of their other pre-training task, which no token depends on.
_SENTENCE_HEADS = re.compile(r"(^|\.)(pooler|seq_relationship|sop_classifier)\.")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backbone:
    checkpoint: Checkpoint
    precision: Precision
    vocabulary: Vocabulary
    model: Any

    @property
    def max_length(self) -> int:
        limit = getattr(self.model.config, "max_position_embeddings", None) or 512
        if self.checkpoint.family.is_generic:
            # RoBERTa spends two of its positions on padding.
            return min(limit, self.vocabulary.tokenizer.model_max_length)
        return limit

    def tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long).to(self.precision.device, non_blocking=True)

    def pad(self, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        """The model's inputs for rows of token ids, padded on the right."""
        lengths = [len(row) for row in rows]
        width = max(lengths)
        padded = [[*row, *[self.vocabulary.mask_id] * (width - len(row))] for row in rows]
        inputs = {"input_ids": self.tensor(padded)}
        if min(lengths) < width:
            columns = torch.arange(width, device=self.precision.device)
            inputs["attention_mask"] = (columns < self.tensor(lengths)[:, None]).long()
        return inputs

    def logits_at(
        self, inputs: dict[str, Any], positions: Sequence[Sequence[int]], wrapped: Any = None
    ) -> torch.Tensor:
        """The logits that predict each row's `positions`, in order: (all positions, vocabulary).

        The output head runs at those positions only. `wrapped` is this model inside a
        trainer's wrappers.
        """
        width = inputs["input_ids"].shape[1]
        flat = [row * width + p for row, ps in enumerate(positions) for p in self.predictors(ps)]
        return self.logits_of(inputs, flat, wrapped)

    def predictors(self, positions: Sequence[int]) -> list[int]:
        """The positions whose outputs predict these."""
        return [max(p - self.checkpoint.family.shifts_logits, 0) for p in positions]

    def logits_of(
        self, inputs: dict[str, Any], flat: list[int], wrapped: Any = None
    ) -> torch.Tensor:
        """The outputs at these indices of the flattened batch."""
        with self._head_only_at(self.tensor(flat)):
            model = self.model if wrapped is None else wrapped
            return model(**inputs).logits[0].float()

    @contextmanager
    def _head_only_at(self, flat: torch.Tensor) -> Iterator[None]:
        def select(_module: Any, _inputs: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[flat][None]

        with self.model.base_model.register_forward_hook(select):
            yield


def load_backbone(
    model: str | Path | None,
    quantization: str = "auto",
    dtype: str = "auto",
    progress: Progress | None = None,
) -> Backbone:
    choose_precision(quantization, dtype, 0)  # Refuse a misspelt setting before a download.
    checkpoint = find_checkpoint(model, weights=False)
    size, body, head = measure(checkpoint)
    precision = choose_precision(
        quantization, dtype, size.parameters, saved=checkpoint.quantization
    )
    check_room(checkpoint.name, size, precision)
    vocabulary = Vocabulary(checkpoint)
    family = replace(checkpoint.family, lora_targets=checkpoint.family.lora_targets or tuple(body))
    config = precision.in_config(checkpoint.config)
    checkpoint = replace(find_checkpoint(model, progress=progress), family=family, config=config)
    if precision.device != "cpu":
        _prepare_gpu(precision)
    return Backbone(checkpoint, precision, vocabulary, _load_weights(checkpoint, precision, head))


def measure(checkpoint: Checkpoint) -> tuple[Size, list[str], list[str]]:
    """From its config alone: a model's size, and its linear layers below the head and in it."""
    stock = getattr(transformers, checkpoint.family.stock_class)
    try:
        with torch.device("meta"):
            model = stock(_stock_config(checkpoint, stock.config_class))
    except Exception as error:  # Each architecture checks its config in its own way.
        raise InputError(
            f"The config.json of {checkpoint.name} does not describe a {checkpoint.family.name} "
            f"model ({type(error).__name__}). Download it again."
        ) from error
    layers = {name: m for name, m in model.named_modules() if isinstance(m, torch.nn.Linear)}
    body = [name for name in layers if name.startswith(f"{model.base_model_prefix}.")]
    size = Size(model.num_parameters(), sum(layers[name].weight.numel() for name in body))
    return size, body, [name for name in layers if name not in body]


def _prepare_gpu(precision: Precision) -> None:
    # Recent cards prefer cuDNN's attention, which plans anew for each of our many shapes.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if precision.dtype == "bfloat16" != half_dtype(precision.device):
        log.warning("This GPU only emulates bfloat16, slowly. Leave out --dtype to use float16.")


def _load_weights(checkpoint: Checkpoint, precision: Precision, head: list[str]) -> Any:
    stock = getattr(transformers, checkpoint.family.stock_class)
    try:
        with advising_on_memory("Use --quantization nf4, or a smaller model."):
            model, report = stock.from_pretrained(
                checkpoint.folder,
                config=_stock_config(checkpoint, stock.config_class),
                key_mapping=dict(checkpoint.family.weight_names) or None,
                output_loading_info=True,
                use_kernels=False,  # on a GPU, the default downloads code from the Hub and runs it
                **precision.loading_options(keep=head),
            )
    except InputError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, SafetensorError, UnpicklingError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{checkpoint.name} could not be loaded ({cause}). "
            "Check that its files are whole and that it fits in memory."
        ) from error
    unused = [key for key in report["unexpected_keys"] if not _SENTENCE_HEADS.search(key)]
    if wrong := sorted({*report["missing_keys"], *unused}):
        raise InputError(
            f"The weights of {checkpoint.name} do not fit {checkpoint.family.name}: "
            f"{len(wrong)} are missing or unexpected, such as {wrong[0]}. "
            "Choose a checkpoint that has its language-model head."
        )
    # peft records this in an adapter, where a path in the download cache would mean nothing.
    model.name_or_path = model.config.name_or_path = checkpoint.name
    for module in model.modules():
        # This fast path repacks NF4 weights on the first forward, which corrupts gradients.
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    for weight in model.parameters() if precision.is_saved else ():
        if weight.is_floating_point():  # transformers leaves these in the dtype of their saving
            weight.data = weight.data.to(getattr(torch, precision.dtype))
    return model.eval().requires_grad_(False)


def _stock_config(checkpoint: Checkpoint, config_class: Any) -> Any:
    values = {key: value for key, value in checkpoint.config.items() if key not in _FOREIGN_CONFIG}
    for theirs, ours in checkpoint.family.config_names.items():
        if values.get(theirs) is not None:
            values[ours] = values.pop(theirs)
    config = config_class(**values)
    if checkpoint.family.is_decoder:
        # On the config, not the attention modules: those stay causal under padding.
        config.is_causal = False
        config.use_cache = False
    return config
