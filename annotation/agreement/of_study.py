"""A study's ratings as sets of scores to measure agreement on. None tells a result by system."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress, product
from statistics import fmean, median, multimode
from typing import Any, get_args

import numpy as np

from ...engine.canvas.notation import Level
from ..judge_ratings import judge_ratings
from ..panels import PEOPLE, before_adjudication, counted, judge_panels, people_panels
from ..records import Choice, RaterRecord, RatingRecord, StudyRecords
from ..rubric import OVERALL_SCORE
from ..votes import compared, scored_sides, verdict
from .alpha import Metric
from .figures import WINNER, Agreement, Figure, Scores, Trust, measure, numbered
from .trust import trust

CONFLICT = "ConflictScore"
_LEVELS = (*get_args(Level), None)
_CODES = {choice: code for code, choice in enumerate(get_args(Choice))}


def study_agreement(records: StudyRecords, metric: Metric = "interval") -> list[Agreement]:
    """Among the people, the judges and each judge's runs, then the people against each judge.

    `metric` is for scores. The winner, aspects and yes/no questions are always nominal.
    """

    def sets(panel: str, ratings: list[RatingRecord]) -> Iterator[Scores]:
        for scores in _score_sets(ratings, records.systems, metric):
            yield replace(scores, panel=panel)

    people, judges = people_panels(before_adjudication(records)), judge_panels(records)
    runs = {f"runs of {name}": _runs(records, judged[0].rater) for name, judged in judges.items()}
    panels = people | {"judges": counted(records, "judge")} | runs
    if len(judges) == 1 and (people or any(runs.values())):
        del panels["judges"]  # it would only say "undefined"
    rows = [measure(scores) for name in panels for scores in sets(name, panels[name])]
    for (panel, rated), (judge, judged) in product(people.items(), judges.items()):
        name, label = f"{panel} against {judge}", judged[0].rater.label
        for scores in _overall_sets(rated, judged, metric):
            row = measure(_against(replace(scores, panel=name), label))
            rows.append(_by_rank_alone(row, trust(scores, label)))
        for scores in sets(name, rated + judged):
            if label in scores.rater_names and len(scores.rater_names) > 1:
                rows.append(replace(measure(_against(scores, label)), trust=trust(scores, label)))
    return rows


def _runs(records: StudyRecords, judge: RaterRecord) -> list[RatingRecord]:
    """Each run as a rater of its own, which shows how steady a judge is, not how right."""
    own = [judged for judged in records.judgements if judged.rater == judge]
    raters = {run: replace(judge, label=f"run {run}") for run in {judged.run for judged in own}}
    apart = (replace(judged, rater=raters[judged.run]) for judged in own)
    return list(judge_ratings(records.pairs, apart)) if len(raters) > 1 else []


def _overall_sets(
    people: list[RatingRecord], judged: list[RatingRecord], metric: Metric
) -> Iterator[Scores]:
    """People's totals with the single scores of a judge that used no rubric."""
    for level in _LEVELS:
        totals = [r for r in people if r.pair.sheet.level == level and scored_sides(r)]
        singles = [r for r in judged if r.pair.sheet.level == level and r.overall]
        if totals and singles:
            rated = _by_output(totals + singles, lambda r: r.overall or _totals(r))
            yield _scores(*rated, level, OVERALL_SCORE, metric)


def _totals(rating: RatingRecord) -> list[float]:
    return list(map(sum, scored_sides(rating)))


def _by_rank_alone(row: Agreement, figures: Trust) -> Agreement:
    reason = "the judge's scale is not the rubric's"
    counts = row.metric, row.items, row.raters, row.scores, row.units
    figures = replace(figures, alpha=Figure(), bias=Figure())
    bare = Agreement(row.panel, row.level, row.dimension, None, *counts)
    return replace(bare, reason=reason, reading=reason, trust=figures)


def _score_sets(
    ratings: list[RatingRecord], systems: Sequence[str], metric: Metric
) -> Iterator[Scores]:
    by_level, by_systems = defaultdict(list), defaultdict(list)
    for rating in ratings:
        by_level[rating.pair.sheet.level].append(rating)
    for level in _LEVELS:
        yield from _level_sets(by_level[level], level, metric)
    for rating in compared(ratings):
        by_systems[rating.pair.first.system, rating.pair.second.system].append(rating)
    # Never pooled: which system tends to win would pass for agreement.
    for both in combinations(systems, 2):
        yield from (replace(chosen, systems=both) for chosen in _choice_sets(by_systems[both]))


