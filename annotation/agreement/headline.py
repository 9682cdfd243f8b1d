"""Agreement in one sentence."""

from collections.abc import Sequence
from statistics import median

from ..formats import listed, number
from .figures import WINNER, Agreement, band

_MOST_ROWS = 6


def headline(rows: Sequence[Agreement]) -> str:
    if not rows:
        return "This study has no ratings that count, so agreement is undefined."
    scores, winners = _scores_and_winners(rows)
    panel = rows[0].panel or "raters"
    opening = f"Agreement {'of' if ' against ' in panel else 'among'} {panel}"
    if all(row.alpha is None for row in scores + winners):
        return f"{opening} is undefined: {(scores + winners or rows)[0].reason}."
    names = list(dict.fromkeys(row.dimension for row in scores))
    topic = listed([{"total": "total scores", "score": "scores"}.get(n, n) for n in names], 4)
    topics = {topic: scores, "which output is better": winners}
    parts = [_part(name, found) for name, found in topics.items() if found]
    return f"{opening} is {', and '.join(parts)}{_doubt(scores + winners)}."


def main_rows(rows: Sequence[Agreement]) -> list[Agreement]:
    """The rows to plot. Where there are many of a kind, those with the most things rated twice."""
    chosen = []
    for kind in _scores_and_winners(rows):
        most = sorted(kind, key=lambda row: -row.units)[:_MOST_ROWS]
        chosen += [row for row in kind if row in most]
    return chosen


def _scores_and_winners(rows: Sequence[Agreement]) -> tuple[list[Agreement], list[Agreement]]:
    """Of the first panel. Totals stand for their dimensions."""
    rows = [row for row in rows if row.panel == rows[0].panel]
    scores = [row for row in rows if not row.systems and row.dimension != WINNER]
    totals = [row for row in scores if row.dimension == "total"]
    return totals or scores, [row for row in rows if row.dimension == WINNER]


def _part(topic: str, rows: list[Agreement]) -> str:
    """Only a figure with an interval earns a verdict."""
    told = [row for row in rows if row.low is not None]
    alphas = sorted(row.alpha for row in told or rows if row.alpha is not None)
    if not alphas:
        return f"undefined on {topic} ({rows[0].reason})"
    many = len(alphas) > _MOST_ROWS
    ends = [median(alphas)] if many else [alphas[0], alphas[-1]]
    figures = " to ".join(dict.fromkeys(number(alpha, ".3f") for alpha in ends))
    figures = f"{'median ' * many}alpha {figures}"
    if not told:
        return f"not yet known on {topic} ({figures}, from too few items)"
    if len(told) < len(rows):
        figures += f"; {len(rows) - len(told):,} of {len(rows):,} figures have too few items"
    return f"{' to '.join(dict.fromkeys(map(band, ends)))} on {topic} ({figures})"


def _doubt(rows: list[Agreement]) -> str:
    """Which way the intervals reach into another band."""
    ways = {
        way
        for row in rows
        for way, bound in (("lower", row.low), ("higher", row.high))
        if row.alpha is not None and bound is not None and band(bound) != band(row.alpha)
    }
    return f"; with more items it could prove {' or '.join(sorted(ways))}" if ways else ""
