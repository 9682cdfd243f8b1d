"""The adapters that come with graftlab. Importing this loads no torch."""

from pathlib import Path

WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"

_STARTER = Path(__file__).parent / "starter"
SHIPPED = {"starter": _STARTER, "starter-sft": _STARTER / "sft"}


def adapter_folder(name: str | Path) -> Path:
    return SHIPPED.get(name if isinstance(name, str) else "") or Path(name).expanduser()
