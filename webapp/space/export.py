"""Write the folder of a Hugging Face Space: its card, requirements, entry file and this package."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from importlib import import_module, metadata
from pathlib import Path
from string import Template

import yaml

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import (
    BUILT_IN_NAMES,
    FILES,
    AdapterName,
    find_adapter,
    same_model,
)
from ...engine.model.families import DEFAULT_MODEL, SMALL_MODEL
from ..routing.manual import MANUAL
from ..tabs.page_assets import read_asset
from .requirements import pinned_requirements

# Of the two that ZeroGPU offers, the one that graftlab runs on.
PYTHON = "3.12.12"

_PACKAGES = ("", ".engine", ".annotation", ".train", ".webapp")
_LEFT_OUT = shutil.ignore_patterns("__pycache__", ".*")


@dataclass(frozen=True)
class SpacePlan:
    model: str | None = None
    adapter: str | None = None
    quantization: str = "auto"
    dtype: str = "auto"
    rating_only: bool = False


def write_space(folder: Path, plan: SpacePlan, home: Path) -> None:
    """Of the home, only the adapter is copied: a Space's files are public."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Name a new or empty folder.")
    if plan.rating_only and plan != SpacePlan(rating_only=True):
        raise InputError("--rating-only loads no model. Leave out the flags that choose one.")
    adapter = find_adapter(plan.adapter, plan.model or DEFAULT_MODEL, home).checked()
    plan = replace(plan, model=_model(plan, adapter))
    with tempfile.TemporaryDirectory() as scratch:
        staging = Path(scratch) / "space"
        for suffix in _PACKAGES:
            source = Path(import_module(f"graftlab{suffix}").__path__[0])
            target = staging / "graftlab" / suffix.removeprefix(".")
            shutil.copytree(source, target, ignore=_LEFT_OUT, dirs_exist_ok=True)
        shutil.copytree(MANUAL, staging / "graftlab" / "docs", ignore=_LEFT_OUT, dirs_exist_ok=True)
        if adapter.repository:  # It may be private, so the Space loads it with its own token.
            plan = replace(plan, adapter=adapter.recipe_name)
        elif adapter.folder and adapter.name not in BUILT_IN_NAMES:
            plan = replace(plan, adapter=f"adapters/{adapter.short_name}")
            (copy := staging / "adapters" / adapter.short_name).mkdir(parents=True)
            for name in FILES:
                if (adapter.folder / name).is_file():
                    shutil.copyfile(adapter.folder / name, copy / name)
        files = {
            "README.md": _card(plan),
            "LICENSE": metadata.distribution("graftlab").read_text("licenses/LICENSE") or "",
            "requirements.txt": pinned_requirements(with_model=not plan.rating_only),
            "app.py": Template(read_asset("space_app.txt")).substitute(flags=_flags(plan)),
            ".gitattributes": "*.safetensors filter=lfs diff=lfs merge=lfs -text\n",
            ".gitignore": "__pycache__/\ngraftlab-home/\n",
        }
        for name, text in files.items():
            (staging / name).write_text(text, encoding="utf-8", newline="\n")
        shutil.copytree(staging, folder, dirs_exist_ok=True)


def _model(plan: SpacePlan, adapter: AdapterName) -> str:
    trained_on = adapter.folder and (adapter.trained_on or SMALL_MODEL)
    model = plan.model or trained_on or DEFAULT_MODEL
    if _is_local(model):
        raise InputError(
            f"A Space cannot read {model}. Upload it to the Hub, and give its --model."
        )
    if trained_on and not _is_local(trained_on) and not same_model(trained_on, model):
        raise InputError(f"The adapter was trained on {trained_on}. Leave out --model.")
    return model


def _is_local(model: str) -> bool:
    return model.startswith(("/", ".", "~")) or model.count("/") > 1 or Path(model).is_dir()


def _flags(plan: SpacePlan) -> list[str]:
    if plan.rating_only:
        return ["--rating-only"]
    chosen = {name: getattr(plan, name) for name in ("model", "adapter", "quantization", "dtype")}
    return [f"--{name}={value}" for name, value in chosen.items() if value not in (None, "auto")]


def _card(plan: SpacePlan) -> str:
    settings = {
        "title": "graftlab",
        "emoji": "🌿",
        "colorFrom": "green",
        "colorTo": "yellow",
        "sdk": "gradio",
        "sdk_version": metadata.version("gradio"),
        "python_version": PYTHON,
        "app_file": "app.py",
        "license": "mit",
        "short_description": "Try and rate anchored masked diffusion models",
        **({} if plan.rating_only else {"models": [plan.model]}),
    }
    header = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    return f"---\n{header}---\n\n{read_asset('space_card.md')}"
