import json
import re
from dataclasses import replace

import numpy as np
import pytest
from simulated_records import SYSTEMS, pair, random_study, rater, rating, study

from graftlab.annotation.reporting.item_means import ItemMeans
from graftlab.annotation.reporting.report import build_report
from graftlab.annotation.reporting.report_tables import render_report
from graftlab.engine.common.errors import InputError


def find(figures, **wanted):
    (found,) = [f for f in figures if all(getattr(f, k) == v for k, v in wanted.items())]
    return found


def people(ratings, **options):
    return build_report(study(ratings, **options)).panels[0]


def test_overall_in_the_papers_table_11_follows_from_its_other_columns(shared):
    (paper,) = (shared / "papers").glob("000_*.txt")
    text = paper.read_text("utf-8")
    table = text[text.index("Model Archetype Model & Stage L1 (40") : text.index("Table 11: Fine")]
    rows = [row.split() for row in re.findall(r"(?: \d+\.\d\d){13}", table)]
    assert len(rows) == 15
    for *cells, overall in rows:
        # A hundred whole-number ratings of each level, whose means are the printed cells.
        hundredths = np.array([round(float(cell) * 100) for cell in cells]).reshape(3, 4)
        ratings = []
        for number, level in enumerate(["L1-embed", "L2", "L3"]):
            for by in range(100):
                scores = ((hundredths[number] + by) // 100).tolist()
                ratings.append(rating(pair(number, level), rater(by), "tie", scores, scores))
        found = find(people(ratings).scores, system="graft", dimension="Overall")
        assert found.value == pytest.approx(float(overall), abs=0.015)  # each cell is rounded


def test_a_small_study_worked_by_hand():
    one, two = rater(1), rater(2)
    panel = people(
        [
            rating(pair(0, "L1-embed"), one, "second", (40, 10, 10, 10), (40, 20, 20, 20)),
            rating(pair(1, "L1-include"), one, "second", (0, 0, 5, 5), (10, 10, 10, 10)),
            rating(pair(2, "L2"), one, "second", (10, 15, 0, 0), (20, 25, 0, 0), conflict=60),
            rating(pair(2, "L2"), two, "second", (10, 5, 0, 0), (20, 25, 0, 0), conflict=20),
            rating(pair(3, "L3"), one, "first", (30, 0, 0, 0), (0, 0, 0, 0)),
            rating(pair(3, "L3"), two, "first", (10, 0, 0, 0), (0, 0, 0, 0)),
            rating(pair(4, "L3"), one, "tie", (40, 10, 0, 0), (40, 10, 0, 0)),
        ]
    )

    def vanilla(level, dimension, figures=panel.scores, **more):
        return find(figures, system="vanilla", level=level, dimension=dimension, **more).value

    assert vanilla("L2", "D2") == (18 + 7) / 2
    assert vanilla("L2", "D2", panel.other_betas, conflict_beta=0) == (15 + 5) / 2
    assert vanilla("L2", "D2", panel.other_betas, conflict_beta=1) == (21 + 9) / 2
    assert vanilla("L3", "total") == (20 + 50) / 2  # by item, not by rating
    assert vanilla("L1-embed", "Overall") == pytest.approx((70 + 22.5 + 35) / 3)
    assert vanilla("L1-include", "Overall") == pytest.approx((10 + 22.5 + 35) / 3)
    assert vanilla("L1-embed", "Overall", panel.other_betas, conflict_beta=0) == pytest.approx(
        (70 + 20 + 35) / 3
    )
    assert find(panel.differences, level="L3", dimension="D1").value == 10
    overall = find(panel.differences, level="L1-embed", dimension="Overall")
    assert overall.value == pytest.approx((-30 - 22.5 + 10) / 3)
    assert overall.low is None  # one item of a level says nothing of the spread
    wins = find(panel.win_rates, level="all")
    assert wins.votes == {"first": 2, "second": 4, "tie": 1, "both_bad": 0, "dropped": 0}
    assert wins.value == 2.5 / 7
    assert wins.preferences == {"first": 1, "second": 3, "tie": 1}
    assert find(panel.biases, side="longer").value == 4 / 6
    assert find(panel.biases, side="left").value == 2 / 6


def test_intervals_have_the_width_that_theory_gives_and_ignore_copied_ratings():
    records = random_study(400, noise=0.3)
    report = build_report(records).panels[0]
    variance = 0
    for level in ("L1-embed", "L2", "L3"):
        total = find(report.scores, system="graft", level=level, dimension="total")
        variance += ((total.high - total.low) / 3) ** 2
    overall = find(report.scores, system="graft", level="L1-embed", dimension="Overall")
    assert overall.high - overall.low == pytest.approx(variance**0.5, rel=0.15)

    leads = [sum(r.first_scores) - sum(r.second_scores) for r in records.ratings]
    by_item = np.reshape(leads, (-1, 3)).mean(axis=1)[3::4]
    lead = find(report.differences, level="L3", dimension="total")
    assert lead.value == pytest.approx(by_item.mean())
    assert lead.high - lead.low == pytest.approx(2 * 1.96 * by_item.std() / 10, rel=0.1)

    copies = [replace(r, rater=rater(r.rater.id + 3)) for r in records.ratings]
    doubled = people([*copies, *records.ratings])
    for name in ("scores", "differences", "win_rates", "biases"):
        lows = [[figure.low for figure in getattr(panel, name)] for panel in (report, doubled)]
        assert lows[0] == pytest.approx(lows[1])


def test_a_clean_sweep_of_few_items_is_not_certain():
    wins = people([rating(pair(n), rater(1), "first") for n in range(5)]).win_rates[-1]
    assert (wins.value, wins.high) == (1, 1)
    assert wins.low == pytest.approx(0.4782, abs=1e-4)  # Clopper and Pearson's, for 5 of 5


def test_identical_systems_are_seldom_told_apart_in_a_study_of_ten_items():
    def some_level_differs(seed):
        means = ItemMeans(random_study(10, noise=0.3, seed=seed).ratings)
        leads = means.figures(means.lead(*SYSTEMS), ["total"], paired=True)
        return any(lead["low"] > 0 or lead["high"] < 0 for lead in leads)

    assert sum(map(some_level_differs, range(60))) <= 4


def test_left_follows_the_side_shown_and_equal_lengths_do_not_count():
    panel = people(
        [
            rating(pair(0, lengths=(5, 5)), rater(1), "first", first_on_left=False),
            rating(pair(1, lengths=(9, 5)), rater(1), "second", first_on_left=False),
            rating(pair(2, lengths=(9, 5)), rater(1), "second", first_on_left=False),
        ]
    )
    assert [(b.side, b.choices, b.value) for b in panel.biases] == [
        ("longer", 2, 0),
        ("left", 3, 2 / 3),
    ]


def test_a_blind_study_has_no_report():
    with pytest.raises(InputError, match="still blind"):
        build_report(replace(random_study(4), unblinded=False))


def test_a_late_inclusion_is_shown_both_ways():
    late = rater(2, included_after_unblinding=True)
    ratings = [rating(pair(0), rater(1), "first"), rating(pair(0), late, "second")]
    shares = {
        panel.name: panel.win_rates[-1].value for panel in build_report(study(ratings)).panels
    }
    assert shares == {"people": 0.5, "people, as counted at unblinding": 1}


def test_late_exclusions_are_shown_both_ways_and_judges_apart():
    late = rater(3, excluded=True, excluded_after_unblinding=True)
    report = build_report(
        study(
            [
                rating(pair(0), rater(1), "first"),
                rating(pair(0), rater(2, excluded=True), "second"),
                rating(pair(0), late, "second"),
                rating(pair(0), rater(4, kind="judge"), None, (0, 0, 0, 0), (5, 0, 0, 0)),
            ]
        )
    )
    assert {panel.name: panel.win_rates[-1].value for panel in report.panels} == {
        "people": 1,
        "people, as counted at unblinding": 0.5,
        "judge rater-4": 0,
    }
    assert report.excluded_raters == ["rater-2", "rater-3"]
    assert "changed after unblinding" in report.conclusion[-1]


def test_a_preference_study_has_win_rates_and_no_scores():
    ratings = [rating(pair(n, None), rater(1), "first" if n else "both_bad") for n in range(4)]
    text = render_report(build_report(study(ratings, kind="preference")), "table")
    assert "87.5%" in text
    assert "Scores" not in text


def test_overall_is_absent_without_all_three_levels():
    panel = people([rating(pair(0, "L3"), rater(1), "tie", (1, 1, 1, 1), (1, 1, 1, 1))])
    assert {score.dimension for score in panel.scores} == {"D1", "D2", "D3", "D4", "total"}


def test_every_format_holds_the_same_figures():
    report = build_report(random_study(16, (*SYSTEMS, "third"), noise=0.3))
    data = json.loads(render_report(report, "json"))
    assert len(data["panels"][0]["differences"]) == 3 * (4 * 5 + 2)
    for format in ("table", "markdown", "latex"):
        text = render_report(report, format)
        assert all(f"{score['value']:.2f}" in text for score in data["panels"][0]["scores"])
    assert "no ratings" in render_report(build_report(study([])), "table")
