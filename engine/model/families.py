"""The backbone families: what differs between them is data in one row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from ..common.errors import InputError
from .sampler import Sampler

DEFAULT_MODEL = "answerdotai/ModernBERT-large"
SMALL_MODEL = "answerdotai/ModernBERT-base"
GPU_MODEL = "GSAI-ML/LLaDA-8B-Instruct"


@dataclass(frozen=True)
class Family:
    name: str
    # The transformers class that runs the weights, so that no remote code is needed.
    stock_class: str
    preset: Sampler
    # Empty for every linear layer below the head, which loading then fills in.
    lora_targets: tuple[str, ...]
    # Pads a gap that ends early. No backbone writes it before Graft-SFT teaches it to.
    # None takes the tokenizer's unknown token.
    filler: str | None
    # The tokens that end an answer: end of turn, then end of text. Failing those, a decoder's
    # tokenizer names its own.
    end_tokens: tuple[str, ...] = ()
    # For a checkpoint whose config and tokenizer name no mask token.
    mask_id: int | None = None
    # Without a chat template: the text before the prompt, after it, and after the canvas.
    frame: tuple[str, str, str] | None = None
    ignores_chat_template: bool = False
    tokenizer_class: str = "PreTrainedTokenizerFast"
    config_names: Mapping[str, str] = field(default_factory=dict)
    weight_names: Mapping[str, str] = field(default_factory=dict)
    # Options of the authors' code that the stock class lacks, with the one value that it matches.
    fixed_options: Mapping[str, Any] = field(default_factory=dict)
    shifts_logits: bool = False
    has_image_codes: bool = False

    @property
    def is_generic(self) -> bool:
        """Whether all that is known of it comes from transformers and the checkpoint."""
        return self.tokenizer_class == "AutoTokenizer"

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
        temperature=0.3,
        frequency_penalty=0.5,
        copy_penalty=1.0,
        suppress_tags=True,
        focore_extra=2,
        focore_cache="open",
        focore_refresh=3,
        focore_guide_below=0.35,
    ),
    lora_targets=("Wqkv", "Wo", "Wi"),
    filler="[PAD]",
    frame=("[CLS]Question:", "\nAnswer:", "[SEP]"),
)
# Its starter trained for fewer steps than the small one's, and needs guidance more often.
MODERNBERT_LARGE = replace(
    MODERNBERT,
    preset=MODERNBERT.preset.but(
        frequency_penalty=0.6, phrase_bonus=3.0, focore_floor=0.6, focore_guide_below=0.6
    ),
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
    fixed_options={
        "block_type": "llama",
        "activation_type": "silu",
        "layer_norm_type": "rms",
        "rope": True,
        "alibi": False,
        "input_emb_norm": False,
        "scale_logits": False,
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
# Its authors' scripts replace the template with this one, which has one newline after a header.
MMADA = replace(
    LLADA,
    name="MMaDA",
    frame=(
        "<|startoftext|><|start_header_id|>user<|end_header_id|>\n",
        "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n",
        "",
    ),
    ignores_chat_template=True,
    has_image_codes=True,
)
ILLADA = Family(
    name="iLLaDA",
    stock_class="LlamaForCausalLM",
    preset=_PAPER,
    lora_targets=_PROJECTIONS,
    filler=None,
    mask_id=5,
    fixed_options={"layer_norm_eps": None},
)
A2D_QWEN3 = Family(
    name="a2d-Qwen3",
    stock_class="Qwen3ForCausalLM",
    preset=replace(_PAPER, schedule="rounded"),
    lora_targets=_PROJECTIONS,
    filler="<|fim_pad|>",
    end_tokens=("<|im_end|>", "<|endoftext|>"),
    tokenizer_class="Qwen2Tokenizer",
)
A2D_QWEN2 = replace(A2D_QWEN3, name="a2d-Qwen2", stock_class="Qwen2ForCausalLM")
A2D_LLAMA = replace(
    A2D_QWEN3,
    name="a2d-Llama",
    stock_class="LlamaForCausalLM",
    filler="<|reserved_special_token_0|>",
    end_tokens=("<|eot_id|>", "<|end_of_text|>"),
    tokenizer_class="PreTrainedTokenizerFast",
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
    "illada": ILLADA,
    "dream": DREAM,
    "a2d-qwen3": A2D_QWEN3,
    "a2d-qwen2": A2D_QWEN2,
    "a2d-llama": A2D_LLAMA,
}
_BLOCK_CAUSAL = ("llada2", "sdar", "fast_dllm")


def family_of(config: Mapping[str, Any], model: str) -> Family:
    model_type = str(config.get("model_type", "unknown"))
    # A bd3lm's config is the same as its mdlm sibling's, so only its name tells it.
    sibling = model_type.startswith("a2d") and "bd3lm" in PurePath(model).name.lower()
    if sibling or model_type.lower().startswith(_BLOCK_CAUSAL):
        raise InputError(
            f"{model} is block-causal: it sees no later block, and so no anchor that lies ahead. "
            f"Choose {'its mdlm sibling' if sibling else GPU_MODEL}."
        )
    family = _BY_MODEL_TYPE.get(model_type.lower()) or _masked_lm(model_type, config)
    if family is None:
        names = ", ".join(known.name for known in _BY_MODEL_TYPE.values())
        raise InputError(
            f"{model} is a {model_type} model, which graftlab cannot denoise with. "
            f"Choose a masked language model, such as BERT, or one of these: {names}."
        )
    _check_options(family, config, model)
    if is_modernbert_large(config):
        return MODERNBERT_LARGE
    return MMADA if family is LLADA and "codebook_size" in config else family


def is_modernbert_large(config: Mapping[str, Any]) -> bool:
    return config.get("model_type") == "modernbert" and config.get("hidden_size") == 1024


def _check_options(family: Family, config: Mapping[str, Any], model: str) -> None:
    """Refuse what shares a family's `model_type`, and would run wrongly on its stock class."""
    if family.is_decoder and (config.get("num_experts") or config.get("num_local_experts")):
        raise InputError(
            f"{model} is a mixture of experts, which is not supported. "
            f"Choose a dense model, such as {GPU_MODEL}."
        )
    for option, value in family.fixed_options.items():
        if config.get(option, value) != value:
            raise InputError(
                f"{model} has {option} {config[option]}, and graftlab runs {family.name} only "
                f"with {value}. Choose a checkpoint of the released architecture."
            )


def _masked_lm(model_type: str, config: Mapping[str, Any]) -> Family | None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    stock = MODEL_FOR_MASKED_LM_MAPPING_NAMES.get(model_type)
    causal = any(config.get(key) for key in ("is_decoder", "is_encoder_decoder", "causal"))
    if not stock or causal or stock.endswith("ForConditionalGeneration"):
        return None
    # The filler is not the padding token, because RoBERTa leaves that out when it counts positions.
    preset = MODERNBERT.preset.but(focore_cache=None, focore_refresh=None, focore_guide_below=1.0)
    return Family(model_type, stock, preset, (), filler=None, tokenizer_class="AutoTokenizer")
