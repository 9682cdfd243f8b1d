"""The private parts of transformers and bitsandbytes that the engine leans on.

If an upgrade changed one, the engine would still answer, wrongly or slowly, with no error.
"""

import pytest
import torch

from graftlab import Engine, Sampler


def random_ids(count, below):
    return torch.randint(5, below, (count,), generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("length", [65, 66, 240])
def test_packed_attention_slides_as_modernbert_does(tiny_engine, length):
    """`_attn_implementation`, and the meaning of the `sliding_window` that a layer passes on.

    A local layer sees 64 tokens to each side, so 66 is the least length at which it hides any.
    """
    model, ids = tiny_engine.backbone.model, random_ids(length, 50_000)
    assert model.config.local_attention == 128 and "sliding_attention" in model.config.layer_types
    masked = [*range(0, length - 1, 8), length - 1]
    ids[masked] = tiny_engine.backbone.vocabulary.mask_id
    passes = []

    def keep(_model, _arguments, inputs, output):
        passes.append((inputs["input_ids"].shape, output.logits[0].clone()))

    with model.register_forward_hook(keep, with_kwargs=True):
        tiny_engine.denoise(ids.tolist(), Sampler(steps=1))
    [(shape, packed)] = passes
    assert shape == (length, 1)  # a batch of single tokens, which only packed attention joins
    torch.testing.assert_close(packed, tiny_engine.logits(ids)[masked], atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", ["llada", "dream"])
@pytest.mark.parametrize("padding", [0, 3])
def test_a_stock_decoder_class_sees_later_tokens(shared, family, padding):
    """The config's `is_causal`. Padding takes another path through the attention."""
    engine = Engine.load(shared / "oracle" / family, dtype="float32")
    rows = random_ids(12, 50).repeat(2, 1)
    rows[1, 8] += 1
    shown = (torch.arange(12) < 12 - padding).repeat(2, 1)
    first, second = engine.logits(rows, shown if padding else None)
    assert not torch.allclose(first[2], second[2], atol=1e-5)


@pytest.mark.parametrize("family", ["llada", "dream"])
def test_the_fused_norm_replaces_the_stock_one(shared, family, monkeypatch):
    """The norms are found by the names of their classes."""
    engine, calls, fused = Engine.load(shared / "oracle" / family), [], torch.rms_norm
    monkeypatch.setattr(torch, "rms_norm", lambda *given: calls.append(given) or fused(*given))
    engine.logits(random_ids(4, 50))
    assert len(calls) > 2 * engine.backbone.model.config.num_hidden_layers


def test_nf4_weights_are_not_repacked_by_a_forward_pass(tiny_model, monkeypatch):
    """`support_avx512bf16_for_cpu`. Gradients through repacked weights are wrong."""
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: True)
    engine = Engine.load(tiny_model, "nf4", "float32")
    layers = [m for m in engine.backbone.model.modules() if type(m).__name__ == "Linear4bit"]
    before = [layer.weight.data.clone() for layer in layers]
    engine.logits(random_ids(4, 50))
    assert {layer.support_avx512bf16_for_cpu for layer in layers} == {False}
    assert all(map(torch.equal, before, (layer.weight.data for layer in layers)))