def _choice_sets(ratings: list[RatingRecord]) -> Iterator[Scores]:
    choices = defaultdict(list)
    for rating in ratings:
        aspects = ((f"{WINNER} on {key}", choice) for key, choice in rating.aspects.items())
        for name, choice in [(WINNER, verdict(rating)), *aspects]:
            choices[name].append((rating, rating.pair.id, _CODES[choice]))
    for name, rows in choices.items():
        each, pairs, codes = zip(*rows, strict=True)
        yield _scores(each, pairs, codes, None, name, "nominal")


def _level_sets(
    ratings: list[RatingRecord], level: Level | None, metric: Metric
) -> Iterator[Scores]:
    def dimensions(rating: RatingRecord) -> list[dict[str, float]]:
        sides = list(map(rating.pair.sheet.dimension_scores, scored_sides(rating)))
        return [side | {"total": sum(side.values())} if len(side) > 1 else side for side in sides]

    def answers(rating: RatingRecord) -> list[dict[str, float]]:
        """A judge's answer is that of most of its runs. Optional questions may be skipped."""
        keys = [question.key for question in rating.pair.sheet.questions if not question.optional]
        return [{key: round(side[key]) for key in keys if key in side} for side in rating.answers]

    yield from _keyed_sets(*_by_output(ratings, dimensions), level, metric)
    yield from _keyed_sets(*_by_output(ratings, answers), level, "nominal")
    if once := list({(r.rater.label, r.pair.item): r for r in ratings if r.conflict}.values()):
        items = [rating.pair.item for rating in once]
        conflicts = [sum(rating.conflict or ()) for rating in once]
        yield _scores(once, items, conflicts, level, CONFLICT, metric)


def _keyed_sets(
    ratings: list[RatingRecord],
    outputs: list[int],
    sides: list[dict[str, float]],
    level: Level | None,
    metric: Metric,
) -> Iterator[Scores]:
    for key in dict.fromkeys(key for side in sides for key in side):
        scored = [key in side for side in sides]
        each, units = list(compress(ratings, scored)), list(compress(outputs, scored))
        values = [side[key] for side in compress(sides, scored)]
        yield _scores(each, units, values, level, key, metric)


def _by_output(
    ratings: list[RatingRecord], sides_of: Callable[[RatingRecord], Sequence[Any]]
) -> tuple[list[RatingRecord], list[int], list[Any]]:
    """A rater who met an output in several pairs counts once, with their first scores for it.

    A mean of several would be steadier than any one rating, and so flatter the agreement.
    """
    each, outputs, sides = [], [], []
    seen = set()
    for rating in ratings:
        for output, side in zip(rating.pair.outputs, sides_of(rating), strict=False):
            if (rating.rater.label, output.id) not in seen:
                seen.add((rating.rater.label, output.id))
                each.append(rating)
                outputs.append(output.id)
                sides.append(side)
    return each, outputs, sides


def _scores(
    ratings: Sequence[RatingRecord],
    units: Sequence[int | str],
    values: Sequence[float],
    level: Level | None,
    dimension: str,
    metric: Metric,
) -> Scores:
    groups, items = numbered([rating.pair.item for rating in ratings])
    raters, names = numbered([rating.rater.label for rating in ratings])
    return Scores(
        level=level,
        dimension=dimension,
        metric=metric,
        items=len(items),
        units=numbered(units)[0],
        groups=groups,
        raters=raters,
        rater_names=names,
        values=np.array(values).round(9),  # equal means of runs must be equal
    )


def _against(scores: Scores, judge: str) -> Scores:
    """Two raters: the judge, and the people's consensus on each unit that the judge rated."""
    by_judge = scores.raters == scores.rater_names.index(judge)
    given = defaultdict(list)
    for unit, value in zip(scores.units[~by_judge], scores.values[~by_judge].tolist(), strict=True):
        given[unit].append(value)
    consensus = {unit: _consensus(values, scores.metric) for unit, values in given.items()}
    shared = [i for i in np.flatnonzero(by_judge) if consensus.get(scores.units[i]) is not None]
    units, groups = scores.units[shared], scores.groups[shared]
    return replace(
        scores,
        items=len(np.unique(groups)),
        units=np.tile(units, 2),
        groups=np.tile(groups, 2),
        raters=np.repeat([0, 1], len(shared)),
        rater_names=[judge, PEOPLE],
        values=np.array([*scores.values[shared], *(consensus[unit] for unit in units)]),
    )


def _consensus(values: list[float], metric: Metric) -> float | None:
    if metric == "nominal":
        leaders = multimode(values)
        return leaders[0] if len(leaders) == 1 else None
    return median(values) if metric == "ordinal" else fmean(values)
