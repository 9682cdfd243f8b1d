"""Agreement in one sentence, and in the designs and rubrics beyond the paper's."""

from dataclasses import replace

from simulated_records import pair, planted_study, random_study, rater, rating, study

from graftlab.annotation.agreement.agreement_tables import render_agreement
from graftlab.annotation.agreement.headline import headline, main_rows
from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.annotation.study.design.rubric_files import read_rubric


def test_the_sentence_follows_the_figures():
    rows = study_agreement(random_study(40, noise=0))
    assert headline(rows).startswith(
        "Agreement among people is reliable on total scores (alpha 1.000), "
        "and reliable on which output is better (alpha 1.000)"
    )
    assert [row.dimension for row in main_rows(rows)] == ["total"] * 4 + ["winner"]
    assert "is unreliable on total scores" in headline(study_agreement(random_study(40)))


def test_few_items_and_one_rater_earn_no_verdict():
    assert "reliable" not in headline(study_agreement(random_study(4, noise=0)))
    alone = study([rating(pair(n), rater(1), "first") for n in range(9)])
    assert headline(study_agreement(alone)).endswith("is undefined: only one rater.")


def test_an_own_rubric_has_a_row_for_all_that_it_asks():
    likert = read_rubric("likert")
    records = planted_study({"a": 0, "b": 0}, 12, rubric=likert, kind="scripted")
    judge = rater(7, kind="judge")
    judged = [replace(r, rater=judge) for r in records.ratings if r.rater.id == 1]
    rows = study_agreement(replace(records, ratings=(*records.ratings, *judged)))
    assert {r.dimension: r.metric for r in rows if r.panel == "scripted raters"} == {
        **dict.fromkeys([*likert.dimensions, "total"], "interval"),
        **dict.fromkeys(["harmful", "winner", "winner on concise"], "nominal"),
    }
    text = render_agreement(rows).lower()
    assert "trust in the judge" in text and "people" not in text and "person" not in text


def test_an_output_met_twice_counts_once_and_single_outputs_have_no_winner():
    for design in ("all-pairs", "single"):
        rows = study_agreement(planted_study(dict.fromkeys("abc", 0), 6, design))
        assert {(r.units, r.scores) for r in rows if r.dimension == "total"} == {(6, 18)}
        assert any(row.dimension == "winner" for row in rows) == (design != "single")
