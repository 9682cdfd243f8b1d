from dataclasses import replace

import pytest
from simulated_records import planted_study, rater

from graftlab.annotation.reporting.methods import methods
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.engine.common.errors import InputError


def test_the_paragraph_states_the_studys_own_facts():
    records = planted_study({"base": 0, "x": 0, "y": 0}, 9, "baseline")
    out = rater(8, excluded=True, screened_out="practice")
    late = rater(9, excluded=True, excluded_after_unblinding=True)
    facts = {"practice": 4, "practice_pass": 3, "seeds": {"x": 2}}
    facts["sampling"] = {"of": 500, "by": ["level"], "seed": 0}
    text = methods(replace(records, raters=(*records.raters, out, late), **facts))
    for fact in (
        "3 systems, base, x and y, on 9 items (3 L1-embed, 3 L2 and 3 L3)",
        "from a set of 500, stratified by level",
        "the baseline, base (18 pairs)",
        "54 ratings from 3 people, 3 for each of 18 pairs",
        "4 practice items (3 had to be right)",
        "screened out 1 rater",
        "1 of them after unblinding",
        "Holm's correction for 4 tests",
    ):
        assert fact in text
    assert "attention" not in text and "another tool" not in text


def test_it_claims_no_people_votes_or_blinding_that_there_were_not():
    likert = read_rubric("likert")
    records = planted_study({"a": 0, "b": 1}, 6, "single", rubric=likert, kind="scripted")
    text = methods(replace(records, logged=frozenset({"imported_ratings", "added_items"})))
    assert "Some items were added after the study began" in text
    assert "3 scripted raters" in text and "Fluency (1 to 5)" in text and "another tool" in text
    assert not any(word in text for word in ("people", "person", "Bradley", "chose", "aspect"))
    with pytest.raises(InputError, match="still blind"):
        methods(replace(records, unblinded=False))
