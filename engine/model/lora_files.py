"""Read and write LoRA adapters in peft's format.

A family such as LLaDA runs here in a stock class whose modules have other names than its
authors'. Files are read under either set of names, and written under the authors', so that peft
finds the weights on their code.
"""

import copy
import hashlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..common.errors import InputError
from .adapter_names import CONFIG, WEIGHTS, find_adapter
from .backbone import Backbone
from .checkpoint import read_config

_PREFIX = "base_model.model."
_HALF = re.compile(r"(?P<module>.+)\.lora_[AB]\.weight")
# peft saves this beside a LoRA on the output head, whether or not it was trained.
_BASE_COPY = ".base_layer.weight"
_VARIANTS = (
    *("use_dora", "use_qalora", "use_bdlora", "arrow_config", "kasa_config", "fan_in_fan_out"),
    *("alora_invocation_tokens", "layer_replication", "target_parameters"),
)
# The others, such as PiSSA and OLoRA, change the backbone's weights before training starts.
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal", "mica", "nora")
_MERGE = "Merge it into its backbone with peft's merge_and_unload, and give the result as --model."


@dataclass(frozen=True)
class LoraLayer:
    down: torch.Tensor  # (rank, inputs)
    up: torch.Tensor  # (outputs, rank)
    alpha: float


@dataclass(frozen=True)
class LoraFile:
    config: dict[str, Any]
    hash: str
    # By the stock class's module names.
    layers: dict[str, LoraLayer]

    def scale(self, layer: LoraLayer) -> float:
        rank = len(layer.down)
        return layer.alpha / (math.sqrt(rank) if self.config.get("use_rslora") else rank)


def read_lora(backbone: Backbone, name: str | Path) -> LoraFile:
    """Refuses any adapter that would not give the logits that it gives under peft."""
    path = find_adapter(name, backbone.checkpoint.name).weights
    config = read_config(path.with_name(CONFIG), f"The adapter {name}")
    _check_plain(config, name)
    content = path.read_bytes()
    try:
        weights = {k.removeprefix(_PREFIX): w for k, w in safetensors.torch.load(content).items()}
    except safetensors.SafetensorError as error:
        raise InputError(f"The weights of adapter {name} are damaged. Copy them again.") from error
    try:
        layers = _fit(backbone, config, weights)
    except LookupError as error:
        trained_on = config.get("base_model_name_or_path") or "another model"
        raise InputError(
            f"The adapter {name} does not fit {backbone.checkpoint.name} (at {error.args[0]}). "
            f"It was trained on {trained_on}: use that model, or another adapter."
        ) from error
    for key, weight in weights.items():
        if not (_HALF.fullmatch(key) or _is_unchanged_copy(backbone, key, weight)):
            raise InputError(
                f"The adapter {name} also changes {_describe(backbone, key)}, and graftlab runs "
                f"only a plain LoRA on linear layers. {_MERGE}"
            )
    if not all(bool(weight.isfinite().all()) for weight in weights.values()):
        raise InputError(f"The adapter {name} holds NaN or infinite weights. Train it again.")
    if not any(bool(layer.down.any() and layer.up.any()) for layer in layers.values()):
        raise InputError(
            f"The adapter {name} changes nothing: its update is zero. Use one that was trained."
        )
    return LoraFile(config, hashlib.sha256(content).hexdigest(), layers)


def trainable_adapter(backbone: Backbone, name: str | Path) -> Any:
    """The backbone's model inside peft, with a trainable copy of this adapter as `default`."""
    from peft import LoraConfig, get_peft_model

    file = read_lora(backbone, name)
    config = LoraConfig(
        **_targets({m: (len(layer.down), layer.alpha) for m, layer in file.layers.items()}),
        use_rslora=bool(file.config.get("use_rslora")),
        lora_dropout=file.config.get("lora_dropout") or 0.0,
    )
    model = get_peft_model(backbone.model, config)
    for module_name, layer in file.layers.items():
        module = backbone.model.get_submodule(module_name)
        module.lora_A["default"].weight.data.copy_(layer.down)
        module.lora_B["default"].weight.data.copy_(layer.up)
    return model


