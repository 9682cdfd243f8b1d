"""The tables that follow a report's conclusion: ranking, tests, groups and length."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Protocol, TypeVar

from ...engine.common.plurals import plural
from ..formats import ABSENT, Section, number, with_bounds
from ..report_data import Estimate, PairedTest, Panel, Rank, Report
from .conclusion import p_text
from .paired_tests import beaten

# With more systems than this, a table of pairs has only those of `Report.focus`.
_MOST_SHOWN_IN_FULL = 5
_NO_INTERVAL = "A figure that rests on one item has no interval."


class _OfTwo(Protocol):
    @property
    def first(self) -> str: ...
    @property
    def second(self) -> str: ...


OfTwo = TypeVar("OfTwo", bound=_OfTwo)


def summary_sections(report: Report) -> list[Section]:
    sections = []
    for panel in report.panels:
        sections += [_ranking(panel), _tests(report, panel), _groups(report, panel)]
    return [*sections, _lengths(report)]


def shown_pairs(report: Report, rows: Sequence[OfTwo]) -> tuple[list[OfTwo], str]:
    """The rows to print, and a note on the rest."""
    few = len(report.systems) <= _MOST_SHOWN_IN_FULL
    shown = [row for row in rows if few or report.focus in (row.first, row.second)]
    note = f"Only the pairs with {report.focus} are shown; JSON has the rest."
    return shown, note if len(shown) < len(rows) else ""


def points(estimate: Estimate | None, pattern: str = ".2f") -> str:
    return with_bounds(estimate.value, estimate.low, estimate.high, pattern) if estimate else ABSENT


def percent(estimate: Estimate | None) -> str:
    return points(estimate, ".1%")


def _ranking(panel: Panel) -> Section:
    losers, by_votes = beaten(panel.tests), panel.ranked_by == "votes"
    values = [round(rank.value, 9) for rank in panel.ranking]
    rows = [
        [
            *(str(values.index(value) + 1), rank.system, str(rank.items)),
            percent(rank) if by_votes else points(rank),
            number(rank.strength, "+.2f") if by_votes else "",
            str(len(losers[rank.system])) if panel.tests else "",
        ]
        for rank, value in zip(panel.ranking, values, strict=True)
    ]
    note = (
        "Win chance: how often the system would beat one of the others, drawn at random, by the "
        "Bradley–Terry model of the votes. Strength is the same in log odds."
        if by_votes
        else "Mean total: every item counts once, whatever its level."
    )
    note += " Brackets hold 95% intervals. Beats: how many systems the tests show to be worse."
    if any(rank.low is None for rank in panel.ranking):
        note += f" {_NO_INTERVAL}"
    header = ["Rank", "System", "Items", "Win chance" if by_votes else "Mean total"]
    return Section(f"Ranking ({panel.name})", [*header, "Strength", "Beats"], rows, note)


def _tests(report: Report, panel: Panel) -> Section:
    def row(test: PairedTest) -> list[str]:
        name = {"votes": "win rate", "ranking": "win chance", "total": "total", "plain": "score"}
        label = name.get(test.kind) or report.names[test.measure]
        label += {"aspect": ", win rate", "question": ", share of yes"}.get(test.kind, "")
        in_points = test.kind in ("total", "plain", "dimension")
        return [
            *(test.first, test.second, label, str(test.items)),
            points(test) if in_points else percent(test),
            *(ABSENT if p is None else p_text(p) for p in (test.p, test.p_holm)),
            f"{test.better} is better" if test.better else "differ" if test.differs else "unclear",
        ]

    tests, left_out = shown_pairs(report, panel.tests)
    count = sum(test.p is not None for test in panel.tests)
    note = (
        "A win rate is the first system's, and is even at 50%. Any other figure is the first's "
        "minus the second's. Each test is two-sided and paired by item. A result needs a p below "
        f"0.05 after Holm's correction for {plural(count, 'test')}. "
        f"The 95% intervals are not corrected. {left_out}"
    )
    if count < len(panel.tests):
        note += " One item allows no interval and no test."
    header = ["First", "Second", "Measure", "Items", "Figure", "p", "Holm's p", "Result"]
    return Section(f"Paired tests ({panel.name})", header, list(map(row, tests)), note)


def _groups(report: Report, panel: Panel) -> Section:
    rows = []
    for group in panel.groups:
        totals: dict[str, Rank] = {rank.system: rank for rank in group.totals}
        rows += [
            [
                *(shorten(group.value, 60, placeholder=" …"), rank.system, str(rank.items)),
                percent(rank) if panel.ranked_by == "votes" else "",
                points(totals.get(rank.system)) if totals else "",
            ]
            for rank in group.ranking
        ]
    header = [report.by or "", "System", "Items", "Win chance", "Mean total"]
    note = (
        "The ranking within each group, best first. These intervals are not corrected, so with "
        f"many groups some will differ by chance. {_NO_INTERVAL}"
    )
    return Section(f"By {report.by} ({panel.name})", header, rows, note)


def _lengths(report: Report) -> Section:
    rows = [
        [
            *(length.system, str(length.outputs), number(length.words, ".1f")),
            *(f"{length.median_words:g}", number(length.characters, ".0f"), str(length.empty)),
        ]
        for length in report.lengths
    ]
    header = ["System", "Answers", "Mean words", "Median words", "Mean characters", "Empty"]
    note = (
        "Raters often favour longer answers. Words are counted between spaces. Empty: answers in "
        "which the system wrote nothing of its own. They count in every figure."
    )
    return Section("Length and empty answers", header, rows, note)
