"""A report as tables to read or publish."""

from collections.abc import Iterator
from dataclasses import asdict

from ...engine.common.plurals import plural
from ..checks.check_tables import check_sections
from ..formats import ABSENT, Format, Section, format_sections, number, to_json, with_bounds
from ..report_data import OVERALL, Estimate, Panel, Report, Score
from ..rubric import DIMENSIONS


def render_report(report: Report, format: Format = "table") -> str:
    if format == "json":
        return to_json(asdict(report))
    checks = [systems_section(report.descriptions), _missing(report)]
    checks += check_sections(report.checks) if report.checks else []
    if not report.panels:
        unrated = "This study has no ratings that count, so it has no scores."
        return f"{unrated}\n\n{format_sections(checks, format)}".rstrip()
    sections = [_coverage(report)]
    for panel in report.panels:
        sections += [
            _table_11(report, panel),
            _totals(report, panel.scores, f"Totals out of 100 ({panel.name})"),
            _totals(report, panel.plain_scores, f"Scores from 10 to 100, no rubric ({panel.name})"),
            _betas(report, panel),
            _differences(panel),
            _win_rates(report, panel),
            _preferences(panel),
            _biases(panel),
        ]
    return format_sections(sections + checks, format)


def systems_section(descriptions: dict[str, str]) -> Section:
    return Section("Systems", ["System", "What it is"], [list(row) for row in descriptions.items()])


def _coverage(report: Report) -> Section:
    header = ["Rated by", "Raters", "Ratings", "Items", "Pairs", "Flags", "Identical", "No anchor"]
    rows = []
    for panel in report.panels:
        counts = [panel.raters, panel.ratings, panel.items, panel.pairs]
        counts += [panel.flagged, panel.identical, panel.anchor_not_shown]
        rows.append([panel.name, *map(str, counts)])
    note = (
        f"The study has {plural(report.pairs, 'pair')}. "
        "No anchor: pairs shown without the anchor's place. "
        f"Excluded raters: {', '.join(report.excluded_raters) or 'none'}. "
        "Brackets hold 95% intervals over the items, and are not corrected for the number of "
        "comparisons. A figure has none if it rests on a level with one item."
    )
    if report.erased_raters:
        note += (
            f" Raters whose data was erased: {report.erased_raters}, "
            f"of them {report.erased_after_unblinding} after unblinding."
        )
    return Section(f"Study {report.study}", header, rows, note)


def _missing(report: Report) -> Section:
    rows = [
        [
            *(m.judge, m.system or "(ConflictScore)", str(m.runs), str(sum(m.reasons.values()))),
            ", ".join(f"{reason}: {count}" for reason, count in m.reasons.items()),
        ]
        for m in report.missing
    ]
    note = "A run that gave no score is left out. If one system lacks more, scores may be biased."
    return Section("Judges' runs", ["Judge", "System", "Runs", "Missing", "Why"], rows, note)


def _table_11(report: Report, panel: Panel) -> Section:
    """The paper's layout, once for each L1 mode, since the two are never pooled."""
    scores = {(s.system, s.level, s.dimension): s.value for s in panel.scores}
    levels = {score.level for score in panel.scores}
    modes = sorted(level for level in levels if level.startswith("L1")) or [""]
    columns = [(lv, d) for lv in ("L1", "L2", "L3") for d in DIMENSIONS]
    rows = []
    for mode in modes if levels else []:
        for system in report.systems:
            row = [system, mode.removeprefix("L1-")]
            for name, dimension in columns:
                level = mode if name == "L1" else name
                value = scores.get((system, level, dimension))
                row.append(number(value) if level in levels else "")
            rows.append([*row, number(scores.get((system, mode, OVERALL)))])
    names = [f"{lv} {d}{'*' if (lv, d) == ('L2', 'D2') else ''}" for lv, d in columns]
    note = "Overall is the mean of the three level totals, and needs all three."
    if "L2" in levels:
        note += f" * Adjusted for conflict, with beta {report.conflict_beta:g}."
    return Section(f"Scores ({panel.name})", ["System", "L1", *names, OVERALL], rows, note)


