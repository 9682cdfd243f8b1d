"""A Space's requirements, at the versions that are installed here."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ...engine.common.installed import FOR_MODELS, FOR_TRAINING

# The newest that ZeroGPU accepts, whichever is installed here.
TORCH = "2.13.0"

_LEFT_TO_GRADIO = {"anyio", "fastapi", "huggingface-hub", "pydantic", "starlette", "uvicorn"}


def pinned_requirements(with_model: bool) -> str:
    """What Gradio and torch need is left to them.

    The Hub installs Gradio with extras that narrow its versions, and torch's depend on the system.
    """
    direct = _needs("graftlab") - FOR_TRAINING - (set() if with_model else FOR_MODELS)
    pinned = (direct - _LEFT_TO_GRADIO) | (_with_needs(direct) - _with_needs({"gradio", "torch"}))
    return "".join(f"{name}=={_version(name)}\n" for name in sorted(pinned))


def _version(name: str) -> str:
    return TORCH if name == "torch" else Version(metadata.version(name)).public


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
