import pytest
from tiny import save_tiny_model

from graftlab import Engine, Sampler
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.phrases import IncludedPhrases
from graftlab.engine.model.canvas_tokens import lay_out

CANVAS = "{4}<include>long walk home | dark room</include>{12}"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "", []),
        ("", " a long", [(" walk", 1)]),
        ("", " Long walk", [(" home", 2)]),
        ("", " a long dark", [(" room", 1)]),
        ("", " long walk home is long", []),
        (" long walk home", " a long", [(" walk", 1)]),
        (" a very very long", "", []),
    ],
)
def test_only_a_begun_phrase_that_is_still_owed_goes_on(tiny_engine, before, after, expected):
    vocabulary = tiny_engine.backbone.vocabulary
    layout = lay_out(vocabulary, "Why?", parse_canvas(CANVAS))
    ids = list(layout.token_ids)
    for gap, text in zip(layout.gaps, (before, after), strict=True):
        tokens = vocabulary.encode(text)
        ids[gap.start : gap.start + len(tokens)] = tokens
    masks = [p for p, token in enumerate(ids) if token == vocabulary.mask_id]
    found = list(IncludedPhrases(vocabulary, layout).next_tokens(ids, masks))
    assert [(vocabulary.decode([token]), length) for _, token, length in found] == expected
    assert all(masks[row] == layout.gaps[1].start + len(tokens) for row, _, _ in found)


def test_the_bonus_finishes_a_phrase_once_and_never_begins_one(tmp_path):
    engine = Engine.load(save_tiny_model(tmp_path, favoured=["Ġbee"]), dtype="float32")

    def written(phrase, bonus):
        sampler = Sampler(block_length=1, phrase_bonus=bonus)
        return engine.generate("Why?", f"<include>{phrase}</include>{{14}}", sampler=sampler).text

    begun = "bee " * 6  # long enough for the bonus to outweigh the model's bias
    assert written(begun + "dance", 10).split() == ["bee"] * 6 + ["dance"] + ["bee"] * 7
    assert written(begun + "dance", 0).split() == ["bee"] * 14
    assert written("dance " + begun, 10).split() == ["bee"] * 14
