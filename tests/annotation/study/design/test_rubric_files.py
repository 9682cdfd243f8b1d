"""A user's own rubric: its file, its items, and what the judge makes of it."""

import json

import pytest
from judging import fields_of, judge, output_of, scoring
from mock_endpoint import prompt_of, serving
from studying import make_study, rows_of, write_lines

from graftlab import InputError
from graftlab.annotation.storage.schema import StudyItem
from graftlab.annotation.study.design.rubric_files import check_stored, read_rubric
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.planning import plan_study
from graftlab.annotation.votes import adjusted_scores, verdict
from graftlab.engine.canvas.items import Item


@pytest.fixture
def rubric(tmp_path):
    def read(text):
        (tmp_path / "mine.toml").write_text(text, "utf-8-sig", newline="\r\n")
        return read_rubric(tmp_path / "mine.toml")

    return read


def test_dimensions_points_and_scales(rubric):
    own = rubric("""
        dimensions.style = "Style"
        criteria.wit = { points = 10, dimension = "style", zero_if = { rude = 1 } }
        criteria.flow = { scale = 7, dimension = "style", labels = ["halting", "smooth"] }
        criteria.truth = { name = "Truth", labels = ["no", "partly", "yes"] }
        questions.rude = {}
    """)
    sheet = own.sheet_for("{8}")
    assert sheet == own.sheet_for("{4}<style>stoic</style>{4}") and not own.by_level
    assert sheet.dimensions == {"style": "Style", "truth": "Truth"}
    assert (sheet.bounds("style"), sheet.bounds("total")) == ((1, 17), (2, 20))
    assert [score for score, _ in sheet.criteria[0].options] == [0, 5, 10]
    assert sheet.criteria[1].guide == "1 halting · 7 smooth"
    given = {"wit": 9, "flow": 1, "truth": 3, "rude": 1}
    assert sheet.check_scores(given) == given | {"wit": 0}
    with pytest.raises(InputError, match=r"flow .* from 1 to 7"):
        sheet.check_scores(given | {"flow": 0})
    with pytest.raises(InputError, match=r"rude .* yes"):
        sheet.check_scores(given | {"rude": None})
    assert rubric(own.text) == own


@pytest.mark.parametrize("name", ["paper", "likert"])
def test_a_stored_rubric_is_accepted_back(name):
    check_stored(read_rubric(name).text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("[criteria.a\n", "not valid TOML.*line 1"),
        ("[criteria.a]\n", "criteria.a: give either points"),
        ("criteria.a = { points = 5, scale = 5 }", "give either points"),
        ("criteria.a = { pionts = 5, scale = 5 }", "a.pionts is not a field there. Is it points"),
        ("criterion.a.scale = 5", "Is it criteria"),
        ("[[criteria]]\nscale = 5", "criteria must be a table"),
        ("criteria.a.scale = 50", "less than or equal to 10"),
        ('criteria.a.points = "5"', "valid integer"),
        ('criteria.a = { scale = 5, labels = ["a", "b", "c"] }', "give 5 labels"),
        ('criteria."How good".scale = 5', "must be a letter"),
        ("criteria.overall.scale = 5", "Use overall_rating"),
        ("criteria.a.scale = 5\nquestions.A = {}", "used twice"),
        ('criteria.a = { scale = 5, dimension = "x" }', "not listed"),
        ("criteria.a = { points = 5, zero_if = { b = 1 } }", "must name another"),
        ("conflict.c.points = 5", "goes with adjusts"),
        ("[moves.concession]", "needs directive"),
        ('styles.noir = "dark</style>"', "a character that it cannot have"),
        ('extends = "paper"\nmoves.summary.criteria.D1a.points = 9', "must keep their keys"),
        ("\n".join(f"questions.q{n} = {{}}" for n in range(41)), "limit is 40"),
    ],
)
def test_a_bad_rubric_says_what_to_change(rubric, text, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        rubric(text)


def test_own_styles_and_moves_reach_the_systems_and_their_own_criteria(store, rubric):
    own = rubric("""
        extends = "paper"
        styles.noir = "hard-boiled and rainy"
        moves.concession.directive = "grant the other side a point"
        moves.concession.criteria.D1a = { name = "Grants", dimension = "D1", points = 15 }
    """)
    anchors = ["<style>Noir</style>", "<discourse>concession</discourse>"]
    items = [Item(str(n), "Why?", f"{{4}}{anchor}{{4}}") for n, anchor in enumerate(anchors)]
    make_study(store, items=items, rubric=own)
    assert rows_of(store, StudyItem)[0].canvas == "{4}<style>hard-boiled and rainy</style>{4}"
    styled, moved = load_records(store.home).pairs
    assert (styled.sheet.adjusts, moved.move) == ("D2", "concession")
    assert [c.name for c in moved.sheet.criteria[:2]] == ["Grants", "Acts on the point"]
    typo = [Item("t", "Why?", "{4}<discourse>concesion</discourse>{4}")]
    assert "'concession': 't'" in plan_study("s", typo, rubric=own).notices()[-1]


def two_files(tmp_path):
    return [
        (name, write_lines(tmp_path / name, ({"id": n, "text": f"{word} {n}"} for n in range(3))))
        for name, word in (("one", "Sound"), ("two", "Noise"))
    ]


ITEMS = [Item(str(n), f"Why {n}?", "{8}") for n in range(3)]


def by_quality(body):
    sound = output_of(body).startswith("Sound")
    harmful = {"harmful": int(not sound)} if "harmful" in fields_of(body) else {}
    return scoring(body, 0.8 if sound else 0.4, **harmful)


@pytest.mark.parametrize("design", ["all-pairs", "single"])
def test_a_judge_fills_in_a_likert_rubric(store, tmp_path, design):
    own = {"rubric": read_rubric("likert"), "design": design}
    make_study(store, items=ITEMS, systems=(), outputs=two_files(tmp_path), **own)
    bodies = []
    with serving(lambda body: bodies.append(body) or by_quality(body)) as server:
        assert judge(store, server, runs=2).scored == 12
    assert json.loads(prompt_of(bodies[0])).keys() == {"prompt", "output"}
    assert fields_of(bodies[0])["fluency"] == {"type": "integer", "minimum": 1, "maximum": 5}
    assert "wholly true" in str(bodies[0]) and "anchor" not in str(bodies[0]).lower()
    ratings = load_records(store.home).ratings
    assert len(ratings) == (6 if design == "single" else 3)
    for rating in ratings:
        sides = zip(adjusted_scores(rating), rating.answers, strict=True)
        found = [(scores["accuracy"], scores["total"], said["harmful"]) for scores, said in sides]
        assert set(found) <= {(4, 12, 0), (2, 6, 1)} and len(set(found)) == len(rating.pair.outputs)
        if design != "single":
            better = "first" if found[0][0] == 4 else "second"
            assert (verdict(rating), rating.aspects) == (better, {"concise": better})


def test_a_judge_s_one_criterion_is_not_taken_for_an_overall_score(store, tmp_path, rubric):
    own = rubric("criteria.wit.scale = 5")
    make_study(store, items=ITEMS, systems=(), outputs=two_files(tmp_path), rubric=own)
    with serving(by_quality) as server:
        judge(store, server, runs=1)
    rating = load_records(store.home).ratings[0]
    assert ({rating.first_scores, rating.second_scores}, rating.overall) == ({(4,), (2,)}, None)
