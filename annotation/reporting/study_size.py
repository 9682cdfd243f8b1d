"""How many items, raters and hours a study needs to find a difference, and what that costs."""

from bisect import bisect_left
from dataclasses import asdict, dataclass, field, replace
from math import comb
from statistics import fmean
from typing import Any, Literal

from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ..bootstrap import SHARE
from ..formats import Format, Prose, Section, format_sections, to_json
from ..records import Design
from ..rubric import Rubric, paper_rubric
from ..study.design import matchups
from ..study.design.preview import seconds_for
from ..study.planning import MAX_PAIRS, MAX_RATERS_PER_PAIR, MAX_SYSTEMS
from .item_means import SELDOM_MEET, TOTAL, score_scale
from .paired_tests import tested_measures
from .power import MOST_ITEMS, USUAL_POWER, Population

MOST_TIES = 0.99
# Where none is given: a win rate, and shares of the range of the total.
_WIN_RATE, _DIFFERENCE, _SD = 0.6, 0.05, 0.15
_STEPS = 200  # among which the smallest detectable difference is sought


@dataclass(frozen=True)
class Assumptions:
    """What is to be found is a `win_rate` or a `difference` in points of the total, not both.

    With `items`, the question is what so many can find. `sd` is that of one rater's difference
    between two systems' totals. `agreement` is the correlation between two raters of one pair.
    A field that is None gets a default that fits the others.
    """

    win_rate: float | None = None
    difference: float | None = None
    items: int | None = None
    power: float = USUAL_POWER
    systems: int = 2
    design: Design = "all-pairs"
    pairs_per_item: int | None = None
    raters_per_pair: int = 3
    meetings: int | Literal["all"] | None = None
    rubric: Rubric = field(default_factory=paper_rubric)
    sd: float | None = None
    ties: float = 0.1
    agreement: float = 0.5
    seconds: float | None = None
    hourly_pay: float = 15.0
    source: str = "Any that you did not give are guesses. A pilot can measure them: see --pilot."

    def but(self, **changes: Any) -> "Assumptions":
        """What was measured in one rubric's points, or set for one design, fits no other."""
        stale: dict[str, Any] = {}
        if changes.get("rubric", self.rubric) != self.rubric:
            stale |= {"sd": None, "seconds": None}
        if changes.get("design", self.design) != self.design:
            stale |= {"pairs_per_item": None, "meetings": None}
            stale |= {"seconds": None} if "single" in (self.design, changes["design"]) else {}
        return replace(self, **stale | changes)


@dataclass(frozen=True)
class StudySize:
    """`detectable` is the smallest win rate or difference that the items find with the power asked.

    `tests` is the number that Holm's correction covers. `raters` is the fewest who can do it.
    """

    items: int
    pairs: int
    ratings: int
    raters: int
    hours: float
    cost: float
    power: float
    detectable: float | None
    tests: int
    assumptions: Assumptions


def plan_size(asked: Assumptions) -> StudySize:
    given = _completed(asked)
    per_item = matchups.pairs_per_item(given.design, [1] * given.systems, given.pairs_per_item)
    compared = given.systems - 1 if given.design == "baseline" else comb(given.systems, 2)
    tests = compared * len(tested_measures(given.rubric, given.design))
    share = _telling_share(given)
    population, items = _population(given), given.items
    if items is None:
        needed = population.items_needed(tests, given.power)
        items = round(needed / share) if needed else None
    if items is None or items > MOST_ITEMS or items * per_item > MAX_PAIRS:
        raise InputError(
            f"That takes more than {min(MOST_ITEMS, MAX_PAIRS // per_item):,} items, which is too "
            "many for one study. Plan for a larger difference, or for fewer systems."
        )
    telling, ratings = round(items * share), items * per_item * given.raters_per_pair
    meetings = None if given.meetings == "all" else given.meetings
    hours = ratings * (given.seconds or 0) / 3600
    return StudySize(
        items=items,
        pairs=items * per_item,
        ratings=ratings,
        raters=matchups.raters_needed(per_item, given.raters_per_pair, meetings),
        hours=round(hours, 2),
        cost=round(hours * given.hourly_pay, 2),
        power=population.power(telling, tests),
        detectable=_detectable(given, telling, tests),
        tests=tests,
        assumptions=given,
    )


