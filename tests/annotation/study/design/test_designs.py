"""Which outputs meet, on which items, from which backbones."""

import weakref
from collections import Counter
from itertools import chain
from math import ceil, comb, floor
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studying import FakeHost, make_study, open_fake, rate, rows_of

from graftlab import InputError
from graftlab.annotation.reporting.report import build_report
from graftlab.annotation.storage.schema import Output, Study
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.design.matchups import BalancedDraw
from graftlab.annotation.study.design.preview import preview
from graftlab.annotation.study.design.subsets import draw_items
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.overview import progress
from graftlab.annotation.study.planning import plan_study
from graftlab.engine import systems
from graftlab.engine.canvas.items import Item
from graftlab.engine.system_specs import EngineSpec


def many(count):
    return [f"s{n}:adapter=none,seed={n}" for n in range(count)]


def unblinded(store):
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)
    return load_records(store.home)


def progress_of(store):
    with store.read() as session:
        return progress(session, lifecycle.find_study(session, None))


@pytest.mark.parametrize(
    ("design", "met"),
    [
        ("all-pairs", {"s0 s1": 1, "s0 s2": 3, "s1 s2": 3}),
        ("baseline", {"s0 s1": 1, "s0 s2": 3}),
        ("single", {"s0": 1, "s1": 1, "s2": 3}),
    ],
)
def test_a_design_makes_what_its_preview_says(store, design, met):
    asked = {"systems": [*many(2), "s2:seeds=3"], "design": design, "limit": 2}
    seen = preview(plan_study("trial", **asked))
    make_study(store, **asked)
    made = progress_of(store)
    assert (seen.pairs, seen.ratings) == (made.pairs, made.ratings_wanted)
    assert (
        seen.raters_needed
        == made.raters_needed
        == (3 if design == "single" else 3 * made.pairs // 2)
    )
    pairs = unblinded(store).pairs
    names = Counter(" ".join(output.system for output in pair.outputs) for pair in pairs)
    assert names == {matchup: 2 * count for matchup, count in met.items()}
    assert len({output.id for pair in pairs for output in pair.outputs}) == 10
    assert len({output.text for output in rows_of(store, Output)}) == 10


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(2, 16), st.integers(1, 30), st.integers(1, 12), st.integers(0, 99))
def test_a_draw_is_balanced(count, items, per_item, seed):
    draw, per_item = BalancedDraw(count, {}, Random(seed)), min(per_item, comb(count, 2))
    drawn = [draw.draw(per_item) for _ in range(items)]
    assert {len(set(of_item)) for of_item in drawn} == {per_item}
    met, share = Counter(chain(*drawn)), items * per_item / comb(count, 2)
    assert set(met.values()) <= {floor(share), ceil(share)}
    loads = Counter(chain(*chain(*drawn)))
    assert max(loads.values()) - min(loads[system] for system in range(count)) <= 2


def test_the_sampled_design_stays_balanced_across_batches(store):
    make_study(store, systems=many(5), design="sampled", pairs_per_item=2, limit=10)
    pairs = unblinded(store).pairs
    assert set(Counter(pair.item for pair in pairs).values()) == {2}
    assert list(Counter((p.first.system, p.second.system) for p in pairs).values()) == [2] * 10


