"""Adapters that peft wrote on the authors' module names, and ours under peft on those names."""

import json
import runpy
import shutil

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file

from graftlab import Engine, InputError, Sampler
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.lora_files import save_adapter, trainable_adapter

IDS = torch.arange(5, 17)[None]


@pytest.fixture(scope="module")
def twin(shared):
    """LLaDA and Dream in plain torch, with their authors' module names."""
    return runpy.run_path(str(shared / "cases" / "tools" / "twin.py"))


@pytest.fixture(scope="module")
def engines(shared):
    return {name: Engine.load(shared / "oracle" / name) for name in ("llada", "dream")}


def assert_close(logits, expected):
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)


def test_a_lora_on_the_output_head_gives_peft_s_logits_to_its_own_rows_only(engines, shared):
    engine, adapter = engines["llada"], shared / "cases" / "adapter-on-head" / "adapter"
    expected = load_file(adapter / "expected.safetensors")
    assert_close(engine.logits(expected["input_ids"], adapter=adapter), expected["logits"])
    sampler = Sampler(cfg_scale=1, temperature=1)
    alone = [engine.generate("Why?", "{9}", side, 0, sampler).token_ids for side in (None, adapter)]
    assert [side.token_ids for side in engine.compare("Why?", "{9}", 0, adapter, sampler)] == alone


@pytest.mark.parametrize("case", ["adapter-on-head", "dpo-parent-llada-names"])
def test_their_adapter_can_be_trained_on_and_goes_back_to_them(shared, twin, tmp_path, case):
    adapter = shared / "cases" / case / "adapter"
    expected = load_file(adapter / "expected.safetensors")
    backbone = load_backbone(shared / "oracle" / "llada", "none", "float32")
    model = trainable_adapter(backbone, adapter)
    logits = model(expected["input_ids"]).logits
    assert logits.requires_grad
    assert_close(logits, expected["logits"])
    save_adapter(backbone, model, tmp_path)
    theirs = PeftModel.from_pretrained(twin["load"]("llada"), tmp_path)
    assert_close(theirs(expected["input_ids"]), expected["logits"])


@pytest.mark.filterwarnings("error:Found missing adapter keys")
@pytest.mark.parametrize("family", ["llada", "dream"])
def test_our_adapter_works_under_peft_and_the_earlier_names_still_load(
    shared, engines, twin, tmp_path, family
):
    backbone = load_backbone(shared / "oracle" / family, "none", "float32")
    targets = list(backbone.checkpoint.family.lora_targets)
    sizes = {"r": 4, "rank_pattern": {"down_proj": 2}, "alpha_pattern": {"o_proj": 3}}
    torch.manual_seed(0)
    config = LoraConfig(target_modules=targets, init_lora_weights=False, use_rslora=True, **sizes)
    model = get_peft_model(backbone.model, config)
    save_adapter(backbone, model, tmp_path / "new")
    model.save_pretrained(tmp_path / "earlier", save_embedding_layers=False)
    expected = PeftModel.from_pretrained(twin["load"](family), tmp_path / "new")(IDS)
    assert (expected - twin["load"](family)(IDS)).abs().max() > 1
    for folder in ("new", "earlier"):
        assert_close(engines[family].logits(IDS, adapter=tmp_path / folder), expected)
        again = load_backbone(shared / "oracle" / family, "none", "float32")
        trainable_adapter(again, tmp_path / folder)
        assert_close(again.logits_at({"input_ids": IDS}, [range(12)]), expected[0])


def test_a_saved_copy_of_the_head_is_accepted_only_while_unchanged(engines, twin, tmp_path):
    ids, expected = twin["write_adapter"]("dream", tmp_path, target_modules=["lm_head", "q_proj"])
    path, key = tmp_path / "adapter_model.safetensors", "base_model.model.lm_head.base_layer.weight"
    weights = load_file(path) | {key: twin["load"]("dream").lm_head.weight.detach()}
    save_file(weights, path)
    assert_close(engines["dream"].logits(ids, adapter=tmp_path), expected)
    changed = shutil.copytree(tmp_path, tmp_path / "changed")
    save_file(weights | {key: weights[key] + 1e-3}, changed / path.name)
    with pytest.raises(InputError, match="output head's own weights"):
        engines["dream"].logits(ids, adapter=changed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"modules_to_save": ["lm_head"]}, "output head's own weights"),
        ({"modules_to_save": ["norm"]}, "whole weights"),
        ({"target_modules": ["embed_tokens"]}, "the embeddings"),
        ({"bias": "all"}, "biases"),
        ({"lora_bias": True}, "biases"),
    ],
    ids=range(5),
)
def test_what_is_more_than_a_lora_is_refused_with_its_cause(
    engines, twin, tmp_path, options, words
):
    twin["write_adapter"]("dream", tmp_path, **{"target_modules": ["q_proj"], **options})
    with pytest.raises(InputError, match=f"also changes .*{words}.*merge_and_unload"):
        engines["dream"].logits(IDS, adapter=tmp_path)


@pytest.mark.parametrize("start", ["pissa", "pissa_niter_4", "olora", "loftq", "corda"])
def test_an_adapter_of_a_rewritten_backbone_is_refused(engines, shared, tmp_path, start):
    source = shared / "cases" / "adapter-rewrites-base" / "adapter"
    shutil.copyfile(source / "adapter_model.safetensors", tmp_path / "adapter_model.safetensors")
    config = json.loads((source / "adapter_config.json").read_text())
    (tmp_path / "adapter_config.json").write_text(json.dumps(config | {"init_lora_weights": start}))
    with pytest.raises(InputError, match=f"init_lora_weights={start}.*Convert it to a plain LoRA"):
        engines["dream"].logits(IDS, adapter=tmp_path)
