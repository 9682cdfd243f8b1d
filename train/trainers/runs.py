"""A run's folder: its record, its checkpoints, and whether it may be resumed."""

import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from ...annotation.rounds import history_of
from ...engine.common.errors import InputError
from ...engine.common.processes import process_count
from ...engine.common.textfiles import write_text
from ...engine.model.adapter_names import RECORD, RECORD_FORMAT, WEIGHTS, AdapterName, adapter_at
from ...engine.model.backbone import Backbone
from ...engine.model.checkpoint import read_config
from ...engine.model.families import DEFAULT_MODEL, SMALL_MODEL
from .settings import LORA_SETTINGS, Settings
from .trainer_config import read_trainer_flags, weight_settings

S = TypeVar("S", bound=Settings)

log = logging.getLogger(__name__)


def new_record(method: str, settings: Settings) -> dict[str, Any]:
    """All that decides the weights, but for the data. `batch_size` is over all processes."""
    given = read_trainer_flags(settings.trainer_flags)
    batches = given.get("gradient_accumulation_steps", 1) * process_count()
    return {
        "format": RECORD_FORMAT,
        "method": method,
        **asdict(settings),
        "model": portable_name(settings.model or DEFAULT_MODEL),
        "batch_size": settings.batch_size * batches,
        "trainer_flags": json.loads(json.dumps(weight_settings(given))),
    }


def drop_lora_settings(record: dict[str, Any], parent: AdapterName) -> None:
    """A run that goes on from a parent keeps the parent's rank, alpha, dropout and layers."""
    given = {name: record.pop(name) for name in LORA_SETTINGS}
    if changed := [name for name, value in given.items() if value != getattr(Settings, name)]:
        log.warning(
            "The parent, %s, keeps its own %s. For a new LoRA, add --parent none.",
            *(parent.short_name, ", ".join(changed)),
        )


def describe_ancestry(
    parent: AdapterName, prompts: Iterable[str], preferences: Iterable[str] = ()
) -> dict[str, Any]:
    """The parent, and the hashes of what this run and all its ancestors have seen."""
    history = history_of(parent)
    return {
        "parent": {"name": parent.short_name, "hash": parent.hash},
        "prompt_hashes": sorted(history.prompts.union(prompts)),
        "unhashed_item_ids": sorted(history.item_ids),
        "preference_hashes": sorted(history.preferences.union(preferences)),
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


def with_model_of_run(settings: S, output: Path) -> S:
    """Without --model, a run that began on the small model goes on with it."""
    if not settings.model and (_earlier_record(output) or {}).get("model") == SMALL_MODEL:
        return replace(settings, model=SMALL_MODEL)
    return settings


def finished_record(output: Path, record: dict[str, Any]) -> dict[str, Any] | None:
    """The record in `output`, if this same run has ended there. Another's work is refused."""
    earlier = _earlier_record(output)
    if earlier is None:
        if output.is_file() or any(output.glob("[!.]*")):
            raise InputError(f"{output} already holds other files. Choose another --output.")
        return None
    # A setting that is newer than the record was off.
    changed = [
        key for key, now in record.items() if (earlier[key] != now if key in earlier else now)
    ]
    if changed and ((output / WEIGHTS).exists() or any(output.glob("checkpoint-*"))):
        key = changed[0]
        values = f" (it has {earlier.get(key)}, and this has {record[key]})"
        raise InputError(
            f"{output} holds a run that differs in {key}{values if len(values) < 120 else ''}. "
            "Use the same data and settings to resume it, or choose another --output."
        )
    return earlier if "result" in earlier and (output / WEIGHTS).exists() else None


def last_checkpoint(output: Path) -> Path | None:
    usable = filter(_can_resume, output.glob("checkpoint-*"))
    return max(usable, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def write_record(output: Path, record: dict[str, Any]) -> None:
    output.mkdir(parents=True, exist_ok=True)
    write_text(output / RECORD, json.dumps(record) + "\n")


def _earlier_record(output: Path) -> dict[str, Any] | None:
    """A record that names no model is from when the small one was the default."""
    record = adapter_at(output).read_record()
    return record and record | {"model": record.get("model") or SMALL_MODEL}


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