def test_three_raters_finish_fifteen_systems_one_output_at_a_time(store, chance):
    tokens = make_study(store, systems=many(15), design="single", limit=4, raters=3)
    for token in tokens:
        shown = [pair for pair, _ in rate(store, token, chance)]
        assert len(shown) == 60 and {len(pair["outputs"]) for pair in shown} == {1}
    made = progress_of(store)
    assert (made.pairs_done, made.ratings, made.ratings_wanted) == (60, 180, 180)
    records = unblinded(store)
    [panel] = build_report(records).panels
    levels = {pair.level for pair in records.pairs}
    cells = {(score.system, score.level, score.dimension) for score in panel.scores}
    columns = ("D1", "D2", "D3", "D4", "total")
    assert cells >= {(s, lv, d) for s in records.systems for lv in levels for d in columns}
    assert len(records.systems) == 15 and {"L2", "L3"} < levels


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"systems": many(51), "design": "single"}, "2 to 50 systems"),
        ({"design": "sampled", "pairs_per_item": 2}, "can be 1 to 1"),
        ({"pairs_per_item": 1}, "belongs to --design sampled"),
        ({"design": "single", "kind": "preference"}, "no choice to make"),
        ({"systems": ["a:seeds=0", "b"]}, "1 to 20 seeds"),
        ({"candidates": 2}, "would bias it"),
        ({"sample": 61}, "too few for a sample"),
        ({"sample": 6, "stratify": ["genre"]}, "no field 'genre'"),
        ({"check_pass": 1}, "has no attention checks"),
    ],
)
def test_a_design_that_cannot_be_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        plan_study("s", **{"systems": many(2)} | changes)


def test_a_subset_keeps_each_stratum_s_share_and_gives_every_item_one_chance():
    topics = ["a"] * 10 + ["b"] * 7 + ["c"] * 3
    items = [Item(str(n), "Why?", "{8}", {"Topic": topic}) for n, topic in enumerate(topics)]
    draws = [draw_items(items, 6, ["topic"], seed) for seed in range(600)]
    for drawn in draws:
        found = Counter(item.extra["Topic"] for item in drawn)
        assert found["a"] == 3 and found["b"] in (2, 3) and len({i.id for i in drawn}) == 6
    chances = Counter(item.id for item in chain(*draws))
    assert all(abs(chances[item.id] / 600 - 0.3) < 0.06 for item in items)
    assert draw_items(items, 6, ["topic"], 0) == draws[0]


def test_backbones_are_loaded_one_after_another(store, monkeypatch):
    class Backbone(FakeHost):
        def system(self, *arguments, **options):
            opened = super().system(*arguments, **options)
            opened.backbone = self
            return opened

    loads, alive = [], weakref.WeakSet()

    def load(spec):
        assert not alive
        loads.append((spec.model, spec.quantization))
        alive.add(backbone := Backbone())
        return backbone

    monkeypatch.setattr(systems, "load_engine", load)
    monkeypatch.setattr(systems, "_give_back_memory", lambda: None)
    named = ["a:adapter=none", "b:adapter=none,model=org/b", "c:adapter=none,seed=1"]
    plan = plan_study("s", systems=named, limit=3, precision=EngineSpec(None, "int8"))
    open_system = systems.opener(lambda: load(EngineSpec("org/shared")), None)
    create_study(store, plan, open_system)
    assert list(generate_outputs(store, None, open_system))[-1] == (3, 3)
    assert loads == [("org/b", "int8"), ("org/shared", "auto"), ("org/b", "int8")]
    assert len(load_records(store.home).pairs) == 9


def test_collecting_keeps_the_candidates_that_differ_and_spends_no_rater_on_twins(store):
    def open_stuck(spec):
        """Each system has one answer for its first seed, and for "Same" all its seeds."""
        system, first_seeds = open_fake(spec), {}

        def answer(request):
            first = first_seeds.setdefault(request.prompt, request.seed) == request.seed
            stuck = first or request.prompt == "Same"
            return twin.answer(type(request)(request.prompt, request.canvas, 0 if stuck else 1))

        system.answer = answer
        return system

    items = [Item(prompt, prompt, "{8}") for prompt in ("Same", "Other")]
    plan = plan_study("s", items, systems=many(2), purpose="collect", kind="preference")
    twin = open_fake(plan.systems[0])
    create_study(store, plan)
    list(generate_outputs(store, None, open_stuck))
    [pair], made = load_records(store.home).pairs, progress_of(store)
    assert (pair.item, pair.identical, made.pairs, made.pairs_alike) == ("Other", False, 1, 1)
    assert (len(rows_of(store, Output)), rows_of(store, Study)[0].candidates) == (4, 2)
