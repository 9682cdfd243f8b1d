import json
import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from simulated_records import pair, random_study, rater, rating, study

from graftlab.annotation.agreement import coefficients
from graftlab.annotation.agreement.agreement_tables import render_agreement
from graftlab.annotation.agreement.alpha import (
    alpha_from_sums,
    pairable,
    weighted_alpha,
    why_undefined,
)
from graftlab.annotation.agreement.figures import Scores, measure
from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.cli import main
from graftlab.engine.common.errors import InputError

METRICS = ["nominal", "ordinal", "interval", "ratio"]
GRIDS = st.lists(
    st.lists(st.sampled_from([np.nan, 0, 1, 2, 2.5, 7, 40]), min_size=4, max_size=4),
    min_size=2,
    max_size=8,
).map(np.array)


def scores_of(grid, metric="interval", group_size=1):
    """From a row for each unit and a column for each rater, NaN where there is no score."""
    grid = np.array(grid, dtype=float)
    units, raters = np.nonzero(~np.isnan(grid))
    names = [f"rater-{n + 1}" for n in range(grid.shape[1])]
    groups, values = units // group_size, grid[units, raters]
    return Scores(None, "D1", metric, len(grid), units, groups, raters, names, values)


def package_alpha(grid, metric):
    return krippendorff.alpha(np.transpose(grid), level_of_measurement=metric)


@pytest.mark.parametrize("metric", METRICS)
def test_every_published_figure_is_reproduced(shared, capsys, metric):
    folder = shared / "data" / "agreement"
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 5
    for name, facts in expected.items():
        assert main(["agreement", str(folder / name), "--metric", metric, "--json"]) == 0
        rows = {row["dimension"]: row for row in json.loads(capsys.readouterr().out)["rows"]}
        assert rows.keys() == facts["dimensions"].keys()
        assert sum(row["scores"] for row in rows.values()) == facts["rows"]
        for dimension, figures in facts["dimensions"].items():
            row = rows[dimension]
            assert (row["items"], row["raters"]) == (facts["items"], facts["annotators"])
            assert row["low"] < row["high"]
            checks = [(row["alpha"], figures["alpha"][metric])]
            if metric == "interval":
                checks += [(row["icc"][form], icc) for form, icc in figures.get("icc", {}).items()]
            for found, figure in checks:
                assert found == pytest.approx(figure.get("recomputed", figure["value"]), abs=1e-9)
                assert round(found, figure.get("decimals", 10)) == pytest.approx(figure["value"])


@settings(max_examples=40)
@given(GRIDS, st.sampled_from(METRICS), st.data())
def test_sums_equal_the_package_on_the_data_and_on_any_resample(grid, metric, data):
    grid = grid[np.isfinite(grid).sum(axis=1) > 1]
    scores = scores_of(grid)
    units, values = scores.units, scores.values
    assume(not why_undefined(units, values))
    assert alpha_from_sums(units, values, metric) == pytest.approx(package_alpha(grid, metric))

    groups = np.arange(len(grid)) // 2
    weights = np.array([data.draw(st.integers(0, 3)) for _ in set(groups)])
    drawn = np.repeat(grid, weights[groups], axis=0)
    found = weighted_alpha(units, values, metric, groups)(weights[None].astype(float))[0]
    if len(np.unique(drawn[np.isfinite(drawn)])) < 2:
        assert np.isnan(found)
    else:
        assert found == pytest.approx(package_alpha(drawn, metric))


@settings(max_examples=30)
@given(GRIDS)
def test_raw_agreement_and_distance_match_a_count_of_the_pairs(grid):
    scores = scores_of(grid)
    keep, units = pairable(scores.units)
    assume(len(units))
    rows = [row[np.isfinite(row)] for row in grid]
    gaps = [np.array([abs(a - b) for a, b in combinations(r, 2)]) for r in rows if len(r) > 1]
    raw = coefficients.raw_agreement(units, scores.values[keep])
    assert raw == pytest.approx(np.mean([np.mean(gap == 0) for gap in gaps]))
    apart = coefficients.mean_difference(units, scores.values[keep])
    assert apart == pytest.approx(np.mean([gap.mean() for gap in gaps]))


