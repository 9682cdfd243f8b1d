"""What a masked diffusion model needs of trl's trainers, for SFT and DPO alike."""

import gc
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from safetensors import SafetensorError
from transformers import GenerationConfig, Trainer, default_data_collator, set_seed

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import AdapterName
from ...engine.model.backbone import Backbone, load_backbone, measure
from ...engine.model.devices import use_own_gpu
from ...engine.model.fast_layers import tune_for_training
from ...engine.model.lora_files import save_adapter, trainable_adapter
from ...engine.model.memory import advising_on_memory
from ..losses.elbo import generator_for
from . import runs
from .room import Workload, fitting_batch
from .settings import Settings

MEMORY_ADVICE = "Try --batch-size 1 with --gradient_accumulation_steps 4, or --quantization nf4."
log = logging.getLogger(__name__)


def load_for_training(model: str, settings: Settings, workload: Workload) -> tuple[Backbone, int]:
    """The backbone, and how many examples of a batch fit in one forward pass.

    What cannot fit is refused before the weights are downloaded.
    """
    use_own_gpu()
    at_once = fitting_batch(model, settings, workload).at_once
    if at_once < settings.batch_size:
        log.info("To fit in memory, each batch runs %d at a time.", at_once)
    backbone = load_backbone(model, settings.quantization, settings.dtype)
    tune_for_training(backbone)
    if backbone.precision.device == "cpu" and backbone.precision.dtype == "bfloat16":
        # There, the fused attention's backward pass takes a fifth of a step.
        backbone.model.set_attn_implementation("eager")
    return backbone, at_once


def with_lora(backbone: Backbone, settings: Settings, parent: AdapterName | None = None) -> Any:
    """The backbone's model with a trainable copy of the parent adapter, or a new one."""
    set_seed(settings.seed)
    # trl reads a generation config, which an encoder lacks.
    if getattr(backbone.model, "generation_config", None) is None:
        backbone.model.generation_config = GenerationConfig()
    if parent and parent.folder:
        return trainable_adapter(backbone, parent.name)
    config = LoraConfig(
        r=settings.rank,
        lora_alpha=settings.lora_alpha or 2 * settings.rank,
        lora_dropout=settings.lora_dropout,
        target_modules=_lora_targets(backbone, settings.lora_target_modules),
    )
    return get_peft_model(backbone.model, config)


def release_memory() -> None:
    """Call once a trainer is out of scope. It refers to itself, so only a collection frees it."""
    gc.collect()
    torch.cuda.empty_cache()


def _lora_targets(backbone: Backbone, asked: list[str] | None) -> list[str]:
    """peft would pass over a name that matches nothing, as long as another does."""
    usual = list(backbone.checkpoint.family.lora_targets)
    if not asked or asked == ["all-linear"]:
        return usual
    layers = measure(backbone.checkpoint)[1]
    if absent := [a for a in asked if not any(f".{layer}".endswith(f".{a}") for layer in layers)]:
        names = dict.fromkeys(layer.rpartition(".")[2] for layer in layers)
        raise InputError(
            f"--lora-target-modules names {', '.join(absent)}, which {backbone.checkpoint.name} "
            f"does not have below its output head. Choose from {', '.join(names)}, or all-linear."
        )
    return asked


class MaskedTraining(Trainer):
    """Goes before a trl trainer among a class's bases.

    A batch is only the indices of `rows`, of which the first `training` are trained on.
    """

    def __init__(
        self, backbone: Backbone, model: Any, args: Any, train: Sequence, apart: Sequence
    ) -> None:
        self.backbone, self.rows, self.training = backbone, [*train, *apart], len(train)
        if args.eval_strategy != "no" and not apart:
            raise InputError("--eval_strategy needs held-out items, and there are none.")
        indices = Dataset.from_dict({"index": range(len(self.rows))})
        try:
            super().__init__(
                model=model,
                args=args,
                processing_class=backbone.vocabulary.tokenizer,
                data_collator=default_data_collator,
                train_dataset=indices.select(range(len(train))),
                eval_dataset=indices.select(range(len(train), len(indices))) if apart else None,
            )
        except (ValueError, RuntimeError, ImportError) as error:
            raise InputError(f"The trainer cannot start: {error}") from error
        # A loss is a mean over its batch, so the trainer must divide it when accumulating.
        self.loss_is_scaled_for_ga = False
        for weight in model.parameters():
            # trl casts QLoRA's weights to bfloat16, where a small update rounds to nothing.
            if weight.requires_grad:
                weight.data = weight.data.float()

    def batch_loss(self, model: Any, indices: list[int]) -> torch.Tensor:
        raise NotImplementedError

    def generator(self, index: int) -> torch.Generator:
        """New at each step for a training row. A held-out row always gets the same."""
        step = self.state.global_step if index < self.training else None
        return generator_for(self.args.seed, step, index)

    def compute_loss(self, model: Any, inputs: Any, **_options: Any) -> torch.Tensor:
        loss = self.batch_loss(model, inputs["index"].tolist())
        if not loss.isfinite():
            raise diverged(self.state.global_step + 1)
        return loss

    def prediction_step(self, model: Any, inputs: Any, *_: Any, **_options: Any) -> Any:
        with torch.no_grad():
            return self.compute_loss(model, inputs), None, None

    def run(self, record: dict[str, Any]) -> None:
        """Train, from the output folder's last whole checkpoint if any, and save the adapter."""
        if checkpoint := runs.last_checkpoint(Path(self.args.output_dir)):
            log.info("Resuming from %s.", checkpoint)
        self.accelerator.wait_for_everyone()  # each has seen the folder as it was
        if self.is_world_process_zero():
            runs.write_record(Path(self.args.output_dir), record)
        # Under mixed precision, peft's cast of each input up to float32 is undone at once.
        with (
            redirect_stdout(sys.stderr),
            disable_input_dtype_casting(self.model, self.args.bf16),
            advising_on_memory(MEMORY_ADVICE),
        ):
            self.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        self._check_weights()
        if self.is_world_process_zero():
            with _writing(self.args.output_dir):
                save_adapter(self.backbone, self.model, self.args.output_dir)

    def create_model_card(self, **_options: Any) -> None:
        """trl's card describes next-token training. The run writes its own."""

    def _send_telemetry(self) -> None:
        """trl would tell the Hub of every run."""

    def _prepare_dataset(self, dataset: Any, *_: Any, **_options: Any) -> Any:
        return dataset

    def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
        self._check_weights()
        with _writing(self.args.output_dir):
            super()._save_checkpoint(*arguments, **options)

    def _check_weights(self) -> None:
        trained = (weight for weight in self.model.parameters() if weight.requires_grad)
        if not all(weight.isfinite().all() for weight in trained):
            raise diverged(self.state.global_step)


def diverged(step: int) -> InputError:
    return InputError(
        f"Training diverged at step {step}: the loss or the weights are NaN or infinite. No "
        "adapter was saved. Try a lower --learning-rate, or --dtype float32."
    )


@contextmanager
def _writing(folder: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, SafetensorError) as error:  # each writer has its own
        raise InputError(
            f"Cannot write to {folder} ({str(error).splitlines()[0]}). Free some disk space, "
            "and run the same command again to resume."
        ) from error
