"""The results of an unblinded study: a conclusion, a ranking, tests, scores and win rates."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from ...engine.common.errors import InputError
from .. import votes
from ..checks.measures import summarise_checks, summarise_lengths
from ..checks.measuring import LoadChecks, measure_study
from ..panels import judge_panels, people_panels
from ..records import RatingRecord, StudyRecords
from ..report_data import (
    OVERALL,
    Difference,
    Group,
    MeasureKind,
    Missing,
    Panel,
    Report,
    Score,
    ScoreRange,
)
from ..rubric import CONFLICT_BETA
from ..storage.store import Store
from ..study.loading import load_records
from . import win_rates
from .conclusion import conclude, measure_names, winner
from .item_groups import fields_to_group_by, group_ratings
from .item_means import ItemMeans, scored_under
from .paired_tests import contrasts, run_tests
from .ranking import fit_votes, rank_by_total, rank_by_votes

# With more systems than this, the automatic checks set only one of them against the others.
_MOST_FULLY_CHECKED = 12
_SCORES: tuple[MeasureKind, ...] = ("dimension", "total")


def study_report(
    home: Path, name: str | None, load_checks: LoadChecks | None = None, by: str | None = None
) -> Report:
    """Ratings and automatic checks. Without `load_checks`, no model runs."""
    report = build_report(load_records(home, name), by)  # first, since it refuses a blind study
    with Store(home) as store:
        outputs, note = measure_study(store, name, load_checks)
    few = len(report.systems) <= _MOST_FULLY_CHECKED
    compared = [both for both in combinations(report.systems, 2) if few or report.focus in both]
    return replace(
        report,
        checks=summarise_checks(outputs, report.systems, compared, note=note),
        lengths=list(summarise_lengths(outputs, report.systems)),
    )


def build_report(records: StudyRecords, by: str | None = None) -> Report:
    """The ratings alone. `by` names a field of the items, to rank the systems for each value."""
    panels = [_panel(records, *rated, by) for rated in rated_panels(records).items()]
    if not panels and by:
        group_ratings(records, [], by)  # a wrong name is still refused
    unrated = ["This study has no ratings that count, so it has no scores."]
    margins = [pair.sheet.margin for pair in records.pairs]
    return Report(
        study=records.name,
        conclusion=panels[0].conclusion if panels else unrated,
        kind=records.kind,
        design=records.design,
        systems=list(records.systems),
        pairs=len(records.pairs),
        excluded_raters=[rater.label for rater in records.raters if rater.excluded],
        screened_out=sum(bool(rater.screened_out) and rater.excluded for rater in records.raters),
        conflict_beta=CONFLICT_BETA,
        margin=max(margins, default=0) or votes.MARGIN,
        by=by,
        fields=fields_to_group_by(records),
        names=measure_names(records),
        ranges=list(_ranges(records)),
        panels=panels,
        missing=list(_missing(records)),
        erased_raters=records.erased_raters,
        erased_after_unblinding=records.erased_after_unblinding,
        descriptions=records.descriptions,
    )


def rated_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """The first is the one that conclusions are drawn from. Refuses a blind study."""
    if not records.unblinded:
        raise InputError(
            f"The study {records.name!r} is still blind, so it has no results by system yet. "
            "Once rating is done, close the study and unblind it."
        )
    return people_panels(records) | judge_panels(records)


def _panel(records: StudyRecords, name: str, ratings: list[RatingRecord], by: str | None) -> Panel:
    systems, single = records.systems, records.design == "single"
    pairs = {rating.pair.id: rating.pair for rating in ratings}.values()
    means, model = ItemMeans(ratings, records.design), fit_votes(ratings, systems)
    family = list(contrasts(records, ratings, means, model))
    tests = run_tests(family)

    def scores(*kinds: MeasureKind, beta: float = 0.0) -> list[Score]:
        return [
            Score(system=system, conflict_beta=beta, **figure)
            for system in systems
            for figure in means.figures(means.of(system), kinds)
        ]

    panel = Panel(
        name=name,
        conclusion=[],
        winner=winner(tests, systems),
        ranked_by="total" if single else "votes",
        ranking=rank_by_total(means, systems) if single else rank_by_votes(model, systems),
        tests=tests,
        groups=list(_groups(records, ratings, by)) if by else [],
        raters=len({rating.rater.id for rating in ratings}),
        ratings=len(ratings),
        items=len({pair.item for pair in pairs}),
        pairs=len(pairs),
        flagged=sum(rating.flagged for rating in ratings),
        identical=sum(pair.identical and not single for pair in pairs),
        anchor_not_shown=sum(not pair.anchor_shown for pair in pairs),
        scores=scores(*_SCORES, beta=CONFLICT_BETA),
        other_betas=list(_other_betas(ratings, means, systems)),
        differences=[
            Difference(first=first, second=second, **figure)
            for first, second in combinations(systems, 2)
            for figure in means.figures(means.lead(first, second), _SCORES, paired=True)
        ],
        win_rates=list(win_rates.by_level(ratings, systems)),
        biases=list(win_rates.biases(ratings)),
        plain_scores=scores("plain"),
        answers=scores("question"),
        aspects=list(win_rates.by_aspect(ratings, systems)),
    )
    return replace(panel, conclusion=conclude(records, panel, ratings, family))


def _groups(records: StudyRecords, ratings: list[RatingRecord], by: str) -> Iterator[Group]:
    for value, of_group in group_ratings(records, ratings, by).items():
        totals = rank_by_total(ItemMeans(of_group), records.systems)
        by_votes = rank_by_votes(fit_votes(of_group, records.systems), records.systems)
        items = len({rating.pair.item for rating in of_group})
        yield Group(value, items, totals if records.design == "single" else by_votes, totals)


def _ranges(records: StudyRecords) -> Iterator[ScoreRange]:
    """A level's moves may differ in their points, so each range is the widest."""
    found = defaultdict(list)
    for (level, _), sheet in {(scored_under(p), p.move): p.sheet for p in records.pairs}.items():
        for key in (*sheet.dimensions, "total") if sheet.criteria else ():
            found[level, key].append((*sheet.bounds(key), key == sheet.adjusts))
    for (level, key), rows in sorted(found.items(), key=lambda row: row[0][0]):
        least, most, adjusted = zip(*rows, strict=True)
        yield ScoreRange(level, key, min(least), max(most), any(adjusted))


def _other_betas(
    ratings: list[RatingRecord], means: ItemMeans, systems: Sequence[str]
) -> Iterator[Score]:
    adjusted = {scored_under(r.pair): r.pair.sheet.adjusts for r in ratings if r.conflict}
    affected = [rating for rating in ratings if scored_under(rating.pair) in adjusted]
    for beta in (0.0, 1.0) if adjusted else ():
        changed = ItemMeans(affected, beta=beta)
        for system in systems:
            for figure in means.figures(means.of(system) | changed.of(system), _SCORES):
                level, key = figure["level"], figure["dimension"]
                if key == OVERALL or (level in adjusted and key in (adjusted[level], "total")):
                    yield Score(system=system, conflict_beta=beta, **figure)


def _missing(records: StudyRecords) -> Iterator[Missing]:
    owners = {side.id: side.system for pair in records.pairs for side in pair.outputs}
    runs: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for run in records.judgements:
        runs[run.rater.label, owners.get(run.output or 0)][run.missing] += 1
    for judge in sorted({judge for judge, _ in runs}):
        for system in (*records.systems, None):
            if counts := runs[judge, system]:
                reasons = {reason: counts[reason] for reason in sorted(counts) if reason}
                yield Missing(judge, system, counts.total(), reasons)