def test_fleiss_kappa_worked_by_hand():
    # Pairs agree 7/9 of the time, and the categories' shares are 5/9 and 4/9.
    found = measure(scores_of([[0, 0, 0], [1, 1, 1], [0, 0, 1]], "nominal")).fleiss_kappa
    assert found == pytest.approx((7 / 9 - 41 / 81) / (1 - 41 / 81))


@pytest.mark.parametrize(
    ("value", "of_kappa", "of_icc"),
    [
        (-0.001, "poor", "poor"),
        (0, "slight", "poor"),
        (0.2004, "slight", "poor"),
        (0.201, "fair", "poor"),
        (0.4996, "moderate", "moderate"),
        (0.75, "substantial", "good"),
        (0.8, "substantial", "good"),
        (0.9, "almost perfect", "good"),
        (0.901, "almost perfect", "excellent"),
    ],
)
def test_a_coefficient_on_a_boundary_gets_the_published_word(value, of_kappa, of_icc):
    found = measure(scores_of(np.array([[1.0, 2, 3], [1, 2, 4]])))
    found = replace(found, fleiss_kappa=value, icc=dict.fromkeys(coefficients.ICC_FORMS, value))
    on_a_scale, on_labels = (
        " ".join(render_agreement([shown]).split())
        for shown in (found, replace(found, metric="nominal", icc={}))
    )
    assert f"D1 {value:.3f} {value:.3f} ({of_icc})" in on_a_scale  # no verdict from kappa
    assert f"D1 {value:.3f} ({of_kappa})" in on_labels


def test_leaving_a_rater_out_equals_never_having_had_them():
    generator = np.random.default_rng(0)
    grid = generator.integers(5, size=(30, 1)) + generator.integers(2, size=(30, 4)).astype(float)
    grid[:, 3] = generator.integers(6, size=30)
    grid[generator.random(grid.shape) < 0.2] = np.nan
    without = measure(scores_of(grid, "ordinal")).without
    others = [package_alpha(np.delete(grid, n, axis=1), "ordinal") for n in range(4)]
    assert list(without.values()) == pytest.approx(others)
    assert max(without, key=without.get) == "rater-4"


def test_intervals_cover_the_true_alpha():
    generator = np.random.default_rng(0)
    covered = 0
    for _ in range(100):
        grid = generator.normal(size=(60, 1)) + generator.normal(size=(60, 2))  # alpha is 0.5
        found = measure(scores_of(grid))
        covered += found.low <= 0.5 <= found.high
    assert 92 <= covered < 100


@pytest.mark.parametrize("items", [20, 200])
def test_an_alpha_that_one_item_carries_has_no_interval(items):
    found = measure(scores_of([[0, 0, 0]] * items + [[1, 1, 1]], "nominal"))
    assert (found.alpha, found.low, found.high) == (1, None, None)
    assert found.reading == "too few to tell: it rests on 1 item with a rarer score"


def test_perfect_agreement_on_a_few_items_is_no_certainty():
    found = measure(scores_of([[0, 0]] * 10 + [[1, 1]] * 10, "nominal"))
    assert (found.low, found.high) == pytest.approx((0.6915, 1), abs=1e-4)
    assert found.reading == "reliable; could be tentative"


def test_the_units_of_a_group_are_resampled_together():
    generator = np.random.default_rng(0)
    grid = generator.normal(size=(100, 1)) + generator.normal(size=(100, 3))
    copies = np.repeat(grid, 9, axis=0)
    once, grouped, apart = (
        found.high - found.low
        for found in map(
            measure, [scores_of(grid), scores_of(copies, group_size=9), scores_of(copies)]
        )
    )
    assert grouped == pytest.approx(once, rel=0.05)
    assert apart == pytest.approx(once / 3, rel=0.2)


def test_a_large_offset_changes_nothing():
    grid = np.random.default_rng(0).integers(9, size=(30, 3))
    near, far = measure(scores_of(grid)), measure(scores_of(grid + 1e9))
    assert (far.alpha, far.low, far.icc) == tuple(
        map(pytest.approx, (near.alpha, near.low, near.icc))
    )


