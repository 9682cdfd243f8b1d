import pytest

from graftlab.engine.canvas import parse_canvas
from graftlab.engine.generation import Segment
from graftlab.train import measures
from graftlab.train.evaluation import paired_difference


def answer(front, tag, back):
    canvas = parse_canvas(f"{{9}}{tag}{{9}}")
    (anchor,) = canvas.anchors
    middle = Segment("anchor", anchor.text, anchor.kind, anchor.hidden)
    return canvas, [Segment("generated", front), middle, Segment("generated", back)]


@pytest.mark.parametrize(
    ("tag", "back", "stays"),
    [
        ("<literal>Is it?</literal>", " It is, in style.", True),
        ("<literal>So.</literal>", "\nQuestion: next", False),
        ("<literal>So.</literal>", " What is a bee?", False),
        ("<literal>So.</literal>", " </LITERAL", False),
        ("<include>tea</include>", " include: tea", False),
        ("<include>tea | milk</include>", " Tea | milk.", False),
        ("<discourse>summary</discourse>", " Sum up the above, adding nothing new.", False),
        ("<discourse>rhetorical question</discourse>", " Who can say?", True),
    ],
)
def test_one_answer(tag, back, stays):
    assert measures.stays_one_answer(*answer("Yes. ", tag, back)) == stays


def test_phrases_count_only_after_their_anchor():
    tag = "<include>tea | Milk</include>"
    assert measures.holds_phrases(*answer("Hi.", tag, " Tea and milk.")) is True
    assert measures.holds_phrases(*answer("Tea.", tag, " Milk.")) is False
    assert measures.holds_phrases(*answer("Hi.", "<literal>tea</literal>", "")) is None


def test_edges_and_repetition():
    whole = answer("One. Two! ", "<literal>Three.</literal>", " Four\nfive.")[1]
    inside = answer("One. Two ", "<literal>three</literal>", " four. Five.")[1]
    assert measures.edge_sentences(whole) == ["Two!", "Four"]
    assert measures.edge_sentences(inside) == ["Two three four."]
    assert measures.repeated_trigrams("a b c, A b c") == 0.25


def test_intervals_are_paired():
    assert paired_difference([1, 11, 21, None], [0, 10, 20, 5]) == (1, 1, 1)
    mean, low, high = paired_difference([0, 1] * 50, [0] * 100)
    assert (mean, low, high) == pytest.approx((0.5, 0.4, 0.6), abs=0.011)
