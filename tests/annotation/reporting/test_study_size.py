import json
from dataclasses import replace

import pytest
from simulated_records import planted_study
from simulated_studies import planned_and_found

from graftlab.annotation.reporting.pilot import from_pilot
from graftlab.annotation.reporting.study_size import plan_size, render_size
from graftlab.cli import main
from graftlab.engine.common.errors import InputError


@pytest.fixture
def plan(capsys):
    def plan(flags, status=0):
        assert main(["study", "plan", "--json", *flags.split()]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return plan


def test_one_rater_with_no_ties_needs_what_a_sign_test_needs(plan):
    size = plan("--kind preference --win-rate 60% --ties 0 --raters 1 --seconds 36 --hourly-pay 20")
    assert size["items"] == pytest.approx(199, rel=0.08)  # the exact binomial test's
    assert (size["hours"], size["cost"]) == pytest.approx((size["items"] / 100, size["items"] / 5))


def test_given_items_it_says_what_they_can_find(plan):
    size = plan("--kind preference --systems 4 --items 50")
    assert (size["pairs"], size["ratings"], size["raters"], size["tests"]) == (300, 900, 18, 6)
    again = plan(f"--kind preference --systems 4 --win-rate {size['detectable']}")
    assert size["power"] < 0.5 and again["items"] == pytest.approx(50, abs=3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--win-rate 60", "cannot be 60"),
        ("--win-rate 0.6 --difference 5", "not both"),
        ("--design single --win-rate 0.6", "no votes"),
        ("--kind preference --difference 5", "no points"),
        ("--kind preference --win-rate 0.501", "too many"),
        ("--sd nan", "--sd must be"),
    ],
)
def test_what_cannot_be_planned_is_refused(plan, flags, message):
    assert message in plan(flags, status=2)


@pytest.mark.parametrize(
    "name", ["Win rate of 60%, three raters", "12 points", "8 points, 15 systems, single"]
)
def test_the_planned_power_is_that_of_simulated_studies(name):
    _, planned, found = planned_and_found(name, 800)
    assert planned == pytest.approx(found, abs=0.05)


@pytest.mark.parametrize("design", ["all-pairs", "single"])
def test_a_blind_pilot_measures_the_noise_whoever_is_ahead(design):
    """An output's luck and a rater's noise are each 12 points, so a difference has 24."""
    pilot = replace(planted_study({"a": -1, "b": 0}, 200, design), unblinded=False)
    found = from_pilot(pilot)
    assert (found.sd, found.agreement) == pytest.approx((24, 0.5), rel=0.15)
    assert (found.win_rate, found.difference, found.design) == (None, None, design)
    assert "From the pilot trial, with 200 items" in render_size(plan_size(found))


def test_a_pilot_that_is_too_small_is_refused():
    with pytest.raises(InputError, match="has 4 items with scores, and needs 5"):
        from_pilot(planted_study({"a": 0, "b": 0}, 4))