def save_adapter(backbone: Backbone, model: Any, folder: str | Path) -> None:
    """Write the `default` adapter of a peft model, under the authors' module names."""
    if not (names := backbone.checkpoint.family.weight_names):
        model.save_pretrained(folder, selected_adapters=["default"], save_embedding_layers=False)
        return
    backwards = {
        "^" + re.escape(ours).replace(r"\\1", r"(\d+)"): _as_replacement(theirs)
        for theirs, ours in names.items()
    }
    weights, sizes = {}, {}
    for stock_name, module in backbone.model.named_modules():
        if "default" in getattr(module, "lora_A", ()):
            name = _rename(stock_name, backwards)
            sizes[name] = module.r["default"], module.lora_alpha["default"]
            for half in ("lora_A", "lora_B"):
                weight = getattr(module, half)["default"].weight
                weights[f"{_PREFIX}{name}.{half}.weight"] = weight.detach().cpu().contiguous()
    config = copy.copy(model.peft_config["default"])
    vars(config).update(_targets(sizes), inference_mode=True)
    config.save_pretrained(folder)
    safetensors.torch.save_file(weights, Path(folder, WEIGHTS), {"format": "pt"})


def _targets(sizes: dict[str, tuple[int, float]]) -> dict[str, Any]:
    """peft's settings for each module's rank and alpha.

    Names are given in full, since LLaDA's `ff_out` alone would also match its output head.
    """
    rank, alpha = next(iter(sizes.values()))
    return {
        "target_modules": list(sizes),
        "r": rank,
        "lora_alpha": alpha,
        "rank_pattern": {name: own for name, (own, _) in sizes.items() if own != rank},
        "alpha_pattern": {name: own for name, (_, own) in sizes.items() if own != alpha},
    }


def _check_plain(config: dict[str, Any], name: str | Path) -> None:
    variant = next((key for key in _VARIANTS if config.get(key)), None)
    if variant or config.get("peft_type") != "LORA":
        cause = f"it sets {variant}" if variant else f"its peft_type is {config.get('peft_type')}"
        raise InputError(f"The adapter {name} is not a plain LoRA: {cause}. {_MERGE}")
    if (start := config.get("init_lora_weights", True)) not in _PLAIN_STARTS:
        raise InputError(
            f"The adapter {name} has init_lora_weights={start}, so it was not trained as a plain "
            "LoRA on the backbone's own weights. Convert it to a plain LoRA: save it with peft's "
            "path_initial_model_for_weight_conversion."
        )


def _fit(
    backbone: Backbone, config: dict[str, Any], weights: dict[str, torch.Tensor]
) -> dict[str, LoraLayer]:
    """Raises LookupError with the name of the first weight that has no place."""
    modules, layers = dict(backbone.model.named_modules()), {}
    patterns = (config.get("alpha_pattern") or {}).items()
    for name in sorted({match["module"] for match in map(_HALF.fullmatch, weights) if match}):
        stock_name = _rename(name, backbone.checkpoint.family.weight_names)
        down, up = (weights[f"{name}.lora_{half}.weight"] for half in "AB")
        module, rank = modules.get(stock_name), len(down)
        if not isinstance(module, torch.nn.Linear) or (down.shape, up.shape) != (
            (rank, module.in_features),
            (module.out_features, rank),
        ):
            raise LookupError(name)
        own = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", name))
        layers[stock_name] = LoraLayer(down, up, next(own, config.get("lora_alpha", 8)))
    return layers


def _is_unchanged_copy(backbone: Backbone, key: str, weight: torch.Tensor) -> bool:
    """Against the checkpoint's files, since the loaded weights may be packed or rounded."""
    if not key.endswith(_BASE_COPY):
        return False
    for path in backbone.checkpoint.folder.glob("*.safetensors"):
        with safetensors.safe_open(path, "pt") as file:
            # By value: a head that is tied to the embeddings is stored under their name.
            for stored in file.keys():  # noqa: SIM118
                if file.get_slice(stored).get_shape() == list(weight.shape) and torch.equal(
                    file.get_tensor(stored).to(weight.dtype), weight
                ):
                    return True
    return False


def _describe(backbone: Backbone, key: str) -> str:
    stock_name = _rename(key, backbone.checkpoint.family.weight_names)
    if key.endswith(".bias"):
        return f"biases ({key})"
    if not stock_name.startswith(f"{backbone.model.base_model_prefix}."):
        return f"the output head's own weights ({key})"
    return f"the embeddings ({key})" if "embed" in stock_name else f"whole weights ({key})"


def _rename(name: str, patterns: Mapping[str, str]) -> str:
    for old, new in patterns.items():
        name = re.sub(old, new, name)
    return name


def _as_replacement(pattern: str) -> str:
    return pattern.strip("^$").replace(r"\.", ".").replace(r"(\d+)", r"\1")
