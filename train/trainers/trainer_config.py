"""Our settings and any of trl's own flags, as one config for its trainer."""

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
}
# These leave the weights as they are, so they may change at a resume.
_INCIDENTAL = (
    *("log", "save_", "eval_", "per_device_eval_", "report_to", "run_name", "project"),
    *("trackio_", "disable_tqdm", "hub_", "ddp_", "dataloader_num_workers"),
    "gradient_accumulation_steps",  # counted in the global batch
)


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help, and transformers' TrainingArguments.")


def read_trainer_flags(flags: tuple[str, ...]) -> dict[str, Any]:
    """The values of the flags that were given. trl's flags for next-token data are refused."""
    names = [flag[2:].partition("=")[0].replace("-", "_") for flag in flags if flag[:2] == "--"]
    known = {field.name for field in fields(TrainingArguments)}
    for name in names:
        if name in _REFUSED:
            raise InputError(f"--{name} is not supported: {_REFUSED[name]}.")
        if name not in known:
            raise InputError(
                f"--{name} is not a setting of this training. It takes the flags in --help, "
                "and those of transformers' TrainingArguments."
            )
    parsed = _Parser(TrainingArguments, allow_abbrev=False).parse_args(flags)
    return {name: getattr(parsed, name) for name in names}


def weight_settings(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in sorted(given) if not name.startswith(_INCIDENTAL)}


def trainer_config(
    config_class: Any, settings: Settings, precision: Precision, output: Path, **values: Any
) -> Any:
    """The user's flags come before `values`, and those before the defaults here."""
    on_cpu, given = precision.device == "cpu", read_trainer_flags(settings.trainer_flags)
    defaults = {
        "num_train_epochs": settings.epochs,
        "max_steps": settings.max_steps or -1,
        "per_device_train_batch_size": settings.batch_size,
        "per_device_eval_batch_size": settings.batch_size,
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
        defaults["activation_checkpointing"] = not on_cpu
    fixed = {"output_dir": str(output), "remove_unused_columns": False}
    try:
        return config_class(**defaults | values | given | fixed)
    except (ValueError, TypeError) as error:
        raise InputError(f"The trainer refuses these flags: {error}") from error
