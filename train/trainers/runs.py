"""A run's folder: its record, its checkpoints, and whether it may be resumed."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...annotation.rounds import FORMAT, RECORD, read_record
from ...engine.common.errors import InputError
from ...engine.common.textfiles import write_text
from ...engine.model.adapter_names import WEIGHTS
from ...engine.model.backbone import Backbone
from ...engine.model.checkpoint import read_config
from .settings import Settings
from .trainer_config import global_batch, read_trainer_flags, weight_settings


def new_record(method: str, settings: Settings) -> dict[str, Any]:
    """All that decides the weights, but for the data. `batch_size` is over all processes."""
    given = read_trainer_flags(settings.trainer_flags)
    return {
        "format": FORMAT,
        "method": method,
        **asdict(settings),
        "model": settings.model and portable_name(settings.model),
        "batch_size": global_batch(settings, given),
        "trainer_flags": json.loads(json.dumps(weight_settings(given))),
    }


def describe_result(backbone: Backbone, steps: int, **figures: Any) -> dict[str, Any]:
    return {
        "base_model": portable_name(backbone.checkpoint.name),
        "base_revision": backbone.checkpoint.revision,
        "tokenizer_hash": backbone.vocabulary.hash,
        "precision": str(backbone.precision),
        "steps": steps,
        **figures,
    }


def portable_name(name: str) -> str:
    """A folder by its own name alone: a record travels, and must not tell where it was made."""
    folder = Path(name).expanduser()
    return folder.resolve().name if folder.is_dir() else name


def finished_record(output: Path, record: dict[str, Any]) -> dict[str, Any] | None:
    """The record in `output`, if this same run has ended there. Another's work is refused."""
    earlier = read_record(output)
    if earlier is None:
        if output.is_file() or any(output.glob("[!.]*")):
            raise InputError(f"{output} already holds other files. Choose another --output.")
        return None
    changed = [key for key in record if earlier.get(key) != record[key]]
    if changed and ((output / WEIGHTS).exists() or any(output.glob("checkpoint-*"))):
        raise InputError(
            f"{output} holds a run that differs in {changed[0]}. Use the same data and "
            "settings to resume it, or choose another --output."
        )
    return earlier if "result" in earlier and (output / WEIGHTS).exists() else None


def last_checkpoint(output: Path) -> Path | None:
    usable = filter(_can_resume, output.glob("checkpoint-*"))
    return max(usable, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def write_record(output: Path, record: dict[str, Any]) -> None:
    output.mkdir(parents=True, exist_ok=True)
    write_text(output / RECORD, json.dumps(record) + "\n")


def _can_resume(checkpoint: Path) -> bool:
    """The trainer writes its state last, so a checkpoint that was cut short has no whole one.

    From a run's very last step, it would take one more.
    """
    try:
        state = read_config(checkpoint / "trainer_state.json", checkpoint.name)
    except InputError:
        return False
    step = state.get("global_step")
    return checkpoint.name == f"checkpoint-{step}" and step != state.get("max_steps")
