import pytest
from hypothesis import given
from hypothesis import strategies as st

from graftlab import InputError, adjusted_d2
from graftlab.annotation.rubric import paper_rubric, stored_rubric
from graftlab.engine.canvas.styles_and_moves import MOVES

L1 = [25, 10, 5, 8, 8, 4, 8, 8, 4, 8, 6, 6], [40, 20, 20, 20]
L2 = [15, 15, 10, 10, 10, 5, 10, 10, 8, 7], [40, 25, 20, 15]
L3 = [15, 15, 10, 12, 10, 8, 10, 10, 5, 5], [40, 30, 20, 10]
RUBRICS = [("L1-embed", None, *L1), ("L1-include", None, *L1), ("L2", None, *L2)]
RUBRICS += [("L3", move, *L3) for move in (*MOVES, None)]
sheet = paper_rubric().sheet


def full_marks(level, move=None):
    return {criterion.key: criterion.points for criterion in sheet(level, move).criteria}


@pytest.mark.parametrize(("level", "move", "points", "dimensions"), RUBRICS)
def test_points_are_the_paper_s(level, move, points, dimensions):
    assert list(full_marks(level, move).values()) == points
    assert list(sheet(level, move).dimension_scores(points).values()) == dimensions
    for criterion in sheet(level, move).criteria + sheet("L2").conflict:
        steps = [int(step.split()[0]) for step in criterion.guide.split("·")]
        assert (steps[0], steps[-1]) == (0, criterion.points)
        assert criterion.example and not criterion.name.startswith("No ")


def test_the_gate_and_the_cap():
    question = full_marks("L3", "rhetorical question")
    assert sheet("L3", "rhetorical question").check_scores(question)["D1b"] == 15
    assert sheet("L3", "rhetorical question").check_scores(question | {"D1a": 0})["D1b"] == 0
    assert sheet("L3", "summary").check_scores(question | {"D1a": 0})["D1b"] == 15
    assert sheet("L2", None).check_scores(full_marks("L2"))["D3b"] == 10
    assert sheet("L2", None).check_scores(full_marks("L2") | {"meta_commentary": 1})["D3b"] == 0


@pytest.mark.parametrize("score", [-1, 26, 1.5, "3", True, None])
def test_a_score_is_a_whole_number_in_range(score):
    with pytest.raises(InputError, match=r"D1a .* from 0 to 25"):
        sheet("L1-embed", None).check_scores(full_marks("L1-embed") | {"D1a": score})


def test_scores_must_fit_the_rubric():
    with pytest.raises(InputError, match="'D3c' is not a criterion"):
        sheet("L2", None).check_scores(full_marks("L2") | {"D3c": 1})
    with pytest.raises(InputError, match=r"C3 .* from 0 to 30"):
        sheet("L2").check_conflict({"C1": 35, "C2": 35, "C3": 31})


@pytest.mark.parametrize(
    ("canvas", "expected"),
    [
        ("{2}<style>any words</style>{2}", ("L2", None)),
        ("{2}<discourse>Rhetorical_Question</discourse>{2}", ("L3", "rhetorical question")),
        ("{2}<discourse>change the subject</discourse>{2}", ("L3", None)),
        ("{2}<discourse>summary</discourse>{2}<discourse>analogy</discourse>{2}", None),
        ("{2}<literal>a</literal><include>b</include>{2}", None),
        ("{2}", None),
    ],
)
def test_which_canvases_can_be_scored(canvas, expected):
    found = paper_rubric().sheet_for(canvas)
    assert ((found.level, found.move) if found.scored else None) == expected


def test_adjusted_d2():
    assert adjusted_d2(raw=15, conflict=60, beta=0.5) == 18.0
    with pytest.raises(InputError, match="conflict must be between 0 and 100"):
        adjusted_d2(15, float("nan"), 0.5)


@given(st.integers(0, 25), st.integers(0, 100), st.floats(0, 1))
def test_the_adjustment_only_gives_points_back(raw, conflict, beta):
    assert raw <= adjusted_d2(raw, conflict, beta) <= 25


def test_an_earlier_study_keeps_its_wording_and_is_scored_alike():
    earlier = stored_rubric("")
    assert earlier.sheet("L1-embed").criteria[2].name == "No paraphrase"
    for then, now in zip(earlier.sheets, paper_rubric().sheets, strict=True):
        ranges = [[(c.key, c.points) for c in s.criteria + s.conflict] for s in (then, now)]
        assert (ranges[0], then.rules, then.margin) == (ranges[1], now.rules, now.margin)
