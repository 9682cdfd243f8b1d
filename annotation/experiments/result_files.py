"""Write an experiment's results: Markdown, LaTeX, CSV and a plot."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from math import ceil
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ...engine.common.textfiles import write_text
from ..checks.check_tables import heading
from ..exports.table_files import write_rows
from ..formats import format_sections
from ..report_data import ALL_LEVELS
from .cells import ExperimentCell, label
from .config import ExperimentConfig
from .results import ResultPoint, Results

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv"
_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}


def write_results(
    config: ExperimentConfig, cells: Sequence[ExperimentCell], results: Results, folder: Path
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / f"{config.name}.md", format_sections(results.sections, "markdown") + "\n")
    write_text(folder / f"{config.name}.tex", format_sections(results.sections, "latex") + "\n")
    columns = [field.name for field in fields(ResultPoint)]
    write_rows(folder / f"{config.name}.csv", columns, map(asdict, results.points))
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = plot(config, cells, results)
        for suffix in ("png", "pdf"):
            figure.savefig(folder / f"{config.name}.{suffix}", dpi=130)


def plot(config: ExperimentConfig, cells: Sequence[ExperimentCell], results: Results) -> Figure:
    """Against time where that is measured, else against what varies, else a dot for each system."""
    means = {(p.level, p.measure, p.cell): p for p in results.points if not p.less}
    seconds = {
        p.cell: p.value for key, p in means.items() if key[:2] == (ALL_LEVELS, heading("seconds"))
    }
    panels = [panel for panel in results.panels if panel[1] != heading("seconds")] or [("", "")]
    across = min(3, len(panels))
    down = ceil(len(panels) / across)
    figure = Figure(figsize=(max(6, 3.3 * across), 2.5 * down + 0.9), layout="constrained")
    figure.suptitle(f"{config.title or config.name} (95% intervals)")
    families = list(dict.fromkeys(cell.family for cell in cells))
    numeric = all(type(value) in (int, float) for value in config.values)
    legend: dict[str, Any] = {}
    for place, (level, measure) in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(measure if level == ALL_LEVELS else f"{level}: {measure}", fontsize=9)
        axes.grid(axis="y", alpha=0.3)
        for cell in cells:
            if (point := means.get((level, measure, cell.system.name))) is None:
                continue
            family = families.index(cell.family)
            step = 0 if cell.value is None else config.values.index(cell.value)
            if seconds:
                colour, marker = (step, family) if config.vary else (family, family)
                legend[point.cell] = _dot(axes, seconds[point.cell], point, colour, marker)
            elif not config.vary:
                legend[cell.family] = _dot(axes, family, point, family, family)
            elif cell.value is None:  # a chat model, which has no such setting
                legend[cell.family] = axes.axhline(point.value or 0, ls="--", c=_colour(family))
            else:
                x = float(cell.value) if numeric else step
                apart = 0.015 * _width(config, numeric) * (family - (len(families) - 1) / 2)
                legend[cell.family] = _dot(axes, x + apart, point, family, family)
        _finish(axes, config, families, timed=bool(seconds), numeric=numeric)
    if legend:
        figure.legend(
            legend.values(), list(legend), loc="outside lower center", ncols=3, frameon=False
        )
    return figure


def _dot(axes: Any, x: float | None, point: ResultPoint, colour: int, marker: int) -> Any:
    if point.low is not None:
        axes.plot([x, x], [point.low, point.high], color=_colour(colour), linewidth=1)
    return axes.plot(x, point.value, _MARKERS[marker % len(_MARKERS)], color=_colour(colour))[0]


def _finish(
    axes: Any, config: ExperimentConfig, families: list[str], *, timed: bool, numeric: bool
) -> None:
    if timed:
        axes.set_xlabel("Seconds an answer")
        axes.set_xlim(left=0)
    elif config.vary:
        axes.set_xlabel(config.varied)
        places = config.values if numeric else range(len(config.values))
        axes.set_xticks(places, [label(value) for value in config.values])
        axes.margins(x=0.06 if numeric else 0.3)
    else:
        axes.set_xticks([])
        axes.set_xlim(-0.7, len(families) - 0.3)


def _width(config: ExperimentConfig, numeric: bool) -> float:
    places = [float(value) for value in config.values] if numeric else [0, 3]
    return max(places) - min(places)


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]
