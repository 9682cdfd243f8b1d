"""Ratings as one mean for each item, so that items weigh the same however often they were rated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple, get_args

import numpy as np

from ...engine.canvas.notation import Level
from .. import votes
from ..bootstrap import SHARE, Moments, Scale, estimate
from ..checks.measures import LEVELS, OTHER_LEVEL
from ..records import Design, PairRecord, RatingRecord
from ..report_data import ALL_LEVELS, OVERALL, MeasureKind
from ..rubric import CONFLICT_BETA, Sheet

SELDOM_MEET = ("sampled", "single")
_MANY_CRITERIA = 10


class Measure(NamedTuple):
    """The kind keeps apart keys that a user's rubric may share with ours."""

    kind: MeasureKind
    key: str


TOTAL = Measure("total", "total")
PLAIN = Measure("plain", "total")

# By level and measure, then by item.
Means = dict[tuple[str, Measure], dict[str, float]]


def score_scale(sheet: Sheet, measure: Measure) -> Scale:
    """An unseen item may lie three quarters of the scale away, or half for a sum of many parts."""
    if measure.kind == "question":
        return SHARE
    least, most = (10, 100) if measure == PLAIN else sheet.bounds(measure.key)
    steady = measure == TOTAL and len(sheet.criteria) >= _MANY_CRITERIA
    return Scale(least, most, (most - least) * (0.5 if steady else 0.75))


def scored_under(pair: PairRecord) -> str:
    return pair.sheet.level or (OTHER_LEVEL if pair.rubric.by_level else ALL_LEVELS)


def output_values(rating: RatingRecord, beta: float = CONFLICT_BETA) -> list[dict[Measure, float]]:
    """What the rating gave each of its outputs."""
    values: list[dict[Measure, float]] = [{} for _ in rating.pair.outputs]
    for side, scores in zip(values, votes.adjusted_scores(rating, beta), strict=False):
        for key, score in scores.items():
            side[TOTAL if key == "total" else Measure("dimension", key)] = score
    for side, answers in zip(values, rating.answers, strict=False):
        side |= {Measure("question", key): answer for key, answer in answers.items()}
    for side, score in zip(values, rating.overall or (), strict=False):
        side[PLAIN] = score
    return values


class ItemMeans:
    """Each system's scores, and its leads over others. An item's seeds and raters are averaged.

    A lead is taken within each rating that set the two side by side, which cancels the rater's
    leniency. In the designs where two systems seldom or never meet, it is taken within each item.
    """

    def __init__(
        self,
        ratings: Iterable[RatingRecord],
        design: Design = "all-pairs",
        beta: float = CONFLICT_BETA,
    ) -> None:
        given: dict[Any, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        sheets, self._side_by_side = {}, design not in SELDOM_MEET
        for rating in ratings:
            pair, sides = rating.pair, output_values(rating, beta)
            level, systems = scored_under(pair), [output.system for output in pair.outputs]
            owners: list[Any] = [*systems]
            if self._side_by_side and not pair.single:
                owners.append(tuple(systems))
                sides.append({measure: sides[0][measure] - v for measure, v in sides[1].items()})
            sheets[level, pair.move, tuple(sides[0])] = pair.sheet
            for owner, side in zip(owners, sides, strict=True):
                for measure, value in side.items():
                    given[owner][level, measure][pair.item].append(value)
        self._means: dict[Any, Means] = {
            owner: {
                key: {item: fmean(values) for item, values in items.items()}
                for key, items in sorted(found.items(), key=lambda row: LEVELS.index(row[0][0]))
            }
            for owner, found in given.items()
        }
        self._scales = defaultdict(list)
        for (level, _, measures), sheet in sheets.items():
            for measure in measures:
                self._scales[measure].append((level, score_scale(sheet, measure)))

    @property
    def overall(self) -> Measure:
        """The one measure that sums an output up."""
        return PLAIN if PLAIN in self._scales else TOTAL

    def of(self, system: str) -> Means:
        return self._means.get(system, {})

    def lead(self, first: str, second: str) -> Means:
        if self._side_by_side:
            return self._means.get((first, second), {})
        leads, theirs = {}, self.of(second)
        for key, items in self.of(first).items():
            others = theirs.get(key, {})
            if shared := {i: mean - others[i] for i, mean in items.items() if i in others}:
                leads[key] = shared
        return leads

    def scale(self, measure: Measure, level: str | None = None, paired: bool = False) -> Scale:
        """The widest of those that the measure has in the level, or in any."""
        scales = [scale for name, scale in self._scales[measure] if level in (None, name)]
        lowest, highest = min(s.lowest for s in scales), max(s.highest for s in scales)
        widest = Scale(lowest, highest, max(scale.surprise for scale in scales))
        return widest.of_differences() if paired else widest

    def figures(
        self, means: Means, kinds: Iterable[MeasureKind], paired: bool = False
    ) -> Iterator[dict[str, Any]]:
        """An estimate for each level and measure of these kinds, then Overall for each L1 mode."""
        samples = {key: _moments(items) for key, items in means.items() if key[1].kind in kinds}
        for (level, measure), sample in samples.items():
            figure = estimate([sample], self.scale(measure, level, paired))
            yield {"level": level, "dimension": measure.key, **figure}
        for mode in (level for level in get_args(Level) if level.startswith("L1")):
            keys = [(level, self.overall) for level in (mode, "L2", "L3")]
            if all(key in samples for key in keys):
                figure = estimate(
                    [samples[k] for k in keys], self.scale(self.overall, None, paired)
                )
                yield {"level": mode, "dimension": OVERALL, **figure}


def over_all_items(means: Means, measure: Measure) -> Moments | None:
    """Each item counts once, whatever its level."""
    pooled = {i: v for key, items in means.items() if key[1] == measure for i, v in items.items()}
    return _moments(pooled) if pooled else None


def _moments(items: dict[str, float]) -> Moments:
    return Moments.of(np.array([items[item] for item in sorted(items)]))
