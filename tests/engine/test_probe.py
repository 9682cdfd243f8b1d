"""The attention bias and Anchor Mass."""

import json
from itertools import pairwise

import pytest
import torch
from random_llada import write_adapter, write_model

from graftlab import Engine, Sampler
from graftlab.cli import main
from graftlab.engine.canvas.generation import Generation
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.families import SMALL_MODEL
from graftlab.engine.probe import point_at

CANVAS = "{4}<literal>Bees dance.</literal>{4}"
ORACLES = ["llada", "mmada", "dream", "a2d-qwen3"]


def check_sweep(engine):
    def answer(**settings):
        return engine.generate("Why?", CANVAS, sampler=Sampler(steps=2, **settings))

    answers = [answer(anchor_bias=alpha, probe=True) for alpha in (-2, 0, 2, 4, 10)]
    assert answers[1].token_ids == answer().token_ids != answers[-1].token_ids
    assert all(0 < low.anchor_mass < high.anchor_mass <= 1 for low, high in pairwise(answers))


@pytest.mark.parametrize("family", ORACLES)
def test_mass_rises_with_alpha_and_zero_changes_nothing(shared, family):
    check_sweep(Engine.load(shared / "oracle" / family, "none", "float32"))


def test_mass_rises_with_alpha_on_the_real_model():
    check_sweep(Engine.load(SMALL_MODEL, dtype="float32"))


@pytest.mark.parametrize("family", ORACLES)
def test_bias_and_mass_are_those_of_the_stock_eager_attention(shared, family):
    folder, alpha = shared / "oracle" / family, 1.5
    engine = Engine.load(folder, "none", "float32")
    sampler = Sampler(steps=1, anchor_bias=alpha, probe=True)
    start = next(engine.stream("Why?", CANVAS, [None], 0, sampler))[0].generation.token_ids
    stock = load_backbone(folder, "none", "float32")
    stock.model.set_attn_implementation("eager")
    ids = stock.tensor(start)
    masks = (ids == stock.vocabulary.mask_id).nonzero()[:, 0]
    anchor = slice(masks[3] + 1, masks[4])
    bias = torch.zeros(1, 1, len(ids), len(ids), device=ids.device)
    bias[..., anchor] = alpha
    layers = stock.model(ids[None], attention_mask=bias, output_attentions=True).attentions
    expected = [float(layer[0, :, masks, anchor].sum(-1).mean()) for layer in layers]
    [masses] = engine.generate("Why?", CANVAS, sampler=sampler).anchor_masses
    assert masses == pytest.approx(expected, abs=1e-4)


def test_the_map_is_graft_minus_vanilla_along_each_one_s_own_steps():
    vanilla = Generation((), anchor_masses=tuple((0.1, step / 100) for step in range(11)))
    graft = Generation((), anchor_masses=tuple((0.3, step / 10) for step in range(6)))
    point = point_at(2, [vanilla], [graft])
    assert (point.vanilla, point.graft) == pytest.approx((0.075, 0.275))
    assert point.difference[0] == pytest.approx([0.2] * 6)
    assert point.difference[1] == pytest.approx([0, 0.08, 0.16, 0.24, 0.32, 0.4])


def test_the_command_prints_the_sweep_and_the_map(tmp_path, capsys):
    model, adapter = write_model(tmp_path / "m", "tiny"), write_adapter(tmp_path / "a", "tiny")
    command = ["probe", "--model", str(model), "--prompt", "w1", "--alpha", "0", "3"]
    assert main([*command, "--canvas", CANVAS, "--adapter", str(adapter), "--json"]) == 0
    low, high = json.loads(capsys.readouterr().out)["points"]
    assert low["vanilla"] != low["graft"] < high["graft"]
    assert (len(low["difference"]), len(low["difference"][0])) == (2, 6)
    assert main([*command, "--canvas", CANVAS]) == 0
    table = capsys.readouterr().out
    assert f"{high['vanilla']:.3f}" in table
    assert "no adapter" in table
    for flags, words in [
        (["--canvas", "{4}"], "no anchor to probe"),
        (["--canvas", CANVAS, "--alpha", "nan"], "anchor_bias must be"),
        (["--canvas", CANVAS, "--set", "cache=dual"], "sets cache itself"),
    ]:
        assert main([*command, *flags]) == 2
        assert words in capsys.readouterr().err
