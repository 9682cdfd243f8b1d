"""A report as text to read or publish: its conclusion, its summary, then the full tables."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

from ...engine.common.plurals import plural
from ..checks.check_tables import check_sections
from ..formats import Format, Prose, Section, format_sections, listed, number, to_json
from ..report_data import ALL_LEVELS, OVERALL, Checks, Difference, Panel, Report, Score
from .summary_tables import percent, points, shown_pairs, summary_sections

_LEVELS = (
    "Levels: in L1 the anchor is a text, embedded in the answer or to be included in it; "
    "in L2 it is a style, and in L3 a move."
)


def render_report(report: Report, format: Format = "table") -> str:
    if format == "json":
        return to_json(asdict(report))
    return format_sections(report_sections(report), format)


def report_sections(report: Report) -> list[Section | Prose]:
    conclusions = [
        Prose(f"Conclusion ({panel.name})", [" ".join(panel.conclusion)]) for panel in report.panels
    ]
    opening = conclusions or [Prose("", report.conclusion)]
    return [*opening, *summary_sections(report), *detail_sections(report)]


def detail_sections(report: Report) -> list[Section]:
    sections = [_coverage(report)]
    for panel in report.panels:
        by_level = any(score.level != ALL_LEVELS for score in panel.scores)
        sections += _table_11(report, panel) if by_level else [_scores(report, panel)]
        sections += [
            _totals(panel.scores if by_level else [], f"Totals ({panel.name})"),
            _totals(panel.plain_scores, f"Scores from 10 to 100, no rubric ({panel.name})"),
            _answers(report, panel),
            _betas(report, panel),
            _differences(report, panel),
            _win_rates(report, panel),
            _aspects(report, panel),
            _preferences(report, panel),
            _biases(panel),
        ]
    sections += [systems_section(report.descriptions), _missing(report)]
    if report.checks:
        differences, left_out = shown_pairs(report, report.checks.differences)
        note = f"{report.checks.note} {left_out}"
        sections += check_sections(Checks(report.checks.means, differences, note))
    return sections


def systems_section(descriptions: dict[str, str]) -> Section:
    return Section("Systems", ["System", "What it is"], [list(row) for row in descriptions.items()])


def _coverage(report: Report) -> Section:
    unit = "output" if report.design == "single" else "pair"
    header = ["Rated by", "Raters", "Ratings", "Items", f"{unit.title()}s", "Flags"]
    rows = [
        [
            panel.name,
            *map(str, [panel.raters, panel.ratings, panel.items, panel.pairs, panel.flagged]),
            "" if report.design == "single" else str(panel.identical),
            str(panel.anchor_not_shown),
        ]
        for panel in report.panels
    ]
    note = (
        f"The study has {plural(report.pairs, unit)}, in the {report.design} design. "
        f"No anchor: {unit}s shown without the anchor's place. "
        f"Excluded raters: {listed(report.excluded_raters, 20) or 'none'}. "
        f"Screened out by a pass mark: {report.screened_out}. "
        "Brackets hold 95% intervals over the items, and are not corrected for the number of "
        "comparisons. A figure has none if it rests on a level with one item."
    )
    if report.erased_raters:
        note += (
            f" Raters whose data was erased: {report.erased_raters}, "
            f"of them {report.erased_after_unblinding} after unblinding."
        )
    return Section(f"Study {report.study}", [*header, "Identical", "No anchor"], rows, note)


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


def _table_11(report: Report, panel: Panel) -> Iterator[Section]:
    """The paper's layout, once for each L1 mode, since the two are never pooled."""
    scores = {(s.system, s.level, s.dimension): s.value for s in panel.scores}
    levels = {score.level for score in panel.scores}
    for mode in sorted(level for level in levels if level.startswith("L1")) or [""]:
        shown = {level for level in levels if level == mode or not level.startswith("L1")}
        columns = [r for r in report.ranges if r.level in shown and r.dimension != "total"]
        keys = [*((r.level, r.dimension) for r in columns), (mode, OVERALL)]
        rows = [[s, *(number(scores.get((s, *key))) for key in keys)] for s in report.systems]
        header = [f"{r.level.split('-')[0]} {r.dimension}{'*' * r.adjusted}" for r in columns]
        names = {r.dimension: report.names[r.dimension] for r in columns}
        most = [
            f"{level} {'/'.join(str(column.most) for column in of_level)}"
            for level, of_level in groupby(columns, lambda column: column.level.split("-")[0])
        ]
        note = (
            f"{'; '.join(f'{key}: {name}' for key, name in names.items())}. "
            f"Most points: {', '.join(most)}. "
            f"{_LEVELS} Overall is the mean of the three level totals, and needs all three."
        )
        if any(column.adjusted for column in columns):
            note += f" * Adjusted for conflict, with beta {report.conflict_beta:g}."
        title = f"Scores, with {mode} ({panel.name})" if mode else f"Scores ({panel.name})"
        yield Section(title, ["System", *header, OVERALL], rows, note)


def _scores(report: Report, panel: Panel) -> Section:
    """Of a rubric that is the same for every item."""
    found = {(score.system, score.dimension): score for score in panel.scores}
    columns = report.ranges[: None if len(report.ranges) > 2 else 1]  # one dimension is the total
    rows = [
        [system, *(points(found.get((system, column.dimension))) for column in columns)]
        for system in report.systems
        if panel.scores
    ]
    header = [f"{report.names.get(c.dimension, 'Total')} ({c.least}–{c.most})" for c in columns]
    return Section(f"Scores ({panel.name})", ["System", *header], rows, "Means over the items.")


