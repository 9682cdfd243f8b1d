"""The GPU's step, on a pretend device and on the CPU. It must give the packed step's answers."""

import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pretend_device import DEVICE, moved, pretend_gpu
from random_llada import SHAPES, write_adapter, write_model
from tiny import save_adapter

from graftlab import Engine, Sampler
from graftlab.engine.canvas.generation import Request
from graftlab.engine.decoding.block_cache import BlockCache, BorrowedCache
from graftlab.engine.decoding.gpu.batch import bucket, in_passes, to_batch
from graftlab.engine.decoding.gpu.padded_pass import PaddedPass
from graftlab.engine.decoding.loop import step as take_step
from graftlab.engine.decoding.model_runner import ModelRow, ModelRunner
from graftlab.engine.decoding.packed_attention import PackedRow
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.fast_layers import tune_for_inference
from graftlab.engine.model.lora import load_adapter
from graftlab.engine.probe import probe_settings

FAMILIES = ["llada", "mmada", "dream", "a2d-qwen3"]
CANVAS = "{3}<literal>w7 w8</literal>{4}"
SETTINGS = [
    {"decoder": "cfg", "anchor_bias": 2, "frequency_penalty": 0.5, "remasking": "entropy"},
    {"decoder": "focore", "focore_variant": "live", "top_p": 0.9},
    {"decoder": "focore-a", "focore_cache": "open", "focore_refresh": 2, "focore_guide_below": 0.9},
    {"decoder": "threshold", "threshold": 0.4, "cache": "dual", "temperature": 0},
    probe_settings(1.0),
]


def with_step(backbone, step):
    """Without the trial at load, which would put the packed step in the place of a wrong one."""
    tune_for_inference(backbone)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAFTLAB_STEP", "packed")
        engine = Engine(backbone)
    engine._runner.padded = None if step == "packed" else PaddedPass(backbone, step)
    return engine


def load(folder, quantization="none"):
    return load_backbone(folder, quantization, "float32")


@pytest.fixture(scope="module")
def llada(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llada")
    return write_model(folder / "model", "tiny"), write_adapter(folder / "adapter", "tiny")


@pytest.mark.parametrize("family", FAMILIES)
def test_every_decode_of_the_oracle_matches(shared, family):
    folder = shared / "oracle" / family
    engine = with_step(load(folder), "padded")
    for case in json.loads((folder / "decodes.json").read_text()):
        sampler = Sampler(**case["settings"], schedule=case["rule"]["schedule"])
        ids = engine.denoise(case["canvas"], sampler, start=case["rule"]["block_origin"])
        assert ids == case["expected"], case["name"]


@pytest.mark.parametrize(
    ("family", "step"), [("llada", "packed"), ("llada", "captured"), ("dream", "captured")]
)
def test_the_decoders_and_the_probe_give_the_cpu_s_answers_on_the_device(shared, family, step):
    folder = shared / "oracle" / family
    adapter = shared / "cases" / "adapter-on-head" / "adapter" if family == "llada" else None
    asked = [(Request("Why?", CANVAS, 1), adapter), (Request("Why not so?", CANVAS, 2), None)]
    samplers = [Sampler(block_length=4, temperature=1).but(**changes) for changes in SETTINGS]
    on_cpu = Engine.load(folder, "none", "float32")
    expected = [answer for sampler in samplers for answer in on_cpu.answer(asked, sampler)]
    with pretend_gpu() as gpu:
        engine = with_step(moved(load(folder)), step)
        answers = [answer for sampler in samplers for answer in engine.answer(asked, sampler)]
    assert (engine.step_name, gpu.operations["replay"] > 0) == (step, step == "captured")
    assert [(a.token_ids, a.forwards) for a in answers] == [
        (a.token_ids, a.forwards) for a in expected
    ]
    for answer, wanted in zip(answers[-2:], expected[-2:], strict=True):
        masses = torch.tensor(wanted.anchor_masses)
        assert masses.min() > 0
        torch.testing.assert_close(torch.tensor(answer.anchor_masses), masses, atol=1e-5, rtol=0)


def test_graphs_follow_new_adapters_and_a_growing_pool(tiny_engine, tiny_model, tmp_path):
    """On ModernBERT, whose local layers hide some keys of the longer rows."""
    names = [
        None,
        save_adapter(tiny_model, tmp_path / "a", rank_pattern={"Wi": 2}),
        save_adapter(tiny_model, tmp_path / "b", seed=2, r=3, target_modules=["Wqkv", "dense"]),
    ]

    def run(runner):
        adapters = [name and load_adapter(runner.backbone, name) for name in names]
        cache, logits = BlockCache("dual", range(2, 6)), []
        for length, numbers in [(20, (0, 1)), (20, (2, 0)), (150, (1, 2)), (20, (2, 0))]:
            first, second = (adapters[number] for number in numbers)
            for token in range(4):
                short, long = [token, *range(100, 109)], [token, *range(100, 99 + length)]
                rows = [ModelRow(short, [3], first, cache), ModelRow(long, [0, 19], second)]
                logits += [part.cpu() for part in runner.read(rows)]
        return torch.cat(logits)

    with torch.inference_mode():
        expected = run(ModelRunner(tiny_engine.backbone))
    with pretend_gpu() as gpu:
        runner = with_step(moved(load(tiny_model)), "captured")._runner
        with torch.inference_mode():
            logits = run(runner)
    assert gpu.operations["replay"] >= 10
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)


