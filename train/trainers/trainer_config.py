"""Our settings and any of trl's own flags, as one config for its trainer."""

import logging
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser, TrainingArguments

from ...engine.common.errors import InputError
from ...engine.model.precision import Precision
from .settings import Settings

# These would be ignored, or would undo what a run promises.
_REFUSED = {
    "resume_from_checkpoint": "run the same command again to resume",
    "save_only_model": "a resume needs the optimizer",
    "ignore_data_skip": "a resume must see the batches that an unbroken run would",
    "push_to_hub": "upload the finished folder with `hf upload`",
    "deepspeed": "adapters train with plain data parallelism",
    "fsdp": "adapters train with plain data parallelism",
    "label_smoothing_factor": "the loss is the ELBO's",
    "use_liger_kernel": "the loss is the ELBO's",
    "train_sampling_strategy": "the order is fixed by --seed",
    "use_cpu": "hide the GPUs with CUDA_VISIBLE_DEVICES",
    "loss_type": "--recipe chooses the loss",
    "rpo_alpha": "--drift-weight keeps both sides from falling",
    "attn_implementation": "graftlab chooses the attention",
    **dict.fromkeys(
        ("max_length", "max_prompt_length", "max_seq_length", "max_completion_length", "packing"),
        "an example is one canvas, of 1,024 tokens at most",
    ),
    **dict.fromkeys(
        ("dataset_name", "dataset_mixer", "dataset_mixture", "dataset_splits", "datasets"),
        "give the data as a file, with --items or --preferences",
    ),
}
# These leave the weights as they are, so they may change at a resume.
_INCIDENTAL = (
    *("log", "save_", "eval_", "per_device_eval_", "report_to", "run_name", "project"),
    *("trackio_", "disable_tqdm", "hub_", "ddp_", "dataloader_num_workers"),
    "gradient_accumulation_steps",  # counted in the global batch
)

log = logging.getLogger(__name__)


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help, and transformers' TrainingArguments.")


def read_trainer_flags(flags: tuple[str, ...]) -> dict[str, Any]:
    """The values of the flags that were given. trl's flags for next-token data are refused."""
    names = [flag[2:].partition("=")[0].replace("-", "_") for flag in flags if flag[:2] == "--"]
    known = {field.name for field in fields(TrainingArguments)}
    if refused := [name for name in dict.fromkeys(names) if name in _REFUSED or name not in known]:
        lines = [
            f"--{name} is not a setting of this training"
            + (f": {_REFUSED[name]}." if name in _REFUSED else ".")
            for name in refused
        ]
        raise InputError(
            "\n".join(lines) + f"\nRemove {'them' if refused[1:] else 'it'}. Training takes the "
            "flags in --help, and those of transformers' TrainingArguments."
        )
    parsed = _Parser(TrainingArguments, allow_abbrev=False).parse_args(flags)
    return {name: getattr(parsed, name) for name in names}


def weight_settings(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in sorted(given) if not name.startswith(_INCIDENTAL)}


def trainer_config(
    config_class: Any,
    settings: Settings,
    precision: Precision,
    output: Path,
    at_once: int,
    **values: Any,
) -> Any:
    """The user's flags come before `values`, and those before the defaults here.

    A batch is accumulated from forward passes of `at_once` examples, which divides it.
    """
    on_cpu, given = precision.device == "cpu", read_trainer_flags(settings.trainer_flags)
    defaults = {
        "num_train_epochs": settings.epochs,
        "max_steps": settings.max_steps or -1,
        "per_device_train_batch_size": at_once,
        "per_device_eval_batch_size": at_once,
        "learning_rate": settings.learning_rate,
        "adam_beta2": 0.98,
        "seed": settings.seed,
        "save_total_limit": 2,
        "use_cpu": on_cpu,
        "bf16": precision.dtype == "bfloat16" and not given.get("fp16"),
        "fp16": precision.dtype == "float16" and not given.get("bf16"),
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": False,
        "logging_nan_inf_filter": False,
        "report_to": "none",
    }
    if "gradient_checkpointing" not in given:
        defaults["activation_checkpointing"] = recomputes_layers(settings, precision)
    passes = given.get("gradient_accumulation_steps", 1) * settings.batch_size // at_once
    fixed = {
        "output_dir": str(output),
        "remove_unused_columns": False,
        "gradient_accumulation_steps": passes,
    }
    try:
        config = config_class(**defaults | values | given | fixed)
    except (ValueError, TypeError) as error:
        raise InputError(f"The trainer refuses these flags: {error}") from error
    if config.n_gpu > 1:  # The trainer would copy the model to each, which trl refuses.
        log.info(
            "Training on one of %d GPUs. To use them all, start it with torchrun.", config.n_gpu
        )
        config._n_gpu = 1  # noqa: SLF001
    return config


def recomputes_layers(settings: Settings, precision: Precision) -> bool:
    """Whether the backward pass computes each layer again, which saves most of the memory."""
    given = read_trainer_flags(settings.trainer_flags)
    asked = given.get("activation_checkpointing", given.get("gradient_checkpointing"))
    return precision.device != "cpu" if asked is None else asked
