"""Every reliability figure for one set of scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...engine.common.plurals import plural
from . import coefficients
from .alpha import Metric, alpha, alpha_from_sums, pairable, weighted_alpha, why_undefined
from .uncertainty import MIN_TELLING, coefficient_interval, telling_groups

WINNER = "winner"
MAX_RATERS_LEFT_OUT = 200
FEW_GROUPS = 20


@dataclass(frozen=True)
class Scores:
    """The scores of one level and dimension. The arrays hold one entry for each score.

    A unit is the thing scored. The units of one group are resampled together. `raters` index
    `rater_names`. `panel` and `systems` label a study's rows.
    """

    level: str | None
    dimension: str
    metric: Metric
    items: int
    units: np.ndarray
    groups: np.ndarray
    raters: np.ndarray
    rater_names: Sequence[str]
    values: np.ndarray
    panel: str | None = None
    systems: tuple[str, str] | None = None


@dataclass(frozen=True)
class Figure:
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Trust:
    """A judge against one person, beside one person against another, on the same things."""

    items: int = 0
    alpha: Figure = Figure()
    people_alpha: Figure = Figure()
    rank_correlation: Figure = Figure()
    people_rank_correlation: Figure = Figure()
    bias: Figure = Figure()


@dataclass
class Agreement:
    """`items`, `raters` and `scores` count all; `units` counts the things with two scores or more.

    An undefined `alpha` is None, with a `reason`. `without` is alpha with each rater left out.
    """

    panel: str | None
    level: str | None
    dimension: str
    systems: tuple[str, str] | None
    metric: Metric
    items: int
    raters: int
    scores: int
    units: int
    alpha: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    reading: str = ""
    raw_agreement: float | None = None
    mean_difference: float | None = None
    fleiss_kappa: float | None = None
    icc: dict[str, float | None] = field(default_factory=dict)
    without: dict[str, float | None] = field(default_factory=dict)
    trust: Trust | None = None


def numbered(keys: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each key's place among the sorted distinct keys, so the order of rows changes nothing."""
    distinct = sorted(set(keys))
    places = {key: place for place, key in enumerate(distinct)}
    return np.array([places[key] for key in keys], dtype=np.intp), distinct


def measure(scores: Scores) -> Agreement:
    keep, units = pairable(scores.units)
    values, raters, metric = scores.values[keep].astype(float), scores.raters[keep], scores.metric
    result = Agreement(
        panel=scores.panel,
        level=scores.level,
        dimension=scores.dimension,
        systems=scores.systems,
        metric=metric,
        items=scores.items,
        raters=len(np.unique(scores.raters)),
        scores=len(scores.values),
        units=len(np.unique(units)),
    )
    if result.units:
        result.raw_agreement = coefficients.raw_agreement(units, values)
        if metric != "nominal":
            result.mean_difference = coefficients.mean_difference(units, values)
    result.reason = "only one rater" if result.raters == 1 else why_undefined(units, values)
    if result.reason:
        result.reading = result.reason
        return result

    result.alpha = alpha(units, values, metric)
    group_of_unit = np.empty(result.units, dtype=np.intp)
    group_of_unit[units] = np.unique(scores.groups[keep], return_inverse=True)[1]
    groups = int(group_of_unit.max()) + 1
    statistic = weighted_alpha(units, values, metric, group_of_unit)
    telling = telling_groups(group_of_unit[units], values)
    result.low, result.high = coefficient_interval(statistic, groups, telling, result.units)
    result.reading = _reading(result.alpha, result.low, result.high, groups, telling)
    result.fleiss_kappa = coefficients.fleiss_kappa(units, values)
    if metric != "nominal":
        result.icc = coefficients.intraclass(units, raters, values)
    if 2 < result.raters <= MAX_RATERS_LEFT_OUT:
        result.without = {
            scores.rater_names[rater]: _alpha_of_some(units, values, metric, raters != rater)
            for rater in np.unique(scores.raters)
        }
    return result


def _alpha_of_some(
    units: np.ndarray, values: np.ndarray, metric: Metric, chosen: np.ndarray
) -> float | None:
    keep, units = pairable(units[chosen])
    values = values[chosen][keep]
    return None if why_undefined(units, values) else alpha_from_sums(units, values, metric)


def band(figure: float) -> str:
    """By Krippendorff's customary bounds."""
    figure = round(figure, 3)  # as printed
    return "reliable" if figure >= 0.8 else "tentative" if figure >= 0.667 else "unreliable"


def _reading(value: float, low: float | None, high: float | None, groups: int, telling: int) -> str:
    """Its band, with what the interval leaves open."""
    if low is None or high is None:
        if groups < MIN_TELLING:
            return "too few items to tell"
        if telling < MIN_TELLING:
            return f"too few to tell: it rests on {plural(telling, 'item')} with a rarer score"
        return "too few to tell: it is undefined without one of the items"
    words = [band(value)]
    if high < 0:
        words = ["systematic disagreement"]
    elif low <= 0:
        words.append("could be chance")
    elif band(low) != band(value):
        words.append(f"could be {band(low)}")
    elif band(high) != band(value):
        words.append(f"could be {band(high)}")
    return "; ".join(words + ["few items"] * (groups < FEW_GROUPS))
