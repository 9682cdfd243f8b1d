import pytest

from graftlab.engine.canvas.generation import visible_text
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.detokenize import to_cells, to_segments


def filled(vocabulary, canvas, fills):
    layout = lay_out(vocabulary, "Why?", parse_canvas(canvas))
    ids = list(layout.token_ids)
    for gap, fill in zip(layout.gaps, fills, strict=True):
        ids[gap.start : gap.stop] = (vocabulary.encode(fill) + [vocabulary.filler_id] * 9)[
            : len(gap)
        ]
    return layout, ids


@pytest.mark.parametrize(
    ("canvas", "fills", "text"),
    [
        ("{9}<literal>Two.</literal>{9}", [" One.", "Three. "], "One. Two. Three."),
        ("{9}<literal>two</literal>{9}", [" One (", "), three"], "One (two), three"),
        ("{9}<literal>two</literal>{9}", [' One "', '" three'], 'One "two" three'),
        ("{9}<literal>, two </literal>{9}", [" One", " three"], "One, two three"),
        ("{9}<literal>二</literal>{9}", ["一", "三"], "一二三"),
        ("{9}<style>tender</style>{9}", [" One.", "Two."], "One. Two."),
        ("{9}<style>tender</style>{9}", [" One,", "\ntwo."], "One,\ntwo."),
        ("Un{9} and {9}", ["done ", " over"], "Undone and over"),
    ],
)
def test_words_meet_with_one_space(tiny_engine, canvas, fills, text):
    vocabulary = tiny_engine.backbone.vocabulary
    assert visible_text(to_segments(vocabulary, *filled(vocabulary, canvas, fills))) == text


def test_cells_keep_a_character_that_spans_tokens_whole(tiny_engine):
    vocabulary = tiny_engine.backbone.vocabulary
    layout, ids = filled(vocabulary, "{9}", ["a🐝b"])
    assert "".join(text for text, _ in to_cells(vocabulary, layout.gaps[0], ids, {})) == "a🐝b"
