import pytest

from graftlab.annotation.study.starter_items import starter_items
from graftlab.engine.canvas.notation import LEVELS, parse_canvas
from graftlab.engine.canvas.styles_and_moves import MOVES, STYLES

POSITIONS = {"early": (0.1, 0.3), "middle": (0.4, 0.6), "late": (0.7, 0.9)}


@pytest.mark.parametrize(("purpose", "split"), [("collect", "train"), ("evaluate", "test")])
def test_each_set_covers_every_level_style_move_and_position(purpose, split):
    items = starter_items(purpose)
    canvases = [parse_canvas(item.canvas) for item in items]
    assert len(items) == 60
    assert {canvas.level for canvas in canvases[:4]} == set(LEVELS.values())
    assert {canvas.anchors[0].name for canvas in canvases} == {None, *STYLES, *MOVES}
    places = set()
    for item, canvas in zip(items, canvases, strict=True):
        assert len(canvas.anchors) == 1
        assert (item.extra["split"], item.extra["origin"]) == (split, "model-written")
        assert ("reference_front" in item.extra) == (canvas.level == "L2")
        front, back = (gap.tokens for gap in canvas.gaps)
        low, high = POSITIONS[item.extra["position"]]
        assert low <= front / (front + back) <= high
        places.add((canvas.level, item.extra["position"]))
    assert len(places) == len(LEVELS) * len(POSITIONS)


def test_no_id_or_prompt_comes_twice():
    items = starter_items("collect") + starter_items("evaluate")
    assert len({item.id for item in items}) == len({item.prompt for item in items}) == 120
