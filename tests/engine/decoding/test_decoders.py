import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference_loop import reference_loop
from tiny import save_tiny_model

from graftlab import Engine, InputError, Sampler
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.block_cache import BlockCache, BorrowedCache
from graftlab.engine.decoding.commit import choose, plan_quotas
from graftlab.engine.decoding.guidance import FoCore, jensen_shannon
from graftlab.engine.decoding.logit_rules import copied_runs
from graftlab.engine.decoding.model_runner import ModelRow, ModelRunner
from graftlab.engine.decoding.readout import proposals
from graftlab.engine.decoding.sampling import propose, top_tokens
from graftlab.engine.model.canvas_tokens import lay_out

MASK = 50284
CANVAS = "{13}<literal>Bees dance.</literal>{11}"


def answer(engine, **settings):
    return engine.generate("Why?", CANVAS, seed=5, sampler=engine.preset.but(**settings))


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_focore_a_without_weight_or_trigger_is_plain(tiny_engine, temperature):
    plain = answer(tiny_engine, decoder="plain", temperature=temperature)
    idle = answer(tiny_engine, focore_weight=0, focore_tau=0, temperature=temperature)
    assert (idle.token_ids, idle.steps, idle.forwards) == (plain.token_ids, 24, 24)


@pytest.mark.parametrize("variant", ["frozen", "live", "random"])
def test_focore_withholds_only_committed_tokens(tiny_engine, variant):
    rows = []
    record = tiny_engine.backbone.model.register_forward_pre_hook(
        lambda _module, _args, kwargs: rows.extend(
            list(share.ids) for share in kwargs["packed_rows"]
        ),
        with_kwargs=True,
    )
    with record:
        guided = answer(tiny_engine, decoder="focore", focore_variant=variant, focore_weight=3)
    assert (guided.steps, guided.forwards, len(rows)) == (24, 47, 47)
    for step, (conditional, negative) in enumerate(zip(rows[1::2], rows[2::2], strict=True), 1):
        changed = [p for p, token in enumerate(negative) if token != conditional[p]]
        assert len(changed) == min(step, tiny_engine.preset.focore_tokens)
        assert all(negative[p] == MASK == rows[0][p] for p in changed)
    assert guided.token_ids != answer(tiny_engine, decoder="plain").token_ids


def test_focore_ranks_by_the_moving_average_of_divergence():
    focore = FoCore(Sampler(decoder="focore", focore_tokens=1), seed=0)
    focore.observe({1: {7: 1.0}, 2: {7: 1.0}})
    focore.observe({1: {7: 1.0}, 2: {8: 1.0}})
    focore.observe({1: {9: 1.0}, 2: {8: 1.0}})
    assert focore.withheld([1, 2]) == [2]
    assert focore.instability([2]) == pytest.approx(0.7)
    assert focore.instability([1]) == pytest.approx(0.3)
    assert focore.instability([]) == math.inf
    assert jensen_shannon({1: 0.5, 2: 0.5}, {1: 1.0}) == pytest.approx(0.3113, abs=1e-4)


def test_the_trigger_saves_steps(tiny_engine):
    fast = answer(tiny_engine, focore_tau=1, focore_extra=3, focore_floor=0)
    assert fast.triggers > 0
    assert fast.steps < 12


@pytest.mark.parametrize("kind", ["prefix", "dual", "open"])
def test_the_cache_is_exact_until_it_is_reused(tiny_engine, tiny_adapter, kind):
    """With blocks of one, every step is a full pass. The canvas outgrows the local attention."""
    sampler = Sampler(block_length=1, cfg_scale=1, temperature=0.5)
    canvas = "{3}" + " word" * 150 + "{3}"
    exact, cached = (
        [side.token_ids for side in tiny_engine.compare("Why?", canvas, 0, tiny_adapter, settings)]
        for settings in (sampler, sampler.but(cache=kind))
    )
    assert cached == exact


@pytest.mark.parametrize(("tau", "later"), [(1, 8), (1e-9, 30)])
def test_focore_a_reuses_the_cache_only_once_it_has_settled(tiny_engine, tau, later):
    sizes = []
    embeddings = tiny_engine.backbone.model.get_input_embeddings()
    sampler = Sampler(decoder="focore-a", focore_weight=0, focore_extra=0, focore_cache="dual")
    with embeddings.register_forward_hook(
        lambda _module, inputs, _: sizes.append(inputs[0].numel())
    ):
        tiny_engine.denoise([5] * 22 + [MASK] * 8, sampler.but(focore_tau=tau), start=22)
    assert sizes == [30] * 3 + [later] * 5


def test_extras_are_near_confident_and_no_stutter():
    sampler = Sampler(decoder="focore-a", focore_extra=2, focore_window=3, focore_floor=0.5)
    offers = {0: (10, 0.9), 1: (11, 0.4), 2: (12, 0.6), 3: (10, 0.65), 7: (13, 0.8)}
    assert choose(sampler, offers, 1, settled=True) == [0, 2]
    assert choose(sampler, offers, 1, settled=False) == [0]
    assert choose(Sampler(decoder="threshold", threshold=0.7), offers, 1, False) == [0, 7]


