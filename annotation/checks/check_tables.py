"""The automatic measures as tables."""

from collections.abc import Iterable, Sequence

from ..formats import Section, with_bounds
from ..report_data import ALL_LEVELS, CheckDifference, CheckMean, Checks
from .measures import MEASURES

CheckFigure = CheckMean | CheckDifference

_GROUPS = {
    "the anchor": ("phrases", "style", "move", "bare_move"),
    "form": ("one_answer", "tag_leak", "empty_gap", "truncated", "repetition"),
    "fluency and relevance": ("text_loss", "edge_loss", "relevance"),
}
NOTE = (
    "Automatic checks are not ratings, and none tells whether an answer is true or good. "
    "Brackets hold 95% intervals over the items. A figure has none if it rests on one item, or "
    "if it is not a share and every item has the same value. A lower loss is better."
)


def check_sections(checks: Checks) -> list[Section]:
    """A report's checks, in tables narrow enough to read."""
    sections = []
    for group, names in _GROUPS.items():
        note = f"{NOTE} {checks.note}" if group == "form" else ""
        sections += [
            table(f"Automatic checks: {group}", checks.means, names, note),
            table(f"Automatic checks: {group}, first minus second", checks.differences, names),
        ]
    return sections


def table(
    title: str, figures: Iterable[CheckFigure], names: Sequence[str], note: str = ""
) -> Section:
    """A row for each level and system, or pair of systems, and a column for each measure."""
    found: dict[tuple[str, ...], dict[str, CheckFigure]] = {}
    who = ["System"]
    for figure in (figure for figure in figures if figure.measure in names):
        if isinstance(figure, CheckMean):
            systems = [figure.system]
        else:
            who, systems = ["First", "Second"], [figure.first, figure.second]
        level = "" if figure.level == ALL_LEVELS else figure.level
        found.setdefault((level, *systems), {})[figure.measure] = figure
    rows = []
    for labels, of_row in found.items():
        items = max(figure.items for figure in of_row.values())
        cells = [_cell(of_row[name], items) if name in of_row else "" for name in names]
        rows.append([*labels, str(items), *cells])
    return Section(title, ["Level", *who, "Items", *map(heading, names)], rows, note)


def heading(name: str) -> str:
    return MEASURES[name].title + (" %" if MEASURES[name].share else "")


def shown(figure: CheckFigure) -> list[float | None]:
    """The value and its bounds, in the unit of `heading`."""
    scale = 100 if MEASURES[figure.measure].share else 1
    return [None if v is None else v * scale for v in (figure.value, figure.low, figure.high)]


def _cell(figure: CheckFigure, items: int) -> str:
    value, low, high = shown(figure)
    pattern = f".{MEASURES[figure.measure].decimals}f"
    text = with_bounds(value, low, high, pattern, signed=isinstance(figure, CheckDifference))
    return text + ("" if figure.items == items else f" (n={figure.items})")
