"""The CPU's int8 layers, against float32."""

import pytest
import torch

from graftlab import Engine
from graftlab.engine.model.families import SMALL_MODEL
from graftlab.engine.model.int8 import Int8Gradient, Int8Product, has_int8
from graftlab.engine.model.precision import choose_precision

pytestmark = pytest.mark.skipif(not has_int8(), reason="this CPU has no fast int8 in oneDNN")


def normal(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def error(ours, exact):
    return float((ours - exact).norm() / exact.norm())


@pytest.mark.parametrize("width", [7, 48, 256])
def test_a_product_is_close_at_any_width(width):
    weight, bias, inputs = normal(40, width), normal(40), normal(2, 5, width)
    assert error(Int8Product(weight, bias)(inputs), inputs @ weight.T + bias) < 0.02


def test_an_outlier_does_not_swamp_its_token():
    weight, inputs = normal(64, 256), normal(9, 256)
    weight[:, 3], inputs[:, 3] = 0, 60
    exact, unrotated = inputs @ weight.T, (inputs * 127 / 60).round() * 60 / 127 @ weight.T
    assert error(Int8Product(weight)(inputs), exact) < error(unrotated, exact) / 2


def test_the_largest_values_do_not_overflow():
    weight = torch.zeros(4, 64).index_fill(1, torch.tensor([0, 32]), 1)  # even, once rotated
    assert error(Int8Product(weight)(weight), weight @ weight.T) < 1e-4


def test_a_token_does_not_depend_on_its_neighbours():
    product, inputs = Int8Product(normal(64, 128)), normal(6, 128)
    inputs[1], inputs[2] = 1000 * inputs[1], 0
    together = product(inputs)
    assert torch.allclose(together[:1], product(inputs[:1]), atol=1e-4)
    assert together[2].abs().max() < 1e-6


def test_the_gradient_is_close():
    weight, inputs, above = normal(96, 64), normal(5, 64).requires_grad_(), normal(5, 96)
    Int8Gradient.apply(Int8Product(weight), Int8Product(weight.T), inputs).backward(above)
    assert error(inputs.grad, above @ weight) < 0.02


@pytest.mark.parametrize(
    ("dtype", "parameters", "expected"),
    [("auto", 4e8, "int8 (float32)"), ("float32", 4e8, "float32"), ("auto", 1e6, "float32")],
)
def test_auto_takes_int8_for_a_sizeable_model_with_no_dtype(dtype, parameters, expected):
    assert str(choose_precision("auto", dtype, int(parameters), "cpu")) == expected


def test_a_real_model_keeps_its_predictions():
    exact, fast = (Engine.load(SMALL_MODEL, kind, "float32") for kind in ("none", "int8"))
    vocabulary = exact.backbone.vocabulary
    ids = vocabulary.encode_prompt("Why is ice cold?") + vocabulary.encode(" Ice takes heat away.")
    ids += [vocabulary.mask_id] * 12 + vocabulary.closing_ids
    wanted, got = (e.logits(ids, adapter="starter").log_softmax(-1) for e in (exact, fast))
    assert 0 < (wanted.exp() * (wanted - got)).sum(-1).mean() < 0.03
