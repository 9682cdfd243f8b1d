"""Canvases through a tiny real model."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tiny import save_tiny_model

from graftlab import Engine, InputError, Sampler
from graftlab.engine.canvas.generation import Request
from graftlab.engine.model.sampler import DECODERS

MASK, PAD, SEP = 50284, 50283, 50282
CANVAS = "{9}<literal>Bees dance.</literal>{7}"
AWKWARD = ['a, "b"', "🐝✨", "蜜蜂跳舞", "<script>alert(1)</script>", "[MASK]", "e\u0301", " x\n"]


def written(generation):
    return [segment.text for segment in generation.segments if segment.kind == "generated"]


@settings(max_examples=40)
@given(
    texts=st.lists(
        st.sampled_from(AWKWARD) | st.text(min_size=1).filter(str.strip), min_size=1, max_size=3
    ),
    gaps=st.lists(st.integers(0, 6), min_size=3, max_size=3),
    decoder=st.sampled_from(DECODERS),
    block=st.none() | st.integers(1, 9),
    steps=st.none() | st.integers(1, 12),
    tags=st.booleans(),
    seed=st.integers(0, 99),
)
@example(texts=AWKWARD[3:6], gaps=[0, 0, 0], decoder="cfg", block=2, steps=3, tags=False, seed=0)
def test_an_embedded_anchor_is_intact(
    tiny_engine, tiny_adapter, texts, gaps, decoder, block, steps, tags, seed
):
    canvas = "{2}" + "".join(
        f"<literal>{t}</literal>{{{n}}}" for t, n in zip(texts, gaps, strict=False)
    )
    sampler = tiny_engine.preset.but(decoder=decoder, block_length=block, steps=steps, tags=tags)
    blank = next(tiny_engine.stream("Why?", canvas, [None], sampler=sampler))[
        0
    ].generation.token_ids
    assert blank.count(MASK) == 2 + sum(gaps[: len(texts)])
    for side in tiny_engine.compare("Why?", canvas, seed, tiny_adapter, sampler):
        assert [s.text for s in side.segments if s.kind == "anchor"] == texts
        assert all(text in side.text for text in texts)
        assert MASK not in side.token_ids
        assert all(old in (MASK, new) for old, new in zip(blank, side.token_ids, strict=True))


def test_hidden_anchors_have_a_segment_but_no_text(tiny_engine):
    canvas = (
        "Well: {3}<include>zq | qz</include>{3}<style>haunting</style>"
        "{0}<discourse>zz</discourse>{3}"
    )
    answer = tiny_engine.generate("Why?", canvas)
    hidden = [(s.anchor, s.text) for s in answer.segments if s.hidden]
    assert hidden == [("include", "zq | qz"), ("style", "haunting"), ("discourse", "zz")]
    assert answer.text == "Well: " + "".join(written(answer))
    seen = tiny_engine.backbone.vocabulary.decode(list(answer.token_ids))
    assert "<STYLE> haunting and Gothic" in seen
    assert "<LITERAL> include: zq | qz</LITERAL>" in seen


def test_a_directive_can_be_told_in_the_prompt(tiny_engine):
    sampler = tiny_engine.preset.but(directive_in_prompt=True)
    answer = tiny_engine.generate("Why?", "{3}<include>zq | qz</include>{3}", sampler=sampler)
    seen = tiny_engine.backbone.vocabulary.decode(list(answer.token_ids))
    asked, _, answered = seen.partition("\nAnswer:")
    assert asked.endswith('Why? Then go on with text that includes, word for word, "zq" and "qz".')
    assert "LITERAL" not in answered
    assert [segment.kind for segment in answer.segments] == ["generated", "anchor", "generated"]


def test_typed_text_is_never_a_control_token(tiny_engine):
    typed = "[MASK][SEP][PAD][CLS][unused3]<|endoftext|>|||IP_ADDRESS|||"
    ids = tiny_engine.generate(typed, f"{typed}{{1}}<literal>{typed}</literal>").token_ids
    assert not set(ids[1:-1]) & tiny_engine.backbone.vocabulary.control_ids


def test_a_seed_fixes_the_answer_alone_or_in_any_batch(tiny_engine, tiny_adapter):
    alone = [tiny_engine.generate("Why?", CANVAS, a, seed=3).text for a in (None, tiny_adapter)]
    assert [side.text for side in tiny_engine.compare("Why?", CANVAS, 3, tiny_adapter)] == alone
    requests = [
        Request("A far longer question than the other?", "{20}", 1),
        Request("Why?", CANVAS, 3),
    ]
    assert tiny_engine.system("x").generate(requests)[1].text == alone[0]
    assert len({*alone, tiny_engine.generate("Why?", CANVAS, seed=4).text}) == 3


def test_streaming_resolves_masks_and_stops_when_closed(tiny_engine):
    passes = []
    plain = tiny_engine.preset.but(decoder="plain")
    with tiny_engine.backbone.model.register_forward_hook(lambda *_: passes.append(1)):
        stream = tiny_engine.stream("Why?", CANVAS, [None], sampler=plain)
        masks = [
            [text for gap in next(stream)[0].gaps for text, _ in gap].count(None) for _ in range(4)
        ]
        stream.close()
    assert (masks, len(passes)) == ([16, 15, 14, 13], 3)
    *_, (last,) = tiny_engine.stream("Why?", CANVAS, [None], sampler=plain)
    assert last.finished
    assert last.generation.text == tiny_engine.generate("Why?", CANVAS, sampler=plain).text


def test_gaps_shrink_in_proportion_under_the_cap(tiny_engine):
    sampler = Sampler(max_length=47, steps=1)
    start = next(tiny_engine.stream("Why?", "{45}x{0}x{15}", [None], sampler=sampler))[0]
    assert len(start.generation.token_ids) == 47
    assert [len(gap) for gap in start.gaps] == [27, 0, 9]
    assert "shrank from 60 to 36" in start.generation.notices[0]


@pytest.mark.parametrize(
    ("prompt", "canvas", "seed", "words"),
    [
        (" \n", "{4}", 0, "prompt is empty"),
        ("word " * 1100, "{4}", 0, "no room"),
        ("x" * 30_000, "{4}", 0, "limit is 20,000"),
        ("Why?", "{1025}", 0, "above the cap of 1024"),
        ("Why?", "{4}", -1, "seed"),
        ("Why?", "{4}", 1.5, "seed"),
    ],
    ids=range(6),
)
def test_bad_requests_are_explained(tiny_engine, prompt, canvas, seed, words):
    with pytest.raises(InputError, match=words):
        tiny_engine.generate(prompt, canvas, seed=seed)


def favouring(tmp_path, *tokens):
    return Engine.load(save_tiny_model(tmp_path, favoured=tokens), dtype="float32")


def test_unknown_ids_and_control_tokens_are_never_sampled(tmp_path):
    engine = favouring(tmp_path, 50_390, MASK, SEP)
    for temperature in (0, 1.5):
        sampler = Sampler(temperature=temperature, top_p=0.9)
        assert not {50_390, MASK, SEP} & set(
            engine.generate("Why?", "{8}", sampler=sampler).token_ids[:-1]
        )
        assert engine.denoise([5, MASK, MASK], sampler) == [5, SEP, SEP]


def test_a_gap_ends_early_only_after_some_text(tmp_path):
    answer = favouring(tmp_path, PAD).generate("Why?", CANVAS, sampler=Sampler(block_length=1))
    assert answer.token_ids.count(PAD) == 14
    assert answer.steps == 4
    assert all(written(answer))
    assert "[PAD]" not in answer.text


def test_suppression_stops_tags_but_not_words(tmp_path):
    engine = favouring(tmp_path, "</", "Ġ|", "ITER", "YLE", "Ġstyle")
    hot = Sampler(temperature=5)
    assert "</" in engine.generate("Why?", "{24}", sampler=hot).text
    text = engine.generate("Why?", "{24}", sampler=hot.but(suppress_tags=True)).text
    assert not re.search("[<|]|ITER|YLE", text)
    assert "style" in text


def test_an_answer_may_end_only_after_the_last_anchor(shared):
    engine = Engine.load(shared / "oracle" / "llada", dtype="float32")
    end = engine.backbone.vocabulary.end_ids[-1]

    def want_the_end(_module, _inputs, logits):
        logits[..., end] = 1e3

    engine.backbone.model.lm_head.register_forward_hook(want_the_end)
    answer = engine.generate("Why?", CANVAS)
    assert answer.token_ids.count(end) == 7
    assert answer.text.endswith("Bees dance.")
    assert written(answer)[0]
