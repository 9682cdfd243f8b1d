"""The ranking, the corrected tests and the conclusion that is drawn from them."""

import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from interval_coverage import told_apart
from simulated_records import pair, planted_study, rater, rating, study
from simulated_studies import DESIGNS
from sklearn.linear_model import LogisticRegression

from graftlab.annotation.reporting.bradley_terry import BradleyTerry
from graftlab.annotation.reporting.paired_tests import holm
from graftlab.annotation.reporting.report import build_report
from graftlab.annotation.reporting.report_tables import detail_sections, render_report
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.engine.common.errors import InputError


def votes_for_graft(won, lost):
    choices = ["second"] * won + ["first"] * lost
    return study([rating(pair(n), rater(1), choice) for n, choice in enumerate(choices)])


def test_strengths_equal_those_of_a_logistic_regression():
    items = np.random.default_rng(0).integers(0, 4, (6, 5, 5)) / 2 * (1 - np.eye(5))
    items[:, 0, 1] = items[:, 1, 0] = 0  # two systems that never met
    games = list(permutations(range(5), 2))
    signs = np.array([np.eye(5)[won] - np.eye(5)[lost] for won, lost in games])
    counts = [items[:, won, lost].sum() for won, lost in games]
    regression = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-10)
    regression.fit([*signs, *-signs], [1] * 20 + [0] * 20, sample_weight=counts * 2)
    assert BradleyTerry(items, 5).strengths == pytest.approx(regression.coef_[0], abs=1e-3)


def test_two_systems_rank_by_their_win_rate():
    (panel,) = build_report(votes_for_graft(30, 10)).panels
    best, rate = panel.ranking[0], panel.win_rates[-1]
    assert (best.system, panel.winner) == ("graft", "graft")
    expected = 0.75, 1 - rate.high, 1 - rate.low
    assert (best.value, best.low, best.high) == pytest.approx(expected, abs=0.005)
    assert panel.conclusion[0] == "The winner is graft, which is shown to be better than vanilla."
    assert "graft won 75.0% against vanilla, on 40 items (95% interval 5" in panel.conclusion[1]


def test_holms_correction_of_a_known_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


def test_an_undecided_study_says_what_would_settle_it():
    report = build_report(votes_for_graft(12, 8))
    assert report.panels[0].winner is None
    assert report.conclusion[0] == "Neither graft nor vanilla is shown to be better."
    assert "about 210 items" in report.conclusion[2]  # a sign test needs about 200 for 60%
    assert render_report(report).startswith("Conclusion (people)\n\nNeither graft")
    assert "too small" in build_report(votes_for_graft(10, 10)).conclusion[2]


def test_one_item_has_no_interval_or_test_and_says_why():
    (panel,) = build_report(votes_for_graft(1, 0)).panels
    assert (panel.ranking[0].low, panel.tests[0].p, panel.winner) == (None, None, None)
    assert "one item" in panel.ranking[0].reason


def test_votes_and_scores_that_disagree_make_no_winner():
    weak, strong = (1, 1, 1, 1), (2, 2, 2, 2)  # too close for the totals to cancel the vote
    ratings = [rating(pair(n), rater(1), "first", weak, strong) for n in range(60)]
    (panel,) = build_report(study(ratings)).panels
    assert [test.better for test in panel.tests] == ["vanilla", "graft"]
    assert panel.winner is None and "opposite ways" in " ".join(panel.conclusion)


def test_systems_that_no_vote_links_to_the_rest_are_not_ranked():
    groups = ["ab", "bc", "de"]
    ratings = [rating(pair(n, systems=groups[n % 3]), rater(1), "first") for n in range(30)]
    report = build_report(study(ratings, "abcde"))
    assert [rank.system for rank in report.panels[0].ranking] == ["a", "b", "c"]
    assert "No rating links d and e to the ranking." in report.conclusion


