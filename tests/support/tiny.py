"""A tiny ModernBERT with random weights and the real tokenizer, and adapters for it."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoTokenizer, ModernBertConfig, ModernBertForMaskedLM

from graftlab.engine.model.checkpoint import find_checkpoint
from graftlab.engine.model.families import SMALL_MODEL


def save_tiny_model(folder, *, favoured=()):
    """`favoured` tokens get a large bias. Ids from 50,368 up are not in the tokenizer."""
    real = find_checkpoint(SMALL_MODEL, weights=False).folder
    tokenizer = AutoTokenizer.from_pretrained(real)
    config = ModernBertConfig(
        vocab_size=50_400,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    model = ModernBertForMaskedLM(config)
    for token in favoured:
        token_id = token if isinstance(token, int) else tokenizer.convert_tokens_to_ids(token)
        model.decoder.bias.data[token_id] = 40.0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_adapter(model_folder, folder, *, seed=1, trained=True, **options):
    torch.manual_seed(seed)
    options = {"r": 4, "target_modules": ["Wqkv", "Wo", "Wi"], **options}
    config = LoraConfig(init_lora_weights=not trained, **options)
    model = get_peft_model(ModernBertForMaskedLM.from_pretrained(model_folder), config)
    model.save_pretrained(folder)
    return folder
