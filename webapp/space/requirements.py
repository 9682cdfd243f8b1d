"""A Space's requirements, at the versions that are installed here."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

_FOR_TRAINING = {"datasets", "peft", "trl"}
_FOR_THE_MODEL = {
    *("accelerate", "bitsandbytes", "safetensors"),
    *("tokenizers", "torch", "transformers"),
}
_LEFT_TO_GRADIO = {"anyio", "fastapi", "huggingface-hub", "pydantic", "starlette", "uvicorn"}


def pinned_requirements(with_model: bool) -> str:
    """What Gradio and torch need is left to them.

    The Hub installs Gradio with extras that narrow its versions, and torch's depend on the system.
    """
    direct = _needs("graftlab") - _FOR_TRAINING - (set() if with_model else _FOR_THE_MODEL)
    pinned = (direct - _LEFT_TO_GRADIO) | (_with_needs(direct) - _with_needs({"gradio", "torch"}))
    # Without a local part, such as torch's +cpu, which would not use a GPU.
    return "".join(f"{name}=={Version(metadata.version(name)).public}\n" for name in sorted(pinned))


def _with_needs(names: Iterable[str]) -> set[str]:
    found, unread = set(), list(names)
    while unread:
        if (name := unread.pop()) not in found and any(metadata.distributions(name=name)):
            found.add(name)
            unread += _needs(name)
    return found


def _needs(name: str) -> set[str]:
    here = (r for r in map(Requirement, metadata.requires(name) or ()) if _applies(r))
    return {canonicalize_name(requirement.name) for requirement in here}


def _applies(requirement: Requirement) -> bool:
    on_a_space = {"extra": "", "sys_platform": "linux", "platform_system": "Linux"}
    return not requirement.marker or requirement.marker.evaluate(on_a_space)