def _totals(scores: list[Score], title: str) -> Section:
    totals = [score for score in scores if score.dimension in ("total", OVERALL)]
    found = {(score.system, _label(score.level, score.dimension)): score for score in totals}
    systems, labels = (list(dict.fromkeys(key[part] for key in found)) for part in (0, 1))
    rows = [[system, *(points(found.get((system, x))) for x in labels)] for system in systems]
    return Section(title, ["System", *labels], rows)


def _answers(report: Report, panel: Panel) -> Section:
    found = {(score.level, score.system, score.dimension): score for score in panel.answers}
    questions = list(dict.fromkeys(score.dimension for score in panel.answers))
    rows = [
        [_level(level), system, *(percent(found.get((level, system, q))) for q in questions)]
        for level, system in dict.fromkeys(key[:2] for key in found)
    ]
    header = ["Level", "System", *(report.names[question] for question in questions)]
    return Section(f"Questions, share of yes ({panel.name})", header, rows)


def _betas(report: Report, panel: Panel) -> Section:
    def key(score: Score) -> tuple[str, str, str]:
        return score.system, score.level, score.dimension

    values = {(*key(s), s.conflict_beta): s.value for s in panel.scores + panel.other_betas}
    betas = (0.0, report.conflict_beta, 1.0)
    rows = [
        [
            system,
            _label(level, dimension) if dimension == OVERALL else f"{_level(level)} {dimension}",
            *(number(values[system, level, dimension, beta]) for beta in betas),
        ]
        for system, level, dimension in dict.fromkeys(map(key, panel.other_betas))
    ]
    header = ["System", "Score", *(f"beta {beta:g}" for beta in betas)]
    return Section(f"Conflict adjustment ({panel.name})", header, rows, "Beta 0 is the raw score.")


def _differences(report: Report, panel: Panel) -> Section:
    differences, note = shown_pairs(report, panel.differences)
    found = {(d.first, d.second, d.level, d.dimension): d for d in differences}
    keys = list(dict.fromkeys(r.dimension for r in report.ranges if r.dimension != "total"))

    def row(total: Difference) -> list[str]:
        parts = (found.get((total.first, total.second, total.level, key)) for key in keys)
        return [
            *(total.first, total.second, _label(total.level, total.dimension), str(total.items)),
            *(points(p, ".1f") if p and total.dimension == "total" else "" for p in parts),
            points(total),
        ]

    # Without levels, these would only repeat the paired tests.
    totals = [d for d in differences if d.dimension in ("total", OVERALL) and _level(d.level)]
    header = ["First", "Second", "Level", "Items", *keys, "Total"]
    title = f"Paired differences, first minus second ({panel.name})"
    return Section(title, header, list(map(row, totals)), note)


def _win_rates(report: Report, panel: Panel) -> Section:
    header = ["First", "Second", "Level", "Items", "Won", "Lost", "Tie", "Both bad", "Dropped"]
    rates, left_out = shown_pairs(report, panel.win_rates)
    rows = [
        [w.first, w.second, w.level, *map(str, [w.items, *w.votes.values()]), percent(w)]
        for w in rates
    ]
    note = f"Votes for the first system. A tie or both-bad counts half. {left_out}"
    if any(rate.votes["dropped"] for rate in rates):
        note += (
            " Dropped: the rater's own totals favoured the other side by "
            f"{report.margin:g} points or more."
        )
    return Section(f"Win rates ({panel.name})", [*header, "Win rate"], rows, note)


def _aspects(report: Report, panel: Panel) -> Section:
    header = ["First", "Second", "Aspect", "Items", "Won", "Lost", "Tie", "Both bad", "Win rate"]
    rates, note = shown_pairs(report, panel.aspects)
    rows = [
        [
            *(rate.first, rate.second, report.names[rate.aspect]),
            *map(str, [rate.items, *rate.votes.values()]),
            percent(rate),
        ]
        for rate in rates
    ]
    return Section(f"Win rates by aspect ({panel.name})", header, rows, note)


def _preferences(report: Report, panel: Panel) -> Section:
    outcomes = {
        "first": "Won",
        "second": "Lost",
        "tie": "Tie",
        "both_bad": "Both bad",
        "no_majority": "No majority",
        "identical": "Identical",
        "flagged": "Flagged",
    }
    rates, left_out = shown_pairs(report, panel.win_rates)
    rows = [
        [w.first, w.second, w.level, *(str(w.preferences.get(key, 0)) for key in outcomes)]
        for w in rates
    ]
    header = ["First", "Second", "Level", *outcomes.values()]
    note = f"Pairs, by what more than half of their raters voted. {left_out}"
    return Section(f"Majorities ({panel.name})", header, rows, note)


def _biases(panel: Panel) -> Section:
    rows = [[bias.side, str(bias.choices), percent(bias)] for bias in panel.biases]
    note = (
        "Of the choices that picked one output, with length in characters. A left share far from "
        "50% points to careless rating. The longer share may only mean that the better system "
        "writes more."
    )
    return Section(f"Length and side ({panel.name})", ["Output", "Choices", "Won"], rows, note)


def _level(level: str) -> str:
    return "" if level == ALL_LEVELS else level


def _label(level: str, dimension: str) -> str:
    return f"{OVERALL} ({level})" if dimension == OVERALL else level