@pytest.mark.parametrize(
    ("grid", "reason"),
    [
        ([[1], [2]], "only one rater"),
        ([[1, np.nan], [np.nan, 2]], "nothing was rated by two"),
        ([[1, 2], [3, np.nan]], "only one thing"),
        ([[3, 3], [3, 3], [5, np.nan]], "every score is the same"),
    ],
)
def test_an_undefined_alpha_is_null_with_its_reason(grid, reason):
    found = measure(scores_of(grid))
    (row,) = json.loads(render_agreement([found], "json"))["rows"]
    assert (row["alpha"], row["low"], row["high"], row["fleiss_kappa"]) == (None,) * 4
    assert reason in row["reason"]
    assert "undefined" in render_agreement([found], "table")


def test_too_many_distinct_scores_for_a_metric_are_refused():
    grid = np.random.default_rng(0).random((3000, 2))
    with pytest.raises(InputError, match="Round the scores"):
        measure(scores_of(grid, "ordinal"))


def test_random_raters_give_about_zero_because_nothing_is_pooled():
    rows = study_agreement(random_study(600, ("a", "b", "c", "d")))
    assert len(rows) == 4 * 5 + 1 + 6
    assert {row.systems for row in rows} == {None, *combinations("abcd", 2)}
    assert all(abs(row.alpha) < 0.08 for row in rows)


def test_a_study_is_measured_by_output_on_raw_scores():
    records = random_study(48, noise=0.5)
    rows = {(row.level, row.dimension): row for row in study_agreement(records)}
    styled = [r for r in records.ratings if r.pair.level == "L2"]
    d2 = [[sum(r.first_scores[3:6]), sum(r.second_scores[3:6])] for r in styled]
    by_output = np.reshape(d2, (12, 3, 2)).transpose(0, 2, 1).reshape(24, 3)
    assert rows["L2", "D2"].alpha == pytest.approx(package_alpha(by_output, "interval"))
    assert (rows["L2", "D2"].items, rows["L2", "D2"].units) == (12, 24)
    conflicts = np.reshape([sum(r.conflict) for r in styled], (12, 3))
    assert rows["L2", "ConflictScore"].alpha == pytest.approx(package_alpha(conflicts, "interval"))
    winners = np.reshape([r.choice == "first" for r in records.ratings], (48, 3)).astype(int)
    assert rows[None, "winner"].alpha == pytest.approx(package_alpha(winners, "nominal"))
    shuffled = replace(records, ratings=records.ratings[::-1])
    assert [row.low for row in study_agreement(shuffled)] == pytest.approx(
        [row.low for row in rows.values()]
    )


def test_one_item_is_never_called_reliable():
    ratings = [rating(pair(0), rater(n), "first", (30 + n, 0, 0, 0), (n, 0, 0, 0)) for n in (1, 2)]
    [row] = [row for row in study_agreement(study(ratings)) if row.dimension == "D1"]
    assert (row.alpha > 0.9, row.low, row.reading) == (True, None, "too few items to tell")


def test_people_and_judges_come_apart_and_then_against_each_other():
    late = rater(3, excluded=True, excluded_after_unblinding=True)
    ratings = []
    for n in range(6):
        offsets = {rater(1): 0, rater(2): 4, late: 20, rater(4, kind="judge"): 2}
        for by, offset in offsets.items():
            scores = (offset + 10, 0, 0, 0), (offset + n % 2 * 20, 0, 0, 0)
            choice = None if by.kind == "judge" else ("first", "second")[n % 2]
            ratings.append(rating(pair(n), by, choice, *scores))
    rows = study_agreement(study(ratings))
    d1 = {row.panel: row for row in rows if row.dimension == "D1"}
    assert {panel: row.raters for panel, row in d1.items()} == {
        "people": 2,
        "people, as counted at unblinding": 3,
        "people against judge rater-4": 2,
        "people, as counted at unblinding against judge rater-4": 2,
    }
    assert d1["people"].alpha < d1["people against judge rater-4"].alpha == 1
    assert (rows[-1].dimension, rows[-1].alpha) == ("winner", 1)
    assert render_agreement(rows, "table").count("Krippendorff's alpha (") == 4


def test_the_script_loads_no_heavy_library(tmp_path):
    (tmp_path / "scores.csv").write_text("item,a,b\n1,1,1\n2,2,3\n3,3,3\n")
    script = Path(__file__).parents[3] / "scripts" / "agreement.py"
    command = [sys.executable, "-X", "importtime", script, "scores.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "0.828" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"torch", "pandas", "scipy.stats", "sqlalchemy", "openpyxl", "gradio"}
