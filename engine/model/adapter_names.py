"""What an adapter's name stands for, and which backbone it implies. Importing this loads no torch.

A name is `none`, a starter's, a folder, `OWNER/NAME[@REVISION]` on the Hub or, given a home,
`round-N` or `adapters/NAME`.
"""

import hashlib
import json
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from ..common.hub import calling_hub
from ..common.textfiles import read_text
from .families import DEFAULT_MODEL, SMALL_MODEL, is_modernbert_large

WEIGHTS, CONFIG, RECORD = "adapter_model.safetensors", "adapter_config.json", "training.json"
FILES = (CONFIG, WEIGHTS, RECORD)
RECORD_FORMAT = 1
NONE, STARTER, STARTER_SFT, CONTROL = "none", "starter", "starter-sft", "starter-control"
BUILT_IN_NAMES = (NONE, STARTER, STARTER_SFT, CONTROL)
ROUND_NAME = re.compile(r"round-([1-9][0-9]*)")
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w.-]+))?", re.ASCII)

_SMALL = Path(__file__).parents[1] / "starter"
_LARGE = _SMALL / "large"
_STARTERS = {
    DEFAULT_MODEL: {CONTROL: _LARGE / "control", STARTER_SFT: _LARGE / "sft", STARTER: _LARGE},
    SMALL_MODEL: {STARTER_SFT: _SMALL / "sft", STARTER: _SMALL},
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdapterName:
    """A name as the engine takes it, and the folder that it stands for. `none` has no folder."""

    name: str
    folder: Path | None
    # The Hub repository that the folder was downloaded from.
    repository: str | None = None

    @property
    def recipe_name(self) -> str:
        """A name that holds from any directory and, for one from the Hub, after a later push."""
        if self.repository and self.folder:
            return f"{self.repository}@{self.folder.name}"
        return self.name if self.name in BUILT_IN_NAMES else str(Path(self.folder or "").resolve())

    @property
    def short_name(self) -> str:
        """A name that does not tell where the adapter is kept."""
        return Path(self.repository or self.recipe_name).name

    @property
    def weights(self) -> Path:
        if not (self.folder and (self.folder / WEIGHTS).is_file()):
            raise InputError(
                f"There is no adapter at {self.name}. Use starter, none, a round of the home, or a "
                f"folder or Hub id that holds {CONFIG} and {WEIGHTS}."
            )
        return self.folder / WEIGHTS

    @property
    def hash(self) -> str | None:
        """As a system's provenance gives it. None where there are no weights."""
        if not (self.folder and (self.folder / WEIGHTS).is_file()):
            return None
        return file_hash(self.weights)

    @property
    def trained_on(self) -> str | None:
        """Its backbone, as `--model` takes it. None where no config says."""
        config = self.folder and _read_object(self.folder / CONFIG)
        return str(name) if config and (name := config.get("base_model_name_or_path")) else None

    @property
    def is_control(self) -> bool:
        return bool((self.read_record() or {}).get("control"))

    def read_record(self) -> dict[str, Any] | None:
        """None for no adapter, and for one that was trained elsewhere."""
        if not self.folder or (record := _read_object(self.folder / RECORD)) is None:
            return None
        if record.get("format") != RECORD_FORMAT:
            raise InputError(
                f"{self.folder / RECORD} has format {record.get('format')}, and this release reads "
                f"format {RECORD_FORMAT}. Upgrade graftlab."
            )
        return record

    def checked(self) -> "AdapterName":
        """Refuse a mistyped name before it costs the loading of a model."""
        if self.folder:
            _ = self.weights
        return self


def adapter_at(folder: Path) -> AdapterName:
    return AdapterName(str(folder), folder)


def find_adapter(name: str | Path | None, model: str, home: Path | None = None) -> AdapterName:
    """The starter's names stand for the adapters of whichever backbone runs."""
    if name is None or name == NONE:
        return AdapterName(NONE, None)
    if name in BUILT_IN_NAMES:
        # Any model may be a copy of the small one. Loading says if the adapter does not fit.
        starters = _STARTERS[DEFAULT_MODEL if _is_like_the_default(model) else SMALL_MODEL]
        if name not in starters:
            raise InputError(
                f"The adapter {name} does not fit {model}. It was trained on {DEFAULT_MODEL}: use "
                "that model, or another adapter."
            )
        return AdapterName(str(name), starters[str(name)])
    given = AdapterName(str(name), Path(name).expanduser())
    of_home = ROUND_NAME.fullmatch(given.name) or given.name.startswith("adapters/")
    # Where its first part is a folder here, it is a path, even if a mistyped one.
    on_the_hub = isinstance(name, str) and not of_home and HUB_ID.fullmatch(name)
    if on_the_hub and not Path(name).exists() and (on_the_hub[2] or not Path(name).parent.is_dir()):
        return AdapterName(given.name, _download(*on_the_hub.groups()), on_the_hub["repository"])
    if not (home and of_home and (own := home_adapters(home).get(given.name))):
        return given
    if given.hash and given.recipe_name != own.recipe_name:
        log.warning("%s is the folder of that name here. The home's is %s.", name, own.name)
        return given
    return own


def implied_model(names: Iterable[str | Path | None], home: Path | None = None) -> str | None:
    """The backbone of the first of these adapters that can be on only one."""
    for name in names:
        if name == CONTROL:
            return DEFAULT_MODEL
        if name is not None and name not in BUILT_IN_NAMES:
            adapter = find_adapter(name, DEFAULT_MODEL, home)
            model = adapter.trained_on
            if model and not (Path(model).is_absolute() and not Path(model).is_dir()):
                return model
            if adapter.hash:  # Its backbone is unknown or gone. Loading says if this one is wrong.
                return SMALL_MODEL
    return None


def choose_adapter(
    name: str | None, model: str | None, home: Path | None = None
) -> tuple[str, AdapterName]:
    """The model and the adapter that `--model` and `--adapter` mean, where either may be absent."""
    model = model or implied_model([name], home) or DEFAULT_MODEL
    return model, find_adapter(name or default_adapter(model), model, home).checked()


def default_adapter(model: str) -> str:
    return STARTER if STARTER in starters_for(model) else NONE


def vanilla_adapter(model: str) -> str:
    """Graft's baseline: an instruction-tuned control, or the backbone where there is none."""
    return CONTROL if CONTROL in starters_for(model) else NONE


def describe_adapter(name: str | None) -> str:
    """What a system runs besides its backbone, in words for the experimenter."""
    if name == CONTROL:
        return f"{CONTROL}, an instruction-tuned control trained without anchors"
    return "no adapter" if name in (None, NONE) else f"the adapter {Path(str(name)).name}"


def starters_for(model: str) -> dict[str, AdapterName]:
    """The adapters that ship for this very model."""
    found = next((s for known, s in _STARTERS.items() if known.lower() == model.lower()), {})
    return {name: AdapterName(name, folder) for name, folder in found.items()}


def home_adapters(home: Path) -> dict[str, AdapterName]:
    """HOME/adapters, and then the whole rounds, each oldest first."""
    kept = sorted((home / "adapters").glob(f"*/{WEIGHTS}"), key=lambda path: path.stat().st_mtime)
    found = {f"adapters/{path.parent.name}": adapter_at(path.parent.resolve()) for path in kept}
    for _, folder in round_folders(home):
        try:
            if "result" in (adapter_at(folder).read_record() or {}) and (folder / WEIGHTS).exists():
                found[folder.name] = adapter_at(folder)
        except InputError as error:
            log.warning("%s is left out: %s", folder.name, error)
    return {name: adapter for name, adapter in found.items() if _has_config(adapter)}


def adapters_for(home: Path, model: str) -> dict[str, AdapterName]:
    """Those that need no path and were trained on the model: the starters, then the home's."""
    own = home_adapters(home).items()
    fitting = {name: a for name, a in own if same_model(a.trained_on or SMALL_MODEL, model)}
    return starters_for(model) | fitting


def rounds_folder(home: Path) -> Path:
    return Path(home).resolve() / "rounds"


def round_folders(home: Path) -> list[tuple[int, Path]]:
    """With their numbers, in order, whether or not they are whole."""
    found = ((ROUND_NAME.fullmatch(path.name), path) for path in rounds_folder(home).glob("*"))
    return sorted((int(match[1]), path) for match, path in found if match)


def full_model_name(model: str | None) -> str:
    """A hub id, or a folder by a path that holds from any directory."""
    folder = Path(model or DEFAULT_MODEL).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model or DEFAULT_MODEL


def same_model(one: str | None, other: str | None) -> bool:
    return full_model_name(one) == full_model_name(other)


def file_hash(path: Path) -> str:
    return _file_hash(path, path.stat().st_mtime_ns)


@cache  # so that a name means one version for as long as the process lives
def _download(repository: str, revision: str | None) -> Path:
    """The folder is named after its commit. Without a connection, the cached one serves."""
    failure = f"There is no adapter at {repository}, here or on the Hub"
    with calling_hub(failure, "Check its name, your connection and your access to it.") as hub:
        return Path(hub.snapshot_download(repository, revision=revision, allow_patterns=[*FILES]))


def _is_like_the_default(model: str) -> bool:
    config = _read_object(Path(model).expanduser() / "config.json") or {}
    return model.lower() == DEFAULT_MODEL.lower() or is_modernbert_large(config)


def _has_config(adapter: AdapterName) -> bool:
    try:
        return _read_object(adapter.weights.with_name(CONFIG)) is not None
    except InputError:  # Loading it says what is wrong, if it is ever asked for by its path.
        return False


@lru_cache(256)
def _file_hash(path: Path, _stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_object(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    text = read_text(path)
    try:
        content = json.loads(text)
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it is not a JSON object. Copy it again.")
    return content
