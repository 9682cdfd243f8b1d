"""The model authors' reference outputs, on tiny checkpoints of each family."""

import json

import pytest
import torch
from safetensors.torch import load_file

from graftlab import Engine, Sampler


@pytest.fixture(scope="module", params=["llada", "mmada", "dream", "a2d-qwen3"])
def folder(request, shared):
    return shared / "oracle" / request.param


@pytest.fixture(scope="module")
def engine(folder):
    return Engine.load(folder, quantization="none", dtype="float32")


def test_logits_match_padded_or_not(engine, folder):
    oracle = load_file(folder / "logits.safetensors")
    logits = engine.logits(oracle["input_ids"], oracle["attention_mask"]).cpu()
    real = oracle["attention_mask"].bool()
    torch.testing.assert_close(logits[real], oracle["logits"][real], atol=1e-3, rtol=0)
    alone = engine.logits(oracle["input_ids"][:1]).cpu()
    torch.testing.assert_close(alone, oracle["logits"][:1], atol=1e-3, rtol=0)


def test_every_decode_matches(engine, folder):
    cases = json.loads((folder / "decodes.json").read_text())
    wrong = []
    for case in cases:
        sampler = Sampler(**case["settings"], schedule=case["rule"]["schedule"])
        ids = engine.denoise(case["canvas"], sampler, start=case["rule"]["block_origin"])
        if ids != case["expected"]:
            wrong.append(case["name"])
    assert len(cases) > 15
    assert wrong == []


def test_prompts_match_the_chat_template(engine, folder):
    prompts = json.loads((folder / "prompts.json").read_text())
    single = [prompt for prompt in prompts if len(prompt["messages"]) == 1]
    assert single
    for prompt in single:
        answer = engine.generate(prompt["messages"][0]["content"], "{1}")
        assert list(answer.token_ids[:-1]) == prompt["input_ids"]
