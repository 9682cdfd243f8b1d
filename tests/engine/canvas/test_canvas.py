import pytest
from hypothesis import given
from hypothesis import strategies as st

from graftlab import InputError
from graftlab.engine.canvas.notation import (
    Anchor,
    Canvas,
    CanvasError,
    Fixed,
    Gap,
    parse_canvas,
    read_parts,
    stray_tag_warning,
)
from graftlab.engine.canvas.styles_and_moves import MOVES, STYLES


def test_reads_every_kind_of_part():
    canvas = parse_canvas(
        "Hi {{x} {3}<LiTeral>a {2} <style>, b</LITERAL>{0}<include>x | y|</include>"
    )
    assert canvas.parts == (
        Fixed("Hi {x} "),
        Gap(3),
        Anchor("literal", "a {2} <style>, b"),
        Gap(0),
        Anchor("include", "x | y|"),
    )
    assert canvas.anchors[1].phrases == ["x", "y"]
    assert canvas.level is None


@pytest.mark.parametrize(
    "name", ["Rhetorical_Question", "rhetorical-question", " RHETORICALquestion"]
)
def test_names_ignore_case_and_separators(name):
    assert Anchor("discourse", name).directive == MOVES["rhetorical question"]


def test_free_text_is_its_own_directive():
    assert Anchor("style", "like a pirate").directive == "like a pirate"
    assert Anchor("literal", "haunting").directive == "haunting"
    assert (len(STYLES), len(MOVES)) == (12, 8)


@pytest.mark.parametrize(
    ("notation", "position", "words"),
    [
        ("{4}<literal>open", 3, "never closed"),
        ("{4}<style>x</literal>", 3, "never closed"),
        ("{4}<style> </style>", 3, "empty"),
        ("{4}<include> | </include>", 3, "empty"),
        ("ab{x}", 2, "whole number"),
        ("{-3}", 0, "whole number"),
        ("{4}{5", 3, "whole number"),
        ("{4}a</style>", 4, "closes no anchor"),
        ("{4}<literal text", 3, "not finished"),
        ("<literal>a</literal>{0}", 23, "no gap"),
        ("", 0, "no gap"),
        ("{" + "9" * 5000 + "}", 0, "too long"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_point_at_the_character(notation, position, words):
    with pytest.raises(CanvasError, match=words) as caught:
        parse_canvas(notation)
    assert caught.value.position == position
    assert f"character {position + 1}" in str(caught.value)


@pytest.mark.parametrize("notation", ["{4}" + "x" * 20_001, "{4}\ud83d", 7], ids=range(3))
def test_unreadable_text_is_refused(notation):
    with pytest.raises(InputError):
        parse_canvas(notation)


words = st.text(min_size=1).filter(lambda text: text.strip("| ").strip() and "<" not in text)
anchors = st.builds(Anchor, st.sampled_from(["literal", "style", "discourse"]), words)


@given(
    st.lists(
        st.tuples(st.builds(Gap, st.integers(1, 99)), anchors | st.builds(Fixed, words)), min_size=1
    )
)
def test_writing_then_reading_changes_nothing(pairs):
    canvas = Canvas(tuple(part for pair in pairs for part in pair))
    assert parse_canvas(str(canvas)) == canvas


@given(
    st.lists(
        st.sampled_from(["{", "}", "3", "{3}", "<style>", "</style>", "<", "{<}", "é", " "])
    ).map("".join)
)
def test_any_text_is_read_or_explained(notation):
    try:
        canvas = parse_canvas(notation)
    except CanvasError as error:
        assert 0 <= error.position <= len(notation)
    else:
        assert parse_canvas(str(canvas)) == canvas


def test_fixed_text_can_hold_a_tag_and_older_canvases_read_as_before():
    canvas = Canvas((Fixed("a < b, <b> {<} <Style> </literal"), Gap(4)))
    assert str(canvas) == "a < b, <b> {{<} {<}Style> {<}/literal{4}"
    assert parse_canvas(str(canvas)) == canvas
    assert parse_canvas("{4}<literal>{<}</literal>").anchors == [Anchor("literal", "{<}")]


def test_an_unfinished_canvas_has_parts():
    assert read_parts("") == ()
    assert read_parts("a<style></style>") == (Fixed("a"), Anchor("style", ""))


@pytest.mark.parametrize(
    ("notation", "words"),
    [
        ("{4}<stlye>serene</stlye>", "Did you mean <style>?"),
        ("{4}< literal >a", "Did you mean <literal>?"),
        ("{4}<move>summary</move>", "<style>, <discourse>"),
        ("{4}{<}stlye> 1 < 2 > 0 <literal><b></literal>", None),
    ],
)
def test_fixed_text_that_looks_like_a_tag_draws_a_warning(notation, words):
    warning = stray_tag_warning(notation)
    assert words in warning if words else warning is None
