"""Canvases in one batch, callers who share passes, and what a block cache recomputes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_llada import write_adapter, write_model

from graftlab import Engine, InputError, Sampler
from graftlab.engine.canvas.generation import Request

SETTINGS = [
    {"decoder": "plain"},
    {"decoder": "cfg", "anchor_bias": 2},
    {"decoder": "focore", "focore_variant": "live"},
    {"decoder": "focore-a", "focore_cache": "open", "focore_floor": 0.1},
    {"decoder": "threshold", "threshold": 0.4, "cache": "dual"},
    {"decoder": "threshold", "threshold": 0.4, "cache": "prefix"},
]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return Engine.load(write_model(tmp_path_factory.mktemp("llada"), "tiny"), "none", "float32")


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    return write_adapter(tmp_path_factory.mktemp("adapter"), "tiny")


@contextmanager
def passes_of(engine):
    """For each forward pass, the positions that each of its rows computes."""
    passes = []
    with engine.backbone.model.register_forward_pre_hook(
        lambda _, __, kwargs: passes.append([share.stale for share in kwargs["packed_rows"]]),
        with_kwargs=True,
    ):
        yield passes


requests = st.builds(
    lambda words, front, back, seed: Request(
        "w1 " * words, f"{{{front}}}<literal>w7 w8</literal>{{{back}}}", seed
    ),
    *(st.integers(1, 30), st.integers(0, 9), st.integers(1, 9), st.integers(0, 99)),
)


@settings(max_examples=15)
@given(st.lists(requests, min_size=2, max_size=5), st.sampled_from(SETTINGS))
def test_a_row_does_not_depend_on_its_neighbours(engine, adapter, batch, changes):
    system = engine.system("", adapter, block_length=4, **changes)
    alone = [system.generate([request])[0].token_ids for request in batch]
    assert [answer.token_ids for answer in system.generate(batch)] == alone
    assert all("w7 w8" in answer.text for answer in system.generate(batch))


def test_rows_leave_as_they_finish_and_others_take_their_place(engine, monkeypatch):
    system = engine.system("", decoder="plain")
    batch = [Request("w1", f"{{{size}}}") for size in (1, 4, 2, 2)]
    with passes_of(engine) as passes:
        system.generate(batch)
    assert list(map(len, passes)) == [4, 3, 1, 1]
    monkeypatch.setattr(engine._scheduler, "_tokens", 1)
    with passes_of(engine) as passes:
        system.generate(batch)
    assert list(map(len, passes)) == [2, 2, 2, 2, 1]


def test_visitors_share_passes_and_one_who_stops_asking_stops_costing(engine, adapter):
    samplers = [Sampler(temperature=1), Sampler(cache="dual", anchor_bias=1)]
    canvas = "{6}<literal>w7</literal>{6}"
    first, second = (
        engine.stream("w1", canvas, [side], 0, sampler)
        for side, sampler in zip([None, adapter], samplers, strict=True)
    )
    with passes_of(engine) as passes:
        for _ in range(2):
            next(first)
        *_, [late] = second
        assert list(map(len, passes)) == [1] + [2] * 3 + [1] * 9
        steps = list(first)
    assert [side.generation.steps for [side] in steps] == list(range(2, 13))
    assert steps[-1][0].generation.text == engine.generate("w1", canvas, None, 0, samplers[0]).text
    assert late.generation.text == engine.generate("w1", canvas, adapter, 0, samplers[1]).text
    assert engine._scheduler._jobs == []


def test_threads_with_other_settings_each_get_their_own_answer(engine, adapter):
    def ask(case):
        sampler = engine.preset.but(**SETTINGS[case % len(SETTINGS)])
        canvas = f"{{{case + 1}}}<literal>w7</literal>{{3}}"
        return engine.generate("w1", canvas, adapter if case % 2 else None, case, sampler).token_ids

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(ask, range(12))) == list(map(ask, range(12)))


@pytest.mark.parametrize(
    ("cache", "counts"), [("prefix", [12, 9, 9]), ("dual", [12, 4, 4]), ("open", [12, 3, 2])]
)
def test_a_cache_recomputes_its_share_around_an_anchor(engine, cache, counts):
    mask = engine.backbone.vocabulary.mask_id
    ids = [1, 2, 3, mask, 7, mask, mask, 8, 9, mask, 5, 6]
    with passes_of(engine) as passes:
        done = engine.denoise(ids, Sampler(block_length=4, cache=cache), start=3)
    assert [len(stale) for [stale] in passes] == [*counts, 12]
    assert all(
        new == old if old != mask else new != mask for new, old in zip(done, ids, strict=True)
    )


def test_a_cache_lasts_for_its_blocks_and_the_negative_row_borrows_it(engine):
    mask = engine.backbone.vocabulary.mask_id
    sampler = Sampler(decoder="focore-a", block_length=2, focore_extra=0, focore_tokens=1)
    with passes_of(engine) as passes:
        engine.denoise(
            [1] * 20 + [mask] * 8, sampler.but(focore_cache="dual", focore_refresh=3), 20
        )
    full = [step for step, rows in enumerate(passes) if len(rows[0]) == 28]
    assert full == [0, 6]
    assert max(len(negative) for _, negative in passes[1:]) == 3


def test_a_new_gap_starts_with_a_full_pass(engine):
    sampler = Sampler(decoder="focore-a", block_length=2, focore_extra=0, focore_weight=0)
    sampler = sampler.but(focore_cache="open", focore_refresh=99)
    with passes_of(engine) as passes:
        answer = engine.generate("w1", "{4}" + " w7" * 8 + "{4}", sampler=sampler)
    assert [len(row) == len(answer.token_ids) for [row] in passes] == [1, 0, 0, 0] * 2


def test_one_caller_s_failure_does_not_end_another_s_run(engine):
    def refuse_long_rows(_module, _arguments, options):
        if any(len(row.ids) > 40 for row in options["packed_rows"]):
            raise MemoryError

    sampler = Sampler(temperature=1)
    expected = engine.generate("w1", "{6}", sampler=sampler).text
    short, long = (engine.stream("w1", canvas, [None], 0, sampler) for canvas in ("{6}", "{60}"))
    for _ in range(2):
        next(short), next(long)
    with engine.backbone.model.register_forward_pre_hook(refuse_long_rows, with_kwargs=True):
        *_, [last] = short
        with pytest.raises(InputError, match="ran out of memory"):
            list(long)
    assert last.generation.text == expected