def test_a_step_of_32_layers_keeps_to_its_budget(tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "deep", (32, 128, 32, 512))
    model, adapter = write_model(tmp_path / "m", "deep"), write_adapter(tmp_path / "a", "deep")

    def cost(asked):
        sequences = [engine._sequence(request, side, None) for request, side in asked]
        for _ in range(4 if engine.step_name == "captured" else 2):
            gpu.reset()
            take_step(engine._runner, sequences)
        assert all(sequence.forwards == 2 * sequence.steps - 1 for sequence in sequences)
        assert (gpu.waits.total(), gpu.uploads <= 8) == (2, True)
        return gpu.operations.copy()

    comparison = [(Request("w1", CANVAS), side) for side in (None, adapter)]
    with pretend_gpu() as gpu:
        engine = with_step(moved(load(model)), "padded")
        one = cost(comparison)
        many = cost([(Request("w1 " * (n + 1), CANVAS, n), adapter) for n in range(16)])
        engine._runner.padded = PaddedPass(engine.backbone, "captured")
        captured = cost(comparison)
    assert one["scaled_dot_product_attention"] == many["scaled_dot_product_attention"] == 32
    assert one.total() <= 1100 and many.total() <= 1.3 * one.total()
    assert captured["replay"] == 1 and captured.total() <= 60


@pytest.mark.parametrize("family", ["llada", "modernbert"])
def test_the_whole_pass_compiles_with_no_graph_break(llada, tiny_model, tiny_adapter, family):
    model, name = llada if family == "llada" else (tiny_model, tiny_adapter)
    backbone = load(model)
    padded, adapter = PaddedPass(backbone, "padded"), load_adapter(backbone, name)
    rows = [PackedRow(backbone, [5] * 70, [1], adapter, BlockCache("dual", range(2)))]
    with torch.inference_mode():
        given = to_batch(backbone, rows, [0], padded._slots(rows)), padded._bank_for(rows)
        compiled = torch.compile(padded.hidden_states, fullgraph=True, backend="eager")
        torch.testing.assert_close(compiled(*given), padded.hidden_states(*given))


def test_one_compilation_serves_every_layer_and_shape_in_nf4(llada, monkeypatch):
    graphs, compile_ = [], torch.compile

    def note(graph, _inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", lambda f, **options: compile_(f, backend=note, **options))
    model, adapter = llada
    engine, packed = (with_step(load(model, "nf4"), step) for step in ("compiled", "packed"))
    for words, sampler in [(70, Sampler(steps=2)), (30, Sampler(steps=2, cache="dual"))]:
        given = "w1 " * words, CANVAS, adapter, 0, sampler
        assert engine.generate(*given).token_ids == packed.generate(*given).token_ids
    assert (engine.step_name, len(graphs)) == ("compiled", 2)


def test_the_slots_of_a_dropped_cache_are_used_again(llada):
    engine = with_step(load(llada[0]), "padded")
    sampler = Sampler(block_length=2, cache="dual", cfg_scale=1)
    length = len(engine.generate("w1", "{12}", sampler=sampler).token_ids)
    assert 2 * length < engine._runner.padded._pool.size < 3 * length


@given(st.integers(1, 10_000), st.sampled_from([1, 16]))
def test_a_bucket_adds_little(size, least):
    rounded = bucket(size, least)
    assert size <= rounded < size + max(least, size / 8)
    assert rounded % least == 0 and bucket(rounded, least) == rounded


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 900), st.booleans()), max_size=40))
def test_a_pass_is_never_mostly_padding_and_borrowers_come_last(sizes):
    lender = BlockCache("dual", range(0))
    rows = [PackedRow(None, [1] * size, [0]) for size, _ in sizes]
    for row, (_, borrows) in zip(rows, sizes, strict=True):
        row.cache = BorrowedCache(lender) if borrows else None
    passes = list(in_passes(rows, 8192))
    order = [row for batch in passes for row in batch]
    assert len(order) == len(set(order)) == len(rows)
    assert [bool(row.cache) for row in order] == sorted(borrows for _, borrows in sizes)
    for lengths in ([len(row.stale) for row in batch] for batch in passes):
        assert len(lengths) * max(lengths) <= min(8192, 2 * sum(lengths) + 512)


def test_the_pretend_device_refuses_what_cuda_refuses():
    with pretend_gpu() as gpu:
        there = torch.tensor([1.0, 0.0], device=DEVICE)
        assert (there[there > 0].tolist(), gpu.waits.total()) == ([1.0], 3)
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(2)
        with pytest.raises(RuntimeError, match="generator"):
            torch.rand(2, device=DEVICE, generator=torch.Generator())
        for stall in (lambda: there.sum().item(), lambda: torch.ones(2).to(DEVICE)):
            capture = torch.cuda.graph(torch.cuda.CUDAGraph())
            with pytest.raises(RuntimeError, match="captured"), capture:
                stall()
