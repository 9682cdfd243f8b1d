"""Load a masked diffusion model into a stock transformers class, and read its logits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from graftlab.engine.checkpoint import Checkpoint, Progress, find_checkpoint
from graftlab.engine.errors import InputError
from graftlab.engine.precision import Precision, choose_precision
from graftlab.engine.vocabulary import Vocabulary

_FOREIGN_CONFIG = ("model_type", "architectures", "auto_map", "dtype", "torch_dtype")
_HEAD_MODULES = ["lm_head", "head.dense", "decoder"]


@dataclass(frozen=True)
class Backbone:
    checkpoint: Checkpoint
    precision: Precision
    vocabulary: Vocabulary
    model: Any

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
    checkpoint = find_checkpoint(model, progress=progress)
    weight_bytes = sum(path.stat().st_size for path in checkpoint.weight_files)
    precision = choose_precision(quantization, dtype, weight_bytes)
    vocabulary = Vocabulary(checkpoint)
    return Backbone(checkpoint, precision, vocabulary, _load_weights(checkpoint, precision))


def _load_weights(checkpoint: Checkpoint, precision: Precision) -> Any:
    stock = getattr(transformers, checkpoint.family.stock_class)
    try:
        model, report = stock.from_pretrained(
            checkpoint.folder,
            config=_stock_config(checkpoint, stock.config_class),
            key_mapping=dict(checkpoint.family.weight_names) or None,
            output_loading_info=True,
            **precision.loading_options(keep=_HEAD_MODULES),
        )
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise InputError(
            f"{checkpoint.name} could not be loaded ({str(error).splitlines()[0]}). "
            "Check that its files are whole and that it fits in memory."
        ) from error
    if wrong := sorted({*report["missing_keys"], *report["unexpected_keys"]}):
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