def what_it_finds(size: StudySize) -> str:
    """One sentence."""
    given, items = size.assumptions, plural(size.items, "item")
    if size.detectable is None:
        return f"No difference is likely to be found with only {items}."
    return (
        f"The least that {items} can find with {_chance(given.power)} is "
        f"{_effect(given, size.detectable)}."
    )


def render_size(size: StudySize, format: Format = "table") -> str:
    given = size.assumptions
    if format == "json":
        stated = vars(given) | {"rubric": given.rubric.name if given.rubric.scoring else None}
        return to_json(asdict(size) | {"assumptions": stated})
    effect = _effect(given, given.win_rate or given.difference or 0)
    opening = (
        f"With {plural(size.items, 'item')}, the report has {_chance(size.power)} of telling two "
        f"systems apart, given {effect}."
    )
    if given.items:
        opening += f" {what_it_finds(size)}"
    work = (
        f"That is {plural(size.ratings, 'rating')} by at least {plural(size.raters, 'rater')}: "
        f"about {size.hours:,.1f} hours in all, or {size.hours / size.raters:,.1f} each, and a "
        f"cost of {size.cost:,.0f}. Practice, checks and a platform's fee are extra."
    )
    unit = "output" if given.design == "single" else "pair"
    rows = [
        ["--systems", str(given.systems), f"Holm's correction covers {plural(size.tests, 'test')}"],
        ["--design", given.design, f"{plural(size.pairs // size.items, unit)} an item"],
        ["--raters", str(given.raters_per_pair), f"for each {unit}"],
        ["--sd", f"{given.sd or 0:.3g} points", "the spread of one rater's differences"],
        ["--ties", f"{given.ties:.2f}", "the share of tied votes"],
        ["--agreement", f"{given.agreement:.2f}", "the correlation between two raters of an item"],
        ["--seconds", f"{given.seconds:.0f}", "for one rating"],
        ["--hourly-pay", f"{given.hourly_pay:g}", "in any currency"],
    ]
    unused = "--sd" if given.win_rate else "--ties" if given.design in SELDOM_MEET else ""
    rows = [row for row in rows if row[0] != unused]
    table = Section("Assumptions", ["Option", "Value", "Meaning"], rows, given.source)
    return format_sections([Prose("", [opening, work]), table], format)


def _completed(asked: Assumptions) -> Assumptions:
    sheets = [sheet for sheet in asked.rubric.sheets if sheet.criteria]
    span = max((most - least for least, most in (s.bounds("total") for s in sheets)), default=0)
    single = asked.design == "single"
    if asked.win_rate is not None and asked.difference is not None:
        raise InputError("Give a win rate or a difference in points, not both.")
    if single and asked.win_rate is not None:
        raise InputError("The single design has no votes. Give --difference, in points.")
    if not span and (single or asked.difference is not None):
        raise InputError("This study would have no points. Plan for a --win-rate between pairs.")
    if asked.design != "sampled" and asked.pairs_per_item is not None:
        raise InputError("--pairs-per-item belongs to --design sampled. Add that, or drop it.")
    outputs = 1 if single else 2
    defaults: dict[str, Any] = {
        "seconds": fmean(seconds_for(s, outputs) for s in sheets or asked.rubric.sheets),
        "meetings": "all" if single else 1,
        "pairs_per_item": asked.systems // 2 if asked.design == "sampled" else None,
    }
    if span and asked.win_rate is None:
        defaults |= {"difference": _DIFFERENCE * span, "sd": _SD * span}
    else:
        defaults["win_rate"] = _WIN_RATE
    given = replace(asked, **{k: v for k, v in defaults.items() if getattr(asked, k) is None})
    _check(given, span)
    return given


