"""An experiment's figures, drawn from its studies' reports, as tables and as flat points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..checks.check_tables import NOTE, CheckFigure, heading, shown, table
from ..checks.measures import Measured, summarise_checks
from ..checks.measuring import LoadChecks, measure_study
from ..formats import ABSENT, Section, with_bounds
from ..report_data import ALL_LEVELS, OVERALL, CheckMean, Report
from ..reporting.report import build_report
from ..reporting.report_tables import systems_section
from ..storage.store import Store
from ..study.loading import load_records
from .cells import ExperimentCell, contrasts
from .config import ExperimentConfig


@dataclass(frozen=True)
class ResultPoint:
    """One figure of a cell or, with `less`, its paired difference from that other cell."""

    cell: str
    less: str
    level: str
    measure: str
    value: float | None
    low: float | None
    high: float | None
    items: int


@dataclass(frozen=True)
class Results:
    """`panels` lists the (level, measure) of the points to plot."""

    sections: list[Section]
    points: list[ResultPoint]
    panels: list[tuple[str, str]]


def study_results(
    config: ExperimentConfig,
    cells: Sequence[ExperimentCell],
    home: Path,
    names: Sequence[str],
    load: LoadChecks | None,
) -> Results:
    outputs: list[Measured] = []
    notes = set()
    with Store(home) as store:
        for name in names:
            measured, note = measure_study(store, name, load)
            outputs += (m if config.by_level else replace(m, level=ALL_LEVELS) for m in measured)
            notes.add(note)
    systems = [cell.system.name for cell in cells]
    checks = summarise_checks(outputs, systems, contrasts(config, cells), config.measures)
    # A batch's answers share their time equally, so its spread over the items means nothing.
    means, leads = (
        [replace(f, low=None, high=None) if f.measure == "seconds" else f for f in figures]
        for figures in (checks.means, checks.differences)
    )
    title = config.title or config.name
    note = f"{NOTE} {' '.join(notes)} Studies: {', '.join(names)}."
    reports = [build_report(load_records(home, name)) for name in names]
    rated = [point for report in reports for point in _rated(report)]
    points = [_point(figure) for figure in (*means, *leads)]
    wanted = [heading(name) for name in config.plot or config.measures[:3]]
    panels = [(p.level, measure) for measure in wanted for p in points if p.measure == measure]
    overall = [point for point in rated if point.level.startswith(OVERALL)]
    return Results(
        [
            point_table(
                f"{title}: ratings", rated, "Totals out of 100, as in each study's report."
            ),
            table(title, means, config.measures, note),
            table(f"{title}: first minus second", leads, config.measures),
            systems_section({name: what for r in reports for name, what in r.descriptions.items()}),
        ],
        rated + points,
        list(dict.fromkeys([(p.level, p.measure) for p in overall or rated] + panels)),
    )


def point_table(title: str, points: Sequence[ResultPoint], note: str = "") -> Section:
    """A row for each level and measure, and a column for each cell."""
    found = {
        (p.level, p.measure, f"{p.cell} minus {p.less}" if p.less else p.cell): p for p in points
    }
    columns = list(dict.fromkeys(column for *_, column in found))

    def cell(point: ResultPoint | None) -> str:
        if point is None:
            return ABSENT
        return with_bounds(point.value, point.low, point.high, ".1f", signed=bool(point.less))

    rows = [
        [level, measure, *(cell(found.get((level, measure, column))) for column in columns)]
        for level, measure in dict.fromkeys(key[:2] for key in found)
    ]
    return Section(title, ["On", "Measure", *columns], rows, note)


def _rated(report: Report) -> Iterator[ResultPoint]:
    for panel in report.panels:
        for kind, scores in (("Rubric", panel.scores), ("Score", panel.plain_scores)):
            for score in (s for s in scores if s.dimension in ("total", OVERALL)):
                level = score.level if score.dimension == "total" else f"{OVERALL} ({score.level})"
                figure = score.value, score.low, score.high, score.items
                yield ResultPoint(score.system, "", level, f"{kind}, {panel.name}", *figure)


def _point(figure: CheckFigure) -> ResultPoint:
    cell, less = (
        (figure.system, "") if isinstance(figure, CheckMean) else (figure.first, figure.second)
    )
    value, low, high = shown(figure)
    return ResultPoint(
        cell, less, figure.level, heading(figure.measure), value, low, high, figure.items
    )
