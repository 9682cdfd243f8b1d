"""What only a CUDA GPU can show. `scripts/gpu.py` runs these, and they download nothing."""

import warnings

import pytest
import torch
from random_llada import write_adapter, write_model

from graftlab import Engine, InputError, Sampler

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
CANVAS = "{24}<literal>w7 w8</literal>{24}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llada"), "tiny")


@pytest.mark.parametrize("quantization", ["none", "nf4", "int8"])
def test_both_sides_run_on_the_gpu_in_16_bits(model, tmp_path, quantization):
    engine = Engine.load(model, quantization)
    assert engine.describe()["device"] == "cuda"
    assert "float16" in engine.describe()["precision"]
    sampler = engine.preset.but(focore_cache="dual", anchor_bias=1)
    sides = engine.compare("w1 w2", CANVAS, 0, write_adapter(tmp_path, "tiny"), sampler)
    assert sides.vanilla.text != sides.graft.text
    assert all("w7 w8" in side.text for side in sides)


@pytest.mark.parametrize("bias", [0, 2])
def test_attention_needs_no_unfused_kernel(model, bias):
    kinds = torch.nn.attention.SDPBackend
    with torch.nn.attention.sdpa_kernel([kinds.FLASH_ATTENTION, kinds.EFFICIENT_ATTENTION]):
        sampler = Sampler(steps=4, cache="dual", anchor_bias=bias)
        assert Engine.load(model).generate("w1", CANVAS, sampler=sampler).steps == 4


def test_waits_for_the_gpu_do_not_grow_with_the_tokens_of_a_step(model):
    engine = Engine.load(model)

    def waits(canvas):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                engine.generate("w1", canvas, sampler=Sampler(steps=4, temperature=0.5))
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return len(caught)

    waits("{8}")
    assert 0 < waits("{256}") <= waits("{8}")


def test_the_engine_outlives_a_full_gpu(model):
    engine = Engine.load(model)
    grab = engine.backbone.model.register_forward_hook(lambda *_: torch.empty(2**46, device="cuda"))
    with grab, pytest.raises(InputError, match="GPU ran out of memory"):
        engine.generate("w1", CANVAS)
    assert "w7 w8" in engine.generate("w1", CANVAS).text
