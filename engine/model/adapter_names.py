"""What an adapter's name stands for. Importing this loads no torch."""

from dataclasses import dataclass
from pathlib import Path

from ..common.errors import InputError
from .families import DEFAULT_MODEL, SMALL_MODEL

WEIGHTS, CONFIG, RECORD = "adapter_model.safetensors", "adapter_config.json", "training.json"
NONE, STARTER, CONTROL = "none", "starter", "starter-control"

_BASE = Path(__file__).parents[1] / "starter"
_LARGE = _BASE / "large"
_SHIPPED = {
    DEFAULT_MODEL: {STARTER: _LARGE, "starter-sft": _LARGE / "sft", CONTROL: _LARGE / "control"},
    SMALL_MODEL: {STARTER: _BASE, "starter-sft": _BASE / "sft"},
}
SHIPPED = _SHIPPED[SMALL_MODEL]


@dataclass(frozen=True)
class AdapterName:
    """A name as it was given, and the folder that it stands for. `none` has no folder."""

    name: str
    folder: Path | None


def find_adapter(name: str | Path | None, model: str) -> AdapterName:
    """The starter's names stand for the adapters of whichever backbone is running."""
    if name is None or name == NONE:
        return AdapterName(NONE, None)
    if name not in _SHIPPED[DEFAULT_MODEL]:
        return AdapterName(str(name), Path(name).expanduser())
    if name not in _SHIPPED.get(model, {}):
        models = " or ".join(known for known, names in _SHIPPED.items() if name in names)
        raise InputError(
            f"The adapter {name} does not fit {model}. It was trained on {models}: use that "
            "model, or another adapter."
        )
    return AdapterName(str(name), _SHIPPED[model][str(name)])


def vanilla_adapter(model: str) -> str:
    """Graft's baseline: an instruction-tuned control, or the backbone where there is none."""
    return CONTROL if CONTROL in _SHIPPED.get(model, {}) else NONE


def adapter_folder(name: str | Path) -> Path:
    return SHIPPED.get(name if isinstance(name, str) else "") or Path(name).expanduser()