def test_the_sampled_design_finds_a_planted_order():
    qualities = dict(zip("dgbhafce", np.linspace(2.5, -2.5, 8), strict=True))
    records = planted_study(dict(sorted(qualities.items())), 120, "sampled", drawn=4)
    (panel,) = json.loads(render_report(build_report(records), "json"))["panels"]
    assert [row["system"] for row in panel["ranking"]] == list(qualities)
    assert all(row["low"] < row["value"] < row["high"] for row in panel["ranking"])
    items = {row["system"]: row["items"] for row in panel["ranking"]}
    leads = [test for test in panel["tests"] if test["kind"] == "ranking"]
    assert all(t["items"] == min(items[t["first"]], items[t["second"]]) for t in leads)
    found = [test for test in panel["tests"] if test["better"]]
    assert len(found) > 35
    assert all(t["better"] == max(t["first"], t["second"], key=qualities.get) for t in found)


def test_the_single_design_has_the_shape_of_the_papers_table_11():
    report = build_report(planted_study({f"s{n}": n / 4 for n in range(15)}, 12, "single"))
    table = detail_sections(report)[1]
    columns = [f"{level} D{n}" for level in ("L1", "L2", "L3") for n in (1, 2, 3, 4)]
    assert [name.rstrip("*") for name in table.header] == ["System", *columns, "Overall"]
    assert [row[0] for row in table.rows] == report.systems
    for _, *cells, overall in table.rows:
        assert sum(map(float, cells)) / 3 == pytest.approx(float(overall), abs=0.03)
    (panel,) = report.panels
    assert (panel.ranked_by, len(panel.tests), panel.win_rates) == ("total", 105, [])
    assert int(panel.ranking[0].system[1:]) > 10 > 4 > int(panel.ranking[-1].system[1:])


def test_the_baseline_design_tests_only_against_the_baseline():
    qualities = {"base": 0, "up": 2, "down": -2, "same": 0}
    report = build_report(planted_study(qualities, 40, "baseline"))
    assert {test.first for test in report.panels[0].tests} == {"base"}
    assert report.conclusion[0] == (
        "Against the baseline, base: up won; down lost; same could not be told from it."
    )


def test_an_own_rubric_is_reported_in_its_own_terms_and_scripts_are_not_people():
    likert = read_rubric("likert")
    report = build_report(planted_study({"a": 0, "b": 2}, 40, rubric=likert, kind="scripted"))
    tests = {test.measure: test for test in report.panels[0].tests}
    assert list(tests) == ["votes", "total", *likert.dimensions, "harmful", "concise"]
    assert all(test.differs for test in tests.values())
    assert (tests["fluency"].better, tests["harmful"].better) == ("b", None)
    text = render_report(report)
    assert "Fluency (1–5)" in text and "by 3 scripted raters" in " ".join(text.split())
    assert not any(word in text for word in ("people", "person", "D1", "Overall"))


def test_seeds_of_a_system_are_averaged_within_their_item():
    def seeds(item, *leads):
        for draw, lead in enumerate(leads):
            of_pair = replace(pair(10 * item + draw), item=f"item-{item}")
            yield rating(of_pair, rater(draw), "first", (lead, 0, 0, 0), (0, 0, 0, 0))

    (panel,) = build_report(study([*seeds(0, 10, 20, 30), *seeds(1, 40)])).panels
    assert [(test.value, test.items) for test in panel.tests] == [(1, 2), (30, 2)]


def test_results_by_a_field_of_the_items():
    fields = {f"item-{n}": {"Topic": "bees" if n < 6 else ""} for n in range(10)}
    records = replace(votes_for_graft(6, 4), item_fields=fields)
    groups = build_report(records, by="topic").panels[0].groups
    best = [(group.value, group.items, group.ranking[0].system) for group in groups]
    assert best == [("bees", 6, "graft"), ("(none)", 4, "vanilla")]
    with pytest.raises(InputError, match=r"named 'size'\. Use one of: level, Topic"):
        build_report(records, by="size")


def test_screened_out_raters_are_counted_and_left_out():
    failed = rater(2, excluded=True, screened_out="checks")
    ratings = [rating(pair(0), rater(1), "first"), rating(pair(0), failed, "second")]
    report = build_report(study(ratings))
    assert (report.screened_out, report.panels[0].ranking[0].system) == (1, "vanilla")
    assert "leaves out 1 rater who missed a pass mark" in report.conclusion[-1]


@pytest.mark.parametrize("name", [name for name in DESIGNS if "sampled" not in name])
def test_identical_systems_are_seldom_told_apart(name):
    assert max(told_apart(name, 600, items) for items in (10, 60, 120)) <= 0.07