@given(st.sampled_from(["even", "rounded", "dream"]), st.integers(1, 99), st.integers(1, 99))
def test_quotas_fill_the_window_with_no_empty_step(schedule, masks, steps):
    quotas = plan_quotas(schedule, masks, steps)
    assert (sum(quotas), min(quotas) > 0, len(quotas) <= steps) == (masks, True, True)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"temperature": 1}, [0, 0.5, 0.3, 0.2, 0]),
        ({"temperature": 0.5}, [0, 25 / 38, 9 / 38, 4 / 38, 0]),
        ({"temperature": 1, "top_p": 0.7}, [0, 0.625, 0.375, 0, 0]),
        ({"temperature": 1e-9}, [0, 1, 0, 0, 0]),
    ],
)
def test_sampling_follows_the_tempered_distribution(settings, expected):
    places, weights = [0, 5, 63, 64, 130], torch.zeros(20_000, 131)
    weights[:, places] = torch.tensor([9, 0.5, 0.3, 0.2, 9])
    banned = torch.tensor([0, 130])
    uniform = torch.rand(2, len(weights), 1, generator=torch.Generator().manual_seed(0))
    tokens = propose(weights.log(), banned, banned[:0], Sampler(**settings), uniform)[:, 0]
    counts = tokens.long().bincount(minlength=131)[places]
    assert counts.sum() == len(tokens)
    shares = (counts / len(tokens)).tolist()
    assert shares == pytest.approx(expected, abs=0.012)
    assert [share == 0 for share in shares] == [share == 0 for share in expected]


def test_a_copy_is_measured_by_the_run_before_it():
    ids = [1, 2, 3, 4, 9, 3, 5, MASK, 1, 2, 3, MASK, MASK]
    assert copied_runs(ids, 11, list(range(13)), {MASK}) == {4: 3, 5: 1}
    assert copied_runs(ids, 11, [5, 6], {MASK}) == {5: 1}
    assert copied_runs(ids, 12, list(range(13)), {MASK}) == {}


def test_the_copy_penalty_breaks_a_loop(tmp_path):
    engine = Engine.load(save_tiny_model(tmp_path, favoured=["Ġbee"]), dtype="float32")
    counts = [
        engine.generate(
            "Why?", "{12}", sampler=Sampler(block_length=1, copy_penalty=penalty)
        ).text.count("bee")
        for penalty in (0, 10)
    ]
    assert counts[0] == 12 > counts[1]


def test_the_penalty_counts_every_use(tiny_engine):
    sampler = Sampler(frequency_penalty=0.5)
    draft = tiny_engine._new_sequence([7, 9, 9, 9, MASK], 1, sampler, None, 0, None)
    draft.ids[1:4], draft.committed_at = [20, 30, 20], {1: 1, 2: 2, 3: 3}
    logits = torch.zeros(1, 50_400)
    proposals(tiny_engine.backbone, {draft: logits}, {})
    assert (logits[0, [20, 30]].tolist(), logits.sum()) == ([-1, -0.5], -1.5)


@given(st.integers(8, 700), st.integers(1, 8), st.integers(0, 999))
def test_the_chunked_search_finds_the_top_tokens(width, count, seed):
    logits = torch.randn(3, width, generator=torch.Generator().manual_seed(seed))
    values, tokens = top_tokens(logits, count)
    assert values.equal(logits.topk(count).values)
    assert logits.gather(1, tokens).equal(values)


@pytest.mark.parametrize("decoder", ["plain", "cfg"])
def test_the_tuned_path_gives_the_reference_loop_s_tokens(tiny_engine, decoder):
    backbone, bans = tiny_engine.backbone, tiny_engine._bans
    layout = lay_out(backbone.vocabulary, "Why?", parse_canvas(CANVAS))
    sampler = tiny_engine.preset.but(decoder=decoder, temperature=0)
    banned = bans.in_answers | bans.tags
    expected = reference_loop(backbone.model, backbone.vocabulary, layout, sampler, banned)
    assert list(answer(tiny_engine, decoder=decoder, temperature=0).token_ids) == expected


def test_both_sides_share_a_pass_and_the_head_reads_only_the_window(tiny_engine, tiny_adapter):
    shapes = []
    head = tiny_engine.backbone.model.decoder
    with head.register_forward_hook(lambda _module, _inputs, out: shapes.append(out.shape[1])):
        sampler = Sampler(block_length=4, cfg_scale=1)
        tiny_engine.compare("Why?", "{8}", adapter=tiny_adapter, sampler=sampler)
    assert shapes == [16, 12, 8, 4] * 2


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": -1},
        {"temperature": math.nan},
        {"top_p": 0},
        {"steps": 2.5},
        {"steps": True},
        {"frequency_penalty": 2},
        {"decoder": "fast"},
        {"tags": "yes"},
        {"colour": 1},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Sampler().but(**settings)


def test_only_a_doubtful_step_is_guided(tiny_engine):
    never, doubtful, always = (
        answer(tiny_engine, focore_guide_below=below, focore_extra=0) for below in (0, 0.25, 1)
    )
    assert never.steps == never.forwards < doubtful.forwards < always.forwards == 47
    assert never.token_ids == answer(tiny_engine, focore_weight=0, focore_extra=0).token_ids


def test_a_borrowed_cache_leaves_its_lender_as_it_was(tiny_engine):
    ids, changed = [5, 6, 7, MASK], [5, MASK, 7, MASK]
    runner, lender, everything = (
        ModelRunner(tiny_engine.backbone),
        BlockCache("dual", range(0)),
        [0, 1, 2, 3],
    )
    with torch.inference_mode():
        rows = [
            ModelRow(ids, [3], cache=lender),
            ModelRow(changed, everything, cache=BorrowedCache(lender)),
        ]
        _, borrowed = runner.read(rows)
        [after] = runner.read([ModelRow(ids, [3], cache=lender)])
    assert torch.allclose(borrowed, tiny_engine.logits(changed), atol=1e-4)
    assert torch.allclose(after, tiny_engine.logits(ids)[3:], atol=1e-4)
