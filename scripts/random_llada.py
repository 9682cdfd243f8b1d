"""Write a checkpoint and an adapter with random weights, in LLaDA's shape and on-disk format."""

import json
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import ModernBertConfig, ModernBertForMaskedLM, PreTrainedTokenizerFast

from graftlab.engine.model.adapter_names import CONFIG, WEIGHTS
from graftlab.engine.model.families import LLADA

# Layers, width, feed-forward width, vocabulary. `small` has 122M parameters, and its head is
# 5% of a pass's arithmetic, where at 8B it is 7%.
SHAPES = {
    "8b": (32, 4096, 12288, 126464),
    "small": (8, 1024, 3072, 6144),
    "tiny": (2, 128, 256, 512),
}
_HEAD_WIDTH, _RANK = 128, 16
_CONTROLS = ["<unk>", "<|mdm_mask|>", *LLADA.end_tokens, str(LLADA.filler)]

Weights = dict[str, torch.Tensor]


def write_model(folder: Path, shape: str, device: str = "cpu") -> Path:
    """Ordinary tokens are the words w0, w1 and so on."""
    layers, width, inner, size = SHAPES[shape]
    mask = _write_tokenizer(folder, size)
    config = {
        "model_type": "llada",
        **{"n_layers": layers, "d_model": width, "mlp_hidden_size": inner},
        **{"n_heads": width // _HEAD_WIDTH, "n_kv_heads": width // _HEAD_WIDTH},
        **{"embedding_size": size, "max_sequence_length": 4096, "weight_tying": False},
        **{"rope_theta": 5e5, "rms_norm_eps": 1e-5, "mask_token_id": mask},
    }
    (folder / "config.json").write_text(json.dumps(config))
    files: dict[str, str] = {}
    for number, shard in enumerate(_shards(shape, device)):
        named = {f"model.transformer.{name}.weight": weight for name, weight in shard.items()}
        save_file(named, folder / (file := f"model-{number}.safetensors"), {"format": "pt"})
        files |= dict.fromkeys(named, file)
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def write_modernbert(folder: Path) -> Path:
    """A tiny one with the same words, for its local attention. It needs no download."""
    size = SHAPES["tiny"][3]
    config = ModernBertConfig(
        **{"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2},
        **{f"{name}_token_id": None for name in ("pad", "bos", "eos", "cls", "sep")},
        vocab_size=size,
        num_hidden_layers=2,
        initializer_range=0.2,
        mask_token_id=_write_tokenizer(folder, size),
    )
    torch.manual_seed(0)
    ModernBertForMaskedLM(config).save_pretrained(folder)
    return folder


def write_adapter(folder: Path, shape: str) -> Path:
    weights: Weights = {}
    for layer in range(SHAPES[shape][0]):
        for name, (outputs, inputs) in _projections(shape).items():
            stem = f"base_model.model.model.transformer.blocks.{layer}.{name}"
            weights[f"{stem}.lora_A.weight"] = _random(_RANK, inputs, "cpu")
            weights[f"{stem}.lora_B.weight"] = _random(outputs, _RANK, "cpu") / 8
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / WEIGHTS)
    config = {"peft_type": "LORA", "r": _RANK, "lora_alpha": _RANK}
    (folder / CONFIG).write_text(json.dumps(config))
    return folder


def _write_tokenizer(folder: Path, size: int) -> int:
    """Gives the mask's id."""
    words = ["a", *(f"w{n}" for n in range(size - len(_CONTROLS) - 1)), *_CONTROLS]
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(_CONTROLS)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>").save_pretrained(folder)
    return words.index("<|mdm_mask|>")


def _shards(shape: str, device: str) -> Iterator[Weights]:
    layers, width, _, size = SHAPES[shape]
    torch.manual_seed(0)
    ones = torch.ones(width, dtype=torch.bfloat16)
    head = _random(size, width, device)
    head[-len(_CONTROLS) :] = 0  # So that no answer ends early.
    yield {"wte": _random(size, width, device) * width**0.5, "ff_out": 5 * head, "ln_f": ones}
    for layer in range(layers):
        block = {name: _random(*sizes, device) for name, sizes in _projections(shape).items()}
        block |= {"attn_norm": ones.clone(), "ff_norm": ones.clone()}
        yield {f"blocks.{layer}.{name}": weight for name, weight in block.items()}


def _projections(shape: str) -> dict[str, tuple[int, int]]:
    _, width, inner, _ = SHAPES[shape]
    attention = dict.fromkeys(("q_proj", "k_proj", "v_proj", "attn_out"), (width, width))
    return attention | {
        "ff_proj": (inner, width),
        "up_proj": (inner, width),
        "ff_out": (width, inner),
    }


def _random(outputs: int, inputs: int, device: str) -> torch.Tensor:
    return (torch.randn(outputs, inputs, device=device) * inputs**-0.5).bfloat16().cpu()
