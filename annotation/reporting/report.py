"""The results of an unblinded study: the Graft paper's Table 11, differences and win rates."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ...engine.canvas.notation import Level
from ...engine.common.errors import InputError
from .. import votes
from ..bootstrap import Scale, mean_interval, share_of
from ..checks.measures import summarise_checks
from ..checks.measuring import LoadChecks, measure_study
from ..panels import judge_panels, people_panels
from ..records import Choice, RatingRecord, StudyRecords
from ..report_data import (
    ALL_LEVELS,
    OVERALL,
    Bias,
    Difference,
    Missing,
    Panel,
    Report,
    Score,
    WinRate,
)
from ..rubric import CONFLICT_BETA, DIMENSIONS, criteria, dimension_scores
from ..storage.store import Store
from ..study.loading import load_records

LEVELS: tuple[Level, ...] = get_args(Level)
_COLUMNS = (*DIMENSIONS, "total")
_SURPRISE = 50  # points: a gate, or an answer that fails outright, moves a score far

# Level, then item, then one row of _COLUMNS for each rating.
ScoresByItem = dict[str, dict[str, list[list[float]]]]
# By level: a row of _COLUMNS for each item.
ItemMeans = dict[Level, np.ndarray]


def study_report(home: Path, name: str | None, load_checks: LoadChecks | None = None) -> Report:
    """Ratings and automatic checks. Without `load_checks`, no model runs."""
    report = build_report(load_records(home, name))  # first, since it refuses a blind study
    with Store(home) as store:
        outputs, note = measure_study(store, name, load_checks)
    checks = summarise_checks(outputs, report.systems, combinations(report.systems, 2), note=note)
    return replace(report, checks=checks)


def build_report(records: StudyRecords) -> Report:
    """The ratings alone."""
    if not records.unblinded:
        raise InputError(
            f"The study {records.name!r} is still blind, so it has no results by system yet. "
            "Once rating is done, close the study and unblind it."
        )
    panels = people_panels(records) | judge_panels(records)
    return Report(
        study=records.name,
        kind=records.kind,
        systems=list(records.systems),
        pairs=len(records.pairs),
        excluded_raters=[rater.label for rater in records.raters if rater.excluded],
        conflict_beta=CONFLICT_BETA,
        margin=votes.MARGIN,
        panels=[_panel(name, ratings, records.systems) for name, ratings in panels.items()],
        missing=list(_missing(records)),
        erased_raters=records.erased_raters,
        erased_after_unblinding=records.erased_after_unblinding,
        descriptions=records.descriptions,
    )


def _panel(name: str, ratings: list[RatingRecord], systems: Sequence[str]) -> Panel:
    pairs = {rating.pair.id: rating.pair for rating in ratings}.values()
    rows, paired = _score_rows(ratings, CONFLICT_BETA)
    means = {system: _level_means(rows[system]) for system in systems}
    return Panel(
        name=name,
        raters=len({rating.rater.id for rating in ratings}),
        ratings=len(ratings),
        items=len({pair.item for pair in pairs}),
        pairs=len(pairs),
        flagged=sum(rating.flagged for rating in ratings),
        identical=sum(pair.identical for pair in pairs),
        anchor_not_shown=sum(not pair.anchor_shown for pair in pairs),
        scores=[
            Score(system=system, conflict_beta=CONFLICT_BETA, **figure)
            for system in systems
            for figure in _figures(means[system])
        ],
        other_betas=list(_other_betas(ratings, means)),
        differences=[
            Difference(first=first, second=second, **figure)
            for first, second in combinations(systems, 2)
            for figure in _figures(_level_means(paired[first, second]), paired=True)
        ],
        win_rates=list(_win_rates(ratings, systems)),
        biases=list(_biases(ratings)),
        plain_scores=list(_plain_scores(ratings, systems)),
    )


def _missing(records: StudyRecords) -> Iterator[Missing]:
    owners = {side.id: side.system for pair in records.pairs for side in (pair.first, pair.second)}
    runs: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for run in records.judgements:
        runs[run.rater.label, owners.get(run.output or 0)][run.missing] += 1
    for judge in sorted({judge for judge, _ in runs}):
        for system in (*records.systems, None):
            if counts := runs[judge, system]:
                reasons = {reason: counts[reason] for reason in sorted(counts) if reason}
                yield Missing(judge, system, counts.total(), reasons)


def _score_rows(
    ratings: list[RatingRecord], beta: float
) -> tuple[dict[str, ScoresByItem], dict[tuple[str, str], ScoresByItem]]:
    """Each system's scores, and each pair of systems' differences."""

    def no_rows() -> ScoresByItem:
        return defaultdict(lambda: defaultdict(list))

    rows: dict[str, ScoresByItem] = defaultdict(no_rows)
    paired: dict[tuple[str, str], ScoresByItem] = defaultdict(no_rows)
    for rating in ratings:
        pair = rating.pair
        if pair.level and (sides := votes.adjusted_scores(rating, beta)):
            first, second = ([side[column] for column in _COLUMNS] for side in sides)
            lead = [one - other for one, other in zip(first, second, strict=True)]
            rows[pair.first.system][pair.level][pair.item].append(first)
            rows[pair.second.system][pair.level][pair.item].append(second)
            paired[pair.first.system, pair.second.system][pair.level][pair.item].append(lead)
    return rows, paired


def _plain_scores(ratings: list[RatingRecord], systems: Sequence[str]) -> Iterator[Score]:
    for system in systems:
        rows: ScoresByItem = defaultdict(lambda: defaultdict(list))
        for rating in ratings:
            pair = rating.pair
            for side, score in zip((pair.first, pair.second), rating.overall or (), strict=False):
                if pair.level and side.system == system:
                    rows[pair.level][pair.item].append([score] * len(_COLUMNS))
        for figure in _figures(_level_means(rows)):
            if figure["dimension"] in ("total", OVERALL):
                yield Score(system=system, conflict_beta=0.0, **figure)


def _level_means(rows: ScoresByItem) -> ItemMeans:
    """Every item weighs the same, however many raters it had."""
    return {
        level: np.array([np.mean(rows[level][item], axis=0) for item in sorted(rows[level])])
        for level in LEVELS
        if level in rows
    }


def _figures(means: ItemMeans, paired: bool = False) -> Iterator[dict[str, Any]]:
    def figure(levels: Sequence[Level], column: str) -> dict[str, Any]:
        strata = [means[level][:, _COLUMNS.index(column)] for level in levels]
        scale = score_scale(levels[0], column)
        low, high = mean_interval(strata, scale.of_differences() if paired else scale)
        value = float(np.mean([values.mean() for values in strata]))
        return {"value": value, "low": low, "high": high, "items": sum(map(len, strata))}

    for level in means:
        for dimension in _COLUMNS:
            yield {"level": level, "dimension": dimension, **figure([level], dimension)}
    for mode in LEVELS:
        if mode.startswith("L1") and {mode, "L2", "L3"} <= means.keys():
            yield {"level": mode, "dimension": OVERALL, **figure([mode, "L2", "L3"], "total")}


def score_scale(level: Level, column: str) -> Scale:
    """Of a dimension, or of the "total"."""
    most = dimension_scores(level, [criterion.points for criterion in criteria(level)])
    return Scale(0, most.get(column, sum(most.values())), _SURPRISE)


def _other_betas(ratings: list[RatingRecord], means: Mapping[str, ItemMeans]) -> Iterator[Score]:
    styled = [rating for rating in ratings if rating.pair.level == "L2"]
    for beta in (0.0, 1.0):
        rows, _ = _score_rows(styled, beta)
        for system in means:
            for figure in _figures(means[system] | _level_means(rows[system])):
                in_l2 = figure["level"] == "L2" and figure["dimension"] in ("D2", "total")
                if in_l2 or figure["dimension"] == OVERALL:
                    yield Score(system=system, conflict_beta=beta, **figure)


def _win_rates(ratings: list[RatingRecord], systems: Sequence[str]) -> Iterator[WinRate]:
    preferences = votes.preferences(ratings)
    groups = defaultdict(list)
    for rating in ratings:
        pair, vote = rating.pair, votes.vote(rating)
        for level in (pair.level, ALL_LEVELS):
            groups[pair.first.system, pair.second.system, level].append((pair, vote))
    worth = {"first": 1.0, "second": 0.0, "tie": 0.5, "both_bad": 0.5}
    for first, second in combinations(systems, 2):
        for name in (*LEVELS, ALL_LEVELS):
            cast = groups[first, second, name]
            if wins := [(pair.item, worth[vote]) for pair, vote in cast if vote]:
                tally: Counter[str] = Counter(vote or "dropped" for _, vote in cast)
                outcomes = Counter(preferences[id_] for id_ in {pair.id for pair, _ in cast})
                yield WinRate(
                    first=first,
                    second=second,
                    level=name,
                    votes={kind: tally[kind] for kind in (*get_args(Choice), "dropped")},
                    preferences=dict(sorted(outcomes.items())),
                    **share_of(wins),
                )


def _biases(ratings: list[RatingRecord]) -> Iterator[Bias]:
    """From verdicts, not votes: a choice against one's own scores is just where bias shows."""
    wins: dict[str, list[tuple[str, float]]] = {"longer": [], "left": []}
    for rating in ratings:
        pair, choice = rating.pair, votes.verdict(rating)
        if choice in votes.SIDES:
            first_won = choice == "first"
            if rating.first_on_left is not None:  # a judge sees one output at a time
                wins["left"].append((pair.item, first_won == rating.first_on_left))
            if pair.first.length != pair.second.length:
                first_is_longer = pair.first.length > pair.second.length
                wins["longer"].append((pair.item, first_won == first_is_longer))
    for side, of_side in wins.items():
        if of_side:
            yield Bias(side=side, choices=len(of_side), **share_of(of_side))
