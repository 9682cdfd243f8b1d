"""Checkpoints as other people publish them."""

import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from graftlab import Engine, InputError
from graftlab.engine.model import checkpoint, memory
from graftlab.engine.model.families import LLADA
from graftlab.engine.model.precision import Precision, choose_precision
from graftlab.engine.model.vocabulary import Vocabulary


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def copy_of(source, folder, **changes):
    """The checkpoint without its weights, and those weights."""
    weights = {k: v for p in source.glob("model*.safetensors") for k, v in load_file(p).items()}
    folder.mkdir()
    for path in source.iterdir():
        if not path.name.startswith("model"):
            shutil.copyfile(path, folder / path.name)
    change_json(folder / "config.json", **changes)
    return folder, weights


def vocabulary_of(folder):
    return Vocabulary(checkpoint.find_checkpoint(folder, weights=False))


def prompt_of(folder):
    vocabulary = vocabulary_of(folder)
    return vocabulary.tokenizer.decode(vocabulary.encode_prompt("Why?"))


@pytest.mark.parametrize(
    ("model_type", "twin"), [("illada", "llada"), ("a2d-llama", "llada"), ("a2d-qwen2", "dream")]
)
def test_a_family_gives_the_logits_of_the_same_network_under_other_names(
    shared, tmp_path, model_type, twin
):
    source = shared / "oracle" / twin
    folder, weights = copy_of(source, tmp_path / "model", model_type=model_type)
    if twin == "llada":
        config = json.loads((folder / "config.json").read_text())
        stock = {ours: config[theirs] for theirs, ours in LLADA.config_names.items()}
        stock |= {key: config[key] for key in ("model_type", "rope_theta", "rms_norm_eps")}
        (folder / "config.json").write_text(json.dumps(stock | {"mask_token_id": 608}))
        for theirs, ours in LLADA.weight_names.items():
            weights = {re.sub(theirs, ours, key): value for key, value in weights.items()}
    save_file(weights, folder / "model.safetensors")
    oracle = load_file(source / "logits.safetensors")
    engine, shift = Engine.load(folder, "none", "float32"), int(twin == "dream")
    logits = engine.logits(oracle["input_ids"], oracle["attention_mask"]).cpu()
    real = oracle["attention_mask"].bool()[:, shift:]
    expected = oracle["logits"][:, shift:][real]
    torch.testing.assert_close(logits[:, : real.shape[1]][real], expected, atol=1e-3, rtol=0)
    assert "Bees." in engine.generate("Why?", "{3}<literal>Bees.</literal>{3}").text
    assert engine.backbone.vocabulary.end_ids


def test_illada_s_mask_is_the_one_that_its_authors_name(shared, tmp_path):
    changes = {"model_type": "illada", "mask_token_id": None}
    folder, _ = copy_of(shared / "oracle" / "llada", tmp_path / "model", **changes)
    assert vocabulary_of(folder).mask_id == 5


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"quantization_config": {"quant_method": "gptq"}}, "gptq.*--quantization nf4"),
        ({"quantization_config": {"quant_method": "awq"}}, "with awq"),
        ({"quantization_config": {"load_in_4bit": True}}, "with fp4"),
        ({"quantization": {"bits": 4}}, "an unknown method"),
        ({"num_experts": 8}, "mixture of experts"),
        ({"model_type": "llada2_moe", "num_experts": 8}, "no anchor that lies ahead"),
        ({"model_type": "sdar"}, "block-causal"),
        ({"model_type": "Fast_dLLM_Qwen"}, "block-causal"),
        ({"scale_logits": True}, "scale_logits True"),
        ({"model_type": "illada", "layer_norm_eps": 1e-5}, "layer_norm_eps"),
        ({"mask_token_id": 640}, "no mask token among"),
    ],
)
def test_what_cannot_run_is_refused_from_its_config_alone(shared, tmp_path, changes, words):
    folder, _ = copy_of(shared / "oracle" / "llada", tmp_path / "model", **changes)
    with pytest.raises(InputError, match=words):
        Engine.load(folder)


@pytest.mark.parametrize("family", ["dream", "llada"])
def test_a_checkpoint_saved_in_4_bits_is_recorded_so(shared, tmp_path, family):
    from bitsandbytes.functional import quantize_4bit

    saved = {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}
    saved["bnb_4bit_compute_dtype"] = "bfloat16"
    source = shared / "oracle" / family
    folder, weights = copy_of(source, tmp_path / "model", quantization_config=saved)
    for key in [k for k, v in weights.items() if v.ndim == 2 and re.search(r"\.\d+\.", k)]:
        weights[key], state = quantize_4bit(weights[key].float(), quant_type="nf4", blocksize=64)
        weights |= {f"{key}.{k}": v.clone() for k, v in state.as_dict(packed=True).items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    engine, ids = Engine.load(folder, dtype="float32"), list(range(5, 25))
    assert engine.describe()["precision"] == "nf4 (float32)"
    expected = Engine.load(source, "nf4", "float32").logits(ids)
    torch.testing.assert_close(engine.logits(ids), expected, atol=1e-3, rtol=0)
    with pytest.raises(InputError, match="saved in nf4"):
        Engine.load(folder, "int8")


def test_a_modernbert_with_a_chat_template_is_prompted_by_it(tiny_model, tmp_path):
    folder, _ = copy_of(tiny_model, tmp_path / "model")
    assert prompt_of(folder) == "[CLS]Question: Why?\nAnswer:"
    (folder / "chat_template.jinja").write_text("(ask)\n{{ messages[0].content }} (reply)\n\n")
    assert prompt_of(folder) == "(ask)\nWhy? (reply)\n"
    (folder / "chat_template.jinja").write_text("{{ raise_exception('No.') }}")
    with pytest.raises(InputError, match="chat template"):
        prompt_of(folder)


def test_mmada_is_prompted_as_by_its_authors_whatever_template_it_ships(shared, tmp_path):
    folder, _ = copy_of(shared / "oracle" / "mmada", tmp_path / "model")
    theirs = json.loads((shared / "oracle/llada/tokenizer_config.json").read_text())
    change_json(folder / "tokenizer_config.json", chat_template=theirs["chat_template"])
    assert prompt_of(folder) == (
        "<|startoftext|><|start_header_id|>user<|end_header_id|>\nWhy?<|eot_id|>"
        "<|start_header_id|>assistant<|end_header_id|>\n"
    )


def test_each_process_loads_onto_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    options = Precision("cuda", "bfloat16", "none").loading_options(keep=[])
    assert options["device_map"] == {"": "cuda:3"}


def test_a_card_without_bfloat16_is_neither_given_nor_advised_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_: False)
    monkeypatch.setattr(memory, "free_bytes", lambda _: 15e9)
    precision = choose_precision("none", "auto", 8 * 10**9, "cuda")
    with pytest.raises(InputError, match=r"in float16, .* nf4 --dtype float16"):
        memory.check_room("m", memory.Size(8 * 10**9, 7 * 10**9), precision)
