"""Agreement figures as tables to read or publish."""

from collections.abc import Sequence
from dataclasses import asdict

from ..formats import (
    ABSENT,
    Format,
    Prose,
    Section,
    bounds,
    format_sections,
    number,
    to_json,
    with_bounds,
)
from ..panels import PEOPLE, SCRIPTED
from .coefficients import ICC_FORMS
from .figures import MAX_RATERS_LEFT_OUT, Agreement, Figure
from .headline import headline
from .uncertainty import MIN_TELLING

_MAX_RATER_COLUMNS = 8
_NAMES = ["Level", "Dimension"]
_WITHHELD = f"An interval needs {MIN_TELLING} items with a score other than the commonest."
# The lowest printed value that earns each word: Landis and Koch (1977), and Koo and Li (2016).
_KAPPA_WORDS = {
    0.801: "almost perfect",
    0.601: "substantial",
    0.401: "moderate",
    0.201: "fair",
    0: "slight",
}
_ICC_WORDS = {0.901: "excellent", 0.75: "good", 0.5: "moderate"}


def render_agreement(rows: Sequence[Agreement], format: Format = "table") -> str:
    if format == "json":
        return to_json({"rows": [asdict(row) for row in rows], "headline": headline(rows)})
    return format_sections([Prose("", [headline(rows)]), *agreement_sections(rows)], format)


def agreement_sections(rows: Sequence[Agreement]) -> list[Section]:
    sections = []
    for panel in dict.fromkeys(row.panel for row in rows):
        of_panel = [row for row in rows if row.panel == panel]
        defined = [row for row in of_panel if row.alpha is not None]
        suffix = f" ({panel})" if panel else ""
        sections += [_trust(of_panel, suffix), _alphas(of_panel, suffix)]
        sections += [_others(defined, suffix), _without(defined, suffix)]
    return sections


def row_name(row: Agreement) -> str:
    return " ".join(_names(row)).strip()


def _names(row: Agreement) -> list[str]:
    systems = f": {' or '.join(row.systems)}" if row.systems else ""
    return [row.level or "", row.dimension + systems]


def _alphas(rows: list[Agreement], suffix: str) -> Section:
    header = ["Metric", "Items", "Raters", "Alpha", "95% interval", "Exact", "Apart", "Reading"]
    cells = [
        [
            *_names(row),
            row.metric,
            str(row.items),
            str(row.raters),
            "undefined" if row.alpha is None else number(row.alpha, ".3f"),
            bounds(row.low, row.high, ".3f"),
            number(row.raw_agreement, ".0%"),
            "" if row.metric == "nominal" else number(row.mean_difference),
            row.reading,
        ]
        for row in rows
    ]
    note = (
        "Alpha is reliable from 0.800 and tentative from 0.667; 0 is chance. "
        f"{_WITHHELD} Exact: how often two raters gave the same score."
    )
    if any(row.metric != "nominal" for row in rows):
        note += " Apart: their mean distance, in points."
    return Section(f"Krippendorff's alpha{suffix}", _NAMES + header, cells, note)


def _trust(rows: list[Agreement], suffix: str) -> Section:
    def cell(figure: Figure, pattern: str = ".2f") -> str:
        return with_bounds(figure.value, figure.low, figure.high, pattern)

    scripted = (rows[0].panel or "").startswith(SCRIPTED)
    one, many = ("script", "scripts") if scripted else ("person", PEOPLE)
    header = ["Items", "Alpha: judge", f"Alpha: {many}", "Rho: judge", f"Rho: {many}", "Bias"]
    cells = [
        [
            *_names(row),
            str(trust.items),
            *map(cell, (trust.alpha, trust.people_alpha)),
            *map(cell, (trust.rank_correlation, trust.people_rank_correlation)),
            cell(trust.bias, "+.1f"),
        ]
        for row in rows
        if (trust := row.trust)
    ]
    note = (
        f"Judge: the judge against one {one}. {many.title()}: one {one} against another, on what "
        "the judge rated. Rho is Spearman's rank correlation. Bias is the judge's score minus "
        "their mean, in points. Brackets hold 95% intervals. The next table sets the judge "
        "against their consensus, which is an easier test. "
        f"{_WITHHELD}"
    )
    return Section(f"Trust in the judge{suffix}", _NAMES + header, cells, note)


def _others(rows: list[Agreement], suffix: str) -> Section:
    cells = [
        [
            *_names(row),
            _with_word(row.fleiss_kappa, _KAPPA_WORDS)
            if row.metric == "nominal"
            else number(row.fleiss_kappa, ".3f"),
            _with_word(row.icc[ICC_FORMS[0]], _ICC_WORDS) if row.icc else "",
            *(number(row.icc[form], ".3f") if row.icc else "" for form in ICC_FORMS[1:]),
        ]
        for row in rows
    ]
    note = "Kappa counts only exact matches."
    if any(row.icc for row in rows):
        note += (
            " On a scale of points it is therefore low even where raters are close, and gets no "
            "verdict: go by alpha or the ICC, which give credit for a near miss. "
            "ICC(_,1) is for one rater and ICC(_,k) for the raters' mean. Forms 2 (absolute "
            "agreement) and 3 (consistency) need the same raters on every item."
        )
    header = [*_NAMES, "Fleiss' kappa", *ICC_FORMS]
    return Section(f"Other coefficients{suffix}", header, cells, note)


def _with_word(value: float | None, words: dict[float, str]) -> str:
    if value is None:
        return ABSENT
    word = next((word for floor, word in words.items() if round(value, 3) >= floor), "poor")
    return f"{number(value, '.3f')} ({word})"


def _without(rows: list[Agreement], suffix: str) -> Section:
    title = f"Alpha with one rater left out{suffix}"
    note = "A rise means that the rater disagrees with the others."
    rows = [row for row in rows if row.raters > 2]
    if any(not row.without for row in rows):
        note += f" Not computed for more than {MAX_RATERS_LEFT_OUT} raters."
    raters = sorted({rater for row in rows for rater in row.without})
    if 0 < len(raters) <= _MAX_RATER_COLUMNS:
        header = raters
        figures = [[number(row.without.get(rater), ".3f") for rater in raters] for row in rows]
    else:
        header, figures = ["Lowest", "Without", "Highest", "Without"], list(map(_extremes, rows))
        note += " JSON output lists every rater."
    cells = [
        [*_names(row), number(row.alpha, ".3f"), *of_row]
        for row, of_row in zip(rows, figures, strict=True)
    ]
    return Section(title, [*_NAMES, "All", *header], cells, note)


def _extremes(row: Agreement) -> list[str]:
    ranked = sorted((value, rater) for rater, value in row.without.items() if value is not None)
    if not ranked:
        return [ABSENT, "", ABSENT, ""]
    return [number(ranked[0][0], ".3f"), ranked[0][1], number(ranked[-1][0], ".3f"), ranked[-1][1]]
