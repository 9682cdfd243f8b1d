"""Which step an engine takes on a GPU, and what it says. The device and the clock are pretend."""

import logging

import pytest
import torch
from pretend_device import moved, pretend_gpu
from random_llada import write_model

from graftlab import Engine, InputError, Sampler
from graftlab.engine.decoding.gpu import choice, padded_pass
from graftlab.engine.model.backbone import load_backbone

FASTER = {"packed": 4, "padded": 3, "captured": 2, "compiled": 1}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llada"), "tiny")


@pytest.fixture
def gpu():
    with pretend_gpu() as device:
        yield device


@pytest.fixture
def start(model, gpu, monkeypatch, caplog):
    """Load an engine on a device where each step's trial takes the given seconds."""
    caplog.set_level(logging.INFO, "graftlab")
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr(choice, "_LENGTHS", (14, 12))
    monkeypatch.setattr(choice, "_BLOCK", range(2, 8))

    def load(seconds=FASTER, trial=choice._trial):
        monkeypatch.setattr(choice, "_trial", lambda r: (seconds[r.step_name], trial(r)[1]))
        return Engine(moved(load_backbone(model, "none", "float32")))

    return load


@pytest.mark.parametrize(
    ("seconds", "step", "level"),
    [
        (FASTER, "compiled", "INFO"),
        (FASTER | {"compiled": 1.99}, "captured", "WARNING"),
        (FASTER | {"packed": 0.5}, "packed", "WARNING"),
    ],
)
def test_a_step_is_taken_only_where_it_is_faster(start, caplog, seconds, step, level):
    assert start(seconds, lambda _: (None, torch.eye(2))).step_name == step
    said = caplog.records[-1]
    assert said.levelname == level and said.message.startswith(f"Using the {step} step.")


def test_a_step_with_other_logits_is_left_off(start, monkeypatch, caplog):
    monkeypatch.setattr(padded_pass, "attention_mask", lambda *_: None)
    monkeypatch.setenv("GRAFTLAB_STEP", "padded")
    assert start().step_name == "packed"
    assert "The padded step's logits are off by" in caplog.text


def test_a_graph_that_ignores_its_new_inputs_is_left_off(start, monkeypatch, caplog):
    monkeypatch.setenv("GRAFTLAB_STEP", "captured")
    replay, done = torch.cuda.CUDAGraph.replay, []
    once = lambda graph: graph in done or (done.append(graph), replay(graph))  # noqa: E731
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", once)
    assert start().step_name == "packed"
    assert "The captured step's logits are off by" in caplog.text


def test_a_failing_compiler_leaves_the_captured_step(start, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("No C compiler\nand a long report")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    assert start().step_name == "captured"
    assert "The compiled step failed (RuntimeError: No C compiler), and" in caplog.text


def test_a_capture_that_fails_later_costs_no_answer(start, monkeypatch, caplog):
    monkeypatch.setenv("GRAFTLAB_STEP", "captured")
    engine, sampler = start(FASTER | {"captured": 9}), Sampler(cache="dual", temperature=1)
    expected = engine.generate("w1", "{6}", sampler=sampler).token_ids
    assert engine.step_name == "captured"
    engine._runner.padded._drop_graphs()
    with engine.backbone.model.model.embed_tokens.register_forward_hook(
        lambda _module, _inputs, output: None if output.sum().item() else output
    ):
        assert engine.generate("w1", "{6}", sampler=sampler).token_ids == expected
    assert engine.step_name == "padded" and "The captured step failed" in caplog.text


def test_zero_gpu_runs_nothing_at_load_and_never_compiles(start, gpu, monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.setenv("GRAFTLAB_STEP", "compiled")
    monkeypatch.setattr(torch, "compile", lambda *_, **__: pytest.fail("It compiled."))
    engine = start()
    assert gpu.operations.total() == 0
    engine.generate("w1", "{4}")
    assert (engine.step_name, gpu.operations["replay"]) == ("padded", 0)


def test_a_cpu_keeps_the_packed_step_and_a_misspelt_one_is_refused(model, monkeypatch):
    assert Engine.load(model).step_name == "packed"
    monkeypatch.setenv("GRAFTLAB_STEP", "fast")
    with pytest.raises(InputError, match="GRAFTLAB_STEP must be auto or one of packed"):
        Engine.load("no/such-model")
