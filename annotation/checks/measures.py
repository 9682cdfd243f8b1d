"""The names of the automatic measures, and their means and differences with intervals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, get_args

import numpy as np

from ...engine.canvas.notation import Level
from ..bootstrap import SHARE, Scale, mean_interval
from ..report_data import ALL_LEVELS, CheckDifference, CheckMean, Checks, Length

OTHER_LEVEL = "other"
LEVELS = (*get_args(Level), OTHER_LEVEL, ALL_LEVELS)


@dataclass(frozen=True)
class Measure:
    """A `share` runs from 0 to 1 and is shown in per cent. A `rate` is a share of outputs."""

    title: str
    decimals: int = 2
    share: bool = False
    rate: bool = False


def _rate(title: str) -> Measure:
    return Measure(title, 0, share=True, rate=True)


CHECKS = {
    "phrases": _rate("Phrases present"),
    "style": _rate("Style recognised"),
    "move": _rate("Move recognised"),
    "bare_move": _rate("Move, no connective"),
    "one_answer": _rate("One answer"),
    "tag_leak": _rate("Tag leak"),
    "empty_gap": _rate("Empty gap"),
    "truncated": _rate("Cut off"),
    "repetition": Measure("Repetition", 1, share=True),
    "text_loss": Measure("Text loss"),
    "edge_loss": Measure("Edge loss"),
    "relevance": Measure("Relevance", 3),
}
# What the engine records with an output.
RECORDED = {
    "span_loss": Measure("Span loss"),
    "anchor_mass": Measure("Anchor Mass", 3),
    "steps": Measure("Steps", 1),
    "forwards": Measure("Rows", 1),
    "seconds": Measure("Seconds"),
}
# What an experiment may ask for.
MEASURES = {"followed": _rate("Anchor followed"), **CHECKS, **RECORDED}
# Repetition is mostly 0, so a few answers can show none of it.
SCALES = {"repetition": Scale(0, 1, surprise=0.25)}


@dataclass(frozen=True)
class Measured:
    """One output's values, by the names of MEASURES. Those that do not apply are absent.

    A study's outputs also have "words", "characters" and "empty".
    """

    system: str
    item: str
    level: str
    values: Mapping[str, float]


def summarise_checks(
    outputs: Iterable[Measured],
    systems: Sequence[str],
    contrasts: Iterable[tuple[str, str]],
    measures: Iterable[str] = CHECKS,
    note: str = "",
) -> Checks:
    """By level. A difference uses the items on which both systems have the measure.

    A system's outputs for one item, from several seeds, are averaged first.
    """
    names = list(measures)
    rates = [name for name in names if MEASURES[name].rate]
    seeds = defaultdict(list)
    for output in outputs:
        seeds[output.system, output.level, output.item].append(output.values)
    rows: dict[tuple[str, str], dict[str, np.ndarray]] = defaultdict(dict)
    for (system, level, item), of_item in seeds.items():
        found = ([values[name] for values in of_item if name in values] for name in names)
        rows[system, level][item] = np.array([fmean(each or [np.nan]) for each in found])
    means, differences, contrasts = [], [], list(contrasts)
    for level in LEVELS:
        for system in systems:
            means += [
                CheckMean(system=system, level=level, **figure)
                for figure in column_means(rows[system, level], names, rates)
            ]
        for first, second in contrasts:
            ours, theirs = rows[first, level], rows[second, level]
            leads = {item: ours[item] - theirs[item] for item in ours.keys() & theirs.keys()}
            differences += [
                CheckDifference(first=first, second=second, level=level, **figure)
                for figure in column_means(leads, names, rates, paired=True)
            ]
    return Checks(means, differences, note)


def summarise_lengths(outputs: Sequence[Measured], systems: Sequence[str]) -> Iterator[Length]:
    for system in systems:
        if own := [output.values for output in outputs if output.system == system]:
            words = [values["words"] for values in own]
            characters = fmean(values["characters"] for values in own)
            empty = int(sum(values["empty"] for values in own))
            yield Length(system, len(own), fmean(words), median(words), characters, empty)


def column_means(
    rows: Mapping[str, np.ndarray],
    names: Sequence[str],
    rates: Sequence[str] = (),
    paired: bool = False,
) -> Iterator[dict[str, Any]]:
    """From a row for each item, with NaN where a measure does not apply."""
    if not rows:
        return
    table = np.array([rows[item] for item in sorted(rows)])  # (items, measures)
    for name, column in zip(names, table.T, strict=True):
        if len(values := column[np.isfinite(column)]):
            scale = SHARE if name in rates else SCALES.get(name)
            low, high = mean_interval(
                [values], scale.of_differences() if scale and paired else scale
            )
            value = float(values.mean())
            yield {"measure": name, "value": value, "low": low, "high": high, "items": len(values)}
