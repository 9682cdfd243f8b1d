"""Find a model's files: in a folder, in the local cache, or on the Hugging Face Hub."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import tqdm

from ..common.errors import InputError
from .families import DEFAULT_MODEL, Family, family_of

# Called with the bytes downloaded so far and the bytes in all.
Progress = Callable[[int, int], None]

_SMALL_FILES = ["*.json", "merges.txt", "vocab.txt", "*.model", "*.jinja"]
# In order of preference. transformers reads the older kind without running its pickled code.
_WEIGHT_NAMES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str | None
    config: dict[str, Any]
    family: Family
    # `nf4` or `int8`, where its weights were saved so.
    quantization: str | None = None


def find_checkpoint(
    model: str | Path | None, *, weights: bool = True, progress: Progress | None = None
) -> Checkpoint:
    """A cached model is used as it is, so that no host is needed after the first download."""
    name = str(model or DEFAULT_MODEL)
    folder = Path(name).expanduser()
    local = folder.is_dir()
    if not local:
        folder = _fetch(name, _SMALL_FILES, _has_tokenizer, None)
    config = read_config(folder / "config.json", name)
    # Before the weights, so that a wrong model costs no long download.
    family, quantization = family_of(config, name), _saved_quantization(config, name)
    for weight_name in _WEIGHT_NAMES if weights and not local else ():
        patterns = [*_SMALL_FILES, weight_name.replace(".", "*.")]
        if _has_weights(folder := _fetch(name, patterns, _has_weights, progress)):
            break
    if weights and not _has_weights(folder):
        raise InputError(f"{name} lacks some of its .safetensors weights. Download it again.")
    return Checkpoint(name, folder, None if local else folder.name, config, family, quantization)


def read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name} has no readable {path.name}. Check that it is the right folder."
        ) from error
    if not isinstance(config, dict):
        raise InputError(f"The {path.name} of {name} is not a JSON object. Download it again.")
    return config


def _saved_quantization(config: dict[str, Any], name: str) -> str | None:
    saved = config.get("quantization_config") or config.get("quantization")  # the second is MLX's
    if not saved:
        return None
    saved = saved if isinstance(saved, dict) else {}
    if saved.get("load_in_8bit"):
        return "int8"
    kind = saved.get("quant_method") or "an unknown method"
    if saved.get("load_in_4bit") and (kind := saved.get("bnb_4bit_quant_type", "fp4")) == "nf4":
        return kind
    raise InputError(
        f"{name} is quantized with {kind}, which is not supported. "
        "Use the unquantized model with --quantization nf4."
    )


def _fetch(
    name: str, patterns: list[str], whole: Callable[[Path], bool], progress: Progress | None
) -> Path:
    try:
        try:
            cached = huggingface_hub.hf_hub_download(name, "config.json", local_files_only=True)
            if whole(Path(cached).parent):
                return Path(cached).parent
        except LocalEntryNotFoundError:
            pass
        bar = _reporting_bar(progress) if progress else None
        return Path(
            huggingface_hub.snapshot_download(name, allow_patterns=patterns, tqdm_class=bar)
        )
    except Exception as error:  # The hub client has no one base class for network faults.
        raise InputError(
            f"The model {name} is not a folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check its name, your connection and your access to it."
        ) from error


def _reporting_bar(progress: Progress) -> type[tqdm]:
    class ReportingBar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self.counts_bytes = kwargs.get("unit") == "B"
            self.received = 0
            super().__init__(*args, **kwargs)

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            self.received += int(n or 0)
            if self.counts_bytes and self.total:
                progress(min(self.received, int(self.total)), int(self.total))

    return ReportingBar


def _has_tokenizer(folder: Path) -> bool:
    def has(*names: str) -> bool:
        return all((folder / name).exists() for name in names)

    return has("tokenizer_config.json") and (
        has("tokenizer.json") or has("vocab.txt") or has("vocab.json", "merges.txt")
    )


def _has_weights(folder: Path) -> bool:
    return any(all(map(Path.exists, _weight_files(folder / name))) for name in _WEIGHT_NAMES)


def _weight_files(whole: Path) -> list[Path]:
    index = whole.with_name(f"{whole.name}.index.json")
    if not index.exists():
        return [whole]
    shards = read_config(index, str(whole.parent)).get("weight_map", {})
    return [whole.with_name(name) for name in set(shards.values())] or [whole]