def _totals(report: Report, scores: list[Score], title: str) -> Section:
    totals = [score for score in scores if score.dimension in ("total", OVERALL)]
    found = {(score.system, _label(score.level, score.dimension)): score for score in totals}
    rows = [
        [label, *(_points(found.get((system, label))) for system in report.systems)]
        for label in dict.fromkeys(label for _, label in found)
    ]
    return Section(title, ["Level", *report.systems], rows)


def _betas(report: Report, panel: Panel) -> Section:
    def key(score: Score) -> tuple[str, str, str]:
        return score.system, score.level, score.dimension

    values = {(*key(s), s.conflict_beta): s.value for s in panel.scores + panel.other_betas}
    betas = (0.0, report.conflict_beta, 1.0)
    rows = [
        [
            system,
            _label(level, dimension) if dimension == OVERALL else f"{level} {dimension}",
            *(number(values[system, level, dimension, beta]) for beta in betas),
        ]
        for system, level, dimension in dict.fromkeys(map(key, panel.other_betas))
    ]
    header = ["System", "Score", *(f"beta {beta:g}" for beta in betas)]
    return Section(f"Conflict adjustment ({panel.name})", header, rows, "Beta 0 is the raw score.")


def _differences(panel: Panel) -> Section:
    found = {(d.first, d.second, d.level, d.dimension): d for d in panel.differences}

    def rows() -> Iterator[list[str]]:
        for (first, second, level, dimension), total in found.items():
            if dimension in ("total", OVERALL):
                parts = [
                    "" if dimension == OVERALL else _points(found[first, second, level, d], 1)
                    for d in DIMENSIONS
                ]
                names = [first, second, _label(level, dimension)]
                yield [*names, str(total.items), *parts, _points(total)]

    header = ["First", "Second", "Level", "Items", *DIMENSIONS, "Total"]
    return Section(f"Paired differences, first minus second ({panel.name})", header, list(rows()))


def _win_rates(report: Report, panel: Panel) -> Section:
    header = ["First", "Second", "Level", "Items", "Won", "Lost", "Tie", "Both bad", "Dropped"]
    rows = [
        [w.first, w.second, w.level, *map(str, [w.items, *w.votes.values()]), _percent(w)]
        for w in panel.win_rates
    ]
    note = (
        "Votes for the first system. A tie or both-bad counts half. Dropped: the rater's own "
        f"totals favoured the other side by {report.margin:g} points or more."
    )
    return Section(f"Win rates ({panel.name})", [*header, "Win rate"], rows, note)


def _preferences(panel: Panel) -> Section:
    outcomes = {
        "first": "Won",
        "second": "Lost",
        "tie": "Tie",
        "both_bad": "Both bad",
        "no_majority": "No majority",
        "identical": "Identical",
        "flagged": "Flagged",
    }
    rows = [
        [w.first, w.second, w.level, *(str(w.preferences.get(key, 0)) for key in outcomes)]
        for w in panel.win_rates
    ]
    header = ["First", "Second", "Level", *outcomes.values()]
    note = "Pairs, by what more than half of their raters voted."
    return Section(f"Majorities ({panel.name})", header, rows, note)


def _biases(panel: Panel) -> Section:
    rows = [[bias.side, str(bias.choices), _percent(bias)] for bias in panel.biases]
    note = "Of the choices that picked one output."
    return Section(f"Length and side ({panel.name})", ["Output", "Choices", "Won"], rows, note)


def _label(level: str, dimension: str) -> str:
    return f"{OVERALL} ({level})" if dimension == OVERALL else level


def _points(estimate: Estimate | None, decimals: int = 2) -> str:
    if not estimate:
        return ABSENT
    return with_bounds(estimate.value, estimate.low, estimate.high, f".{decimals}f")


def _percent(estimate: Estimate) -> str:
    return with_bounds(estimate.value, estimate.low, estimate.high, ".1%")
