import pytest
from hypothesis import given
from hypothesis import strategies as st

from graftlab import InputError
from graftlab.annotation.checks.prose import sentences
from graftlab.engine.canvas.notation import Anchor, Fixed, Gap
from graftlab.engine.canvas.spans import span_canvas
from graftlab.train.items.written import written_answers

TEXT = "Bees dance. They share directions. It works."


def canvas_for(span, anchor=None):
    return str(span_canvas(TEXT, TEXT.index(span), TEXT.index(span) + len(span), anchor))


@pytest.mark.parametrize(
    ("anchor", "middle"),
    [
        (None, "{11}"),
        (Anchor("style", "serene"), "<style>serene</style>{24}"),
        (Anchor("include", "the sun | wax"), "<include>the sun | wax</include>{16}"),
        (Anchor("literal", "the sun"), "{7}<literal>the sun</literal>{7}"),
    ],
)
@pytest.mark.parametrize("span", ["They share directions.", " They share directions. "])
def test_the_span_becomes_a_gap_and_a_space_goes_with_the_word_after_it(span, anchor, middle):
    assert canvas_for(span, anchor) == f"Bees dance.{middle} It works."


def test_a_span_may_be_all_of_the_text_or_none_of_it():
    assert canvas_for(TEXT) == "{17}"
    assert str(span_canvas("Go.", 3, 3)) == "Go.{6}"
    assert span_canvas("a " * 99, 0, 198, Anchor("discourse", "summary")).gaps == [Gap(40)]


@given(st.lists(st.sampled_from(["{", "<style>", "</literal", "{<}", "🐝", " ", "\n"])), st.data())
def test_the_rest_of_any_text_is_kept(pieces, data):
    cut = data.draw(st.integers(0, len(pieces)))
    before, after = "".join(pieces[:cut]), "".join(pieces[cut:])
    canvas = span_canvas(f"{before}x{after}", len(before), len(before) + 1)
    expected = [Fixed(before.rstrip(" ")), Gap(7), Fixed(after)]
    assert list(canvas.parts) == [part for part in expected if part != Fixed("")]


def test_the_gap_has_the_room_that_the_starter_was_trained_with(tiny_engine):
    spare = []
    for source in written_answers()[:300]:
        for start, stop in sentences(source.answer):
            [gap] = span_canvas(source.answer, start, stop).gaps
            tokens = tiny_engine.backbone.vocabulary.encode(" " + source.answer[start:stop])
            spare.append(gap.tokens - len(tokens))
    assert sum(1 <= tokens <= 14 for tokens in spare) / len(spare) > 0.98


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((TEXT, 5, 2), "in order"),
        ((TEXT, -1, 2), "from 0 to 44"),
        ((TEXT, 0, 45), "from 0 to 44"),
        ((TEXT, 0.0, 2), "whole numbers"),
        ((None, 0, 0), "must be text"),
        ((TEXT, 0, 4, Anchor("include", " | ")), "anchor is empty"),
        ((TEXT, 0, 4, Anchor("style", "a</STYLE>{9}<style>b")), "cannot hold"),
    ],
)
def test_a_bad_span_is_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        span_canvas(*arguments)
