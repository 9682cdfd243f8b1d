"""The backbone families: what differs between them is data in one row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graftlab.engine.errors import InputError
from graftlab.engine.sampler import Sampler

DEFAULT_MODEL = "answerdotai/ModernBERT-base"


@dataclass(frozen=True)
class Family:
    name: str
    # The transformers class that runs the weights, so that no remote code is needed.
    stock_class: str
    preset: Sampler
    lora_targets: tuple[str, ...]
    # Pads a gap that ends early. No backbone writes it before Graft-SFT teaches it to.
    filler: str
    # The tokens that end an answer: end of turn, then end of text.
    end_tokens: tuple[str, ...] = ()
    # Without a chat template: the text before the prompt, after it, and after the canvas.
    frame: tuple[str, str, str] | None = None
    tokenizer_class: str = "PreTrainedTokenizerFast"
    config_names: Mapping[str, str] = field(default_factory=dict)
    weight_names: Mapping[str, str] = field(default_factory=dict)
    shifts_logits: bool = False
    has_image_codes: bool = False

    @property
    def is_decoder(self) -> bool:
        return self.stock_class.endswith("ForCausalLM")


_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_PAPER = Sampler(decoder="focore-a", steps=128, block_length=32, temperature=0.5)
_BLOCK = r"^model\.transformer\.blocks\.(\d+)\."

MODERNBERT = Family(
    name="ModernBERT",
    stock_class="ModernBertForMaskedLM",
    preset=Sampler(
        decoder="focore-a",
        block_length=8,
        temperature=0.5,
        frequency_penalty=0.5,
        copy_penalty=1.0,
        suppress_tags=True,
        focore_cache="dual",
    ),
    lora_targets=("Wqkv", "Wo", "Wi"),
    filler="[PAD]",
    frame=("[CLS]Question:", "\nAnswer:", "[SEP]"),
)
LLADA = Family(
    name="LLaDA",
    stock_class="LlamaForCausalLM",
    preset=_PAPER,
    lora_targets=_PROJECTIONS,
    filler="<|reserved_token_0|>",
    end_tokens=("<|eot_id|>", "<|endoftext|>"),
    config_names={
        "n_layers": "num_hidden_layers",
        "d_model": "hidden_size",
        "n_heads": "num_attention_heads",
        "n_kv_heads": "num_key_value_heads",
        "mlp_hidden_size": "intermediate_size",
        "embedding_size": "vocab_size",
        "max_sequence_length": "max_position_embeddings",
        "weight_tying": "tie_word_embeddings",
    },
    weight_names={
        r"^model\.transformer\.wte": "model.embed_tokens",
        r"^model\.transformer\.ln_f": "model.norm",
        r"^model\.transformer\.ff_out": "lm_head",
        _BLOCK + "attn_norm": r"model.layers.\1.input_layernorm",
        _BLOCK + "ff_norm": r"model.layers.\1.post_attention_layernorm",
        _BLOCK + "q_proj": r"model.layers.\1.self_attn.q_proj",
        _BLOCK + "k_proj": r"model.layers.\1.self_attn.k_proj",
        _BLOCK + "v_proj": r"model.layers.\1.self_attn.v_proj",
        _BLOCK + "attn_out": r"model.layers.\1.self_attn.o_proj",
        _BLOCK + "ff_proj": r"model.layers.\1.mlp.gate_proj",
        _BLOCK + "up_proj": r"model.layers.\1.mlp.up_proj",
        _BLOCK + "ff_out": r"model.layers.\1.mlp.down_proj",
    },
)
MMADA = replace(LLADA, name="MMaDA", has_image_codes=True)
A2D_QWEN3 = Family(
    name="a2d-Qwen3",
    stock_class="Qwen3ForCausalLM",
    preset=replace(_PAPER, schedule="rounded"),
    lora_targets=_PROJECTIONS,
    filler="<|fim_pad|>",
    end_tokens=("<|im_end|>", "<|endoftext|>"),
    tokenizer_class="Qwen2Tokenizer",
)
DREAM = replace(
    A2D_QWEN3,
    name="Dream",
    stock_class="Qwen2ForCausalLM",
    preset=replace(
        _PAPER,
        block_length=None,
        temperature=0.7,
        top_p=0.95,
        remasking="maskgit_plus",
        schedule="dream",
    ),
    shifts_logits=True,
)

_BY_MODEL_TYPE = {
    "modernbert": MODERNBERT,
    "llada": LLADA,
    "mmada": MMADA,
    "dream": DREAM,
    "a2d-qwen3": A2D_QWEN3,
}


def family_of(config: Mapping[str, Any], model: str) -> Family:
    model_type = str(config.get("model_type", "unknown"))
    family = _BY_MODEL_TYPE.get(model_type.lower())
    if family is None:
        names = ", ".join(known.name for known in _BY_MODEL_TYPE.values())
        raise InputError(
            f"{model} is a {model_type} model, which graftlab cannot denoise with. "
            f"Choose a model of one of these families: {names}."
        )
    return MMADA if family is LLADA and "codebook_size" in config else family