def _check(given: Assumptions, span: int) -> None:
    limits = {
        "--systems": (given.systems, 2, MAX_SYSTEMS),
        "--raters": (given.raters_per_pair, 1, MAX_RATERS_PER_PAIR),
        "--pairs-per-item": (given.pairs_per_item, 1, comb(given.systems, 2)),
        "--items": (given.items, 2, MOST_ITEMS),
        "--power": (given.power, 0.1, 0.99),
        "--ties": (given.ties, 0, MOST_TIES),
        "--agreement": (given.agreement, 0, 1),
        "--difference": (given.difference, span / 1000, span),
        "--sd": (given.sd if given.difference else None, 0, span),
        "--seconds": (given.seconds, 1, 86_400),
        "--hourly-pay": (given.hourly_pay, 0, 1e9),
    }
    for flag, (value, least, most) in limits.items():
        if value is not None and not least <= value <= most:
            raise InputError(
                f"{flag} must be between {least:,.10g} and {most:,.10g}, not {value:g}."
            )
    if given.win_rate is not None and not 0.5 < given.win_rate <= 1 - given.ties / 2:
        raise InputError(
            f"The better system's win rate is above 0.5, and with {given.ties:.0%} of ties at most "
            f"{1 - given.ties / 2:g}. It cannot be {given.win_rate:g}."
        )


def _telling_share(given: Assumptions) -> float:
    """What an item is worth to the test of two given systems, where they do not always meet."""
    if given.pairs_per_item is None:
        return 1.0
    if given.win_rate is None:  # the item must hold both, in any of its pairs
        return min(1.0, comb(2 * given.pairs_per_item, 2) / comb(given.systems, 2))
    # The ranking also learns from their pairs with third systems.
    return min(1.0, given.pairs_per_item / (given.systems - 1))


def _population(given: Assumptions) -> Population:
    ties, agreement, raters = given.ties, given.agreement, given.raters_per_pair
    averaged = agreement + (1 - agreement) / raters  # the variance that is left in an item's mean
    if given.win_rate is not None:
        if given.design != "sampled" or given.systems == 2:
            return Population.of_votes(given.win_rate, ties, agreement, raters)
        # Most of their votes are against third systems, which are taken to lie midway.
        variance = (1 - ties) / 4 - ((given.win_rate - 0.5) / 2) ** 2
        return Population.normal(given.win_rate, (variance * averaged) ** 0.5, SHARE, 0.5)
    scales = [score_scale(sheet, TOTAL) for sheet in given.rubric.sheets if sheet.criteria]
    scale = max(scales, key=lambda found: found.surprise).of_differences()
    lead, sd = given.difference or 0, given.sd or 0
    if given.design in SELDOM_MEET:
        return Population.normal(lead, sd * averaged**0.5, scale)
    return Population.of_scores_and_votes(lead, sd, scale, ties, agreement, raters)


def _detectable(given: Assumptions, items: int, tests: int) -> float | None:
    name, even, most = "difference", 0.0, _population(given).measures[0].scale.highest
    if given.win_rate is not None:
        name, even, most = "win_rate", 0.5, 1 - given.ties / 2
    # Closer together near even, where the large studies are.
    effects = [even + (most - even) * (step / _STEPS) ** 2 for step in range(1, _STEPS + 1)]

    def enough(effect: Any) -> bool:
        return _population(replace(given, **{name: effect})).power(items, tests) >= given.power

    place = bisect_left(effects, True, key=enough)
    return round(effects[place], 3) if place < _STEPS else None


def _effect(given: Assumptions, size: float) -> str:
    points = "point" if size == 1 else "points"
    return f"a win rate of {size:.1%}" if given.win_rate else f"a difference of {size:.3g} {points}"


def _chance(power: float) -> str:
    percent = min(99, round(100 * power))
    return f"{'an' if percent in (8, 11, 18) or percent // 10 == 8 else 'a'} {percent}% chance"
