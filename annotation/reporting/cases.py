"""Case studies: the items on which a system won or lost by the most."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from ...engine.common.errors import InputError
from .. import votes
from ..formats import Format, Prose, format_sections, listed, to_json
from ..records import OutputRecord, PairRecord, RatingRecord
from .item_means import PLAIN, TOTAL, ItemMeans, output_values
from .ranking import fit_votes, rank_by_total, rank_by_votes
from .report import rated_panels
from .texts import Texts, load_with_texts


@dataclass(frozen=True)
class Case:
    """The votes are for the system, against `other`. `lead` is its lead in points, if scored."""

    item: str
    level: str | None
    prompt: str
    canvas: str
    other: str
    text: str
    other_text: str
    won: int
    lost: int
    tied: int
    lead: float | None


@dataclass(frozen=True)
class Cases:
    """The largest first, and at most one of an item in each list."""

    study: str
    panel: str
    system: str
    wins: list[Case]
    losses: list[Case]


def study_cases(home: Path, name: str | None, system: str | None = None, limit: int = 5) -> Cases:
    """From the report's first panel. `system` is by default the top of its ranking."""
    records, texts = load_with_texts(home, name)
    if not (panels := rated_panels(records)):
        raise InputError(f"{records.name} has no ratings that count, so it has no wins or losses.")
    panel, ratings = next(iter(panels.items()))
    systems, single = records.systems, records.design == "single"
    if system is None:
        ranking = (
            rank_by_total(ItemMeans(ratings), systems)
            if single
            else rank_by_votes(fit_votes(ratings, systems), systems)
        )
        system = ranking[0].system if ranking else systems[0]
    elif system not in systems:
        raise InputError(f"There is no system named {system!r}. Use one of: {', '.join(systems)}.")
    flagged = {r.pair.item for r in ratings if r.flagged or r.pair.flagged_in_skip}
    sound = [rating for rating in ratings if rating.pair.item not in flagged]
    cases = list((_against_the_best if single else _side_by_side)(sound, system, texts))
    return Cases(records.name, panel, system, _largest(cases, 1, limit), _largest(cases, -1, limit))


def render_cases(cases: Cases, format: Format = "table") -> str:
    if format == "json":
        return to_json(asdict(cases))
    opening = (
        f"The largest wins and losses of {cases.system} in the study {cases.study}, as rated by "
        f"{cases.panel}. They are extremes, and say nothing of the average."
    )
    blocks = [Prose("", [opening])]
    for kind, found in (("Win", cases.wins), ("Loss", cases.losses)):
        if not found:
            blocks.append(Prose("", [f"No item is a {kind.lower()} for {cases.system}."]))
        for number, case in enumerate(found, 1):
            paragraphs = [
                _margin(case),
                f"Prompt: {case.prompt}",
                f"Canvas: {case.canvas}",
                f"{cases.system}: {case.text or '(empty)'}",
                f"{case.other}: {case.other_text or '(empty)'}",
            ]
            blocks.append(Prose(f"{kind} {number}: {case.item}, against {case.other}", paragraphs))
    return format_sections(blocks, format)


def _side_by_side(ratings: Sequence[RatingRecord], system: str, texts: Texts) -> Iterator[Case]:
    by_pair = defaultdict(list)
    for rating in ratings:
        if system in (rating.pair.first.system, rating.pair.second.system):
            by_pair[rating.pair.id].append(rating)
    for of_pair in by_pair.values():
        pair = of_pair[0].pair
        order = 1 if pair.first.system == system else -1
        tally: Counter[str | None] = Counter(map(votes.vote, of_pair))
        won, lost = (tally[side] for side in votes.SIDES[::order])
        leads = [order * (both[0] - both[1]) for both in map(_totals, of_pair) if both]
        counts = won, lost, tally["tie"] + tally["both_bad"]
        if not pair.identical:
            yield _case(pair, pair.outputs[::order], texts, counts, fmean(leads) if leads else None)


def _against_the_best(ratings: Sequence[RatingRecord], system: str, texts: Texts) -> Iterator[Case]:
    """Where outputs were scored apart, each meets the best of the other systems' for its item."""
    by_item: dict[str, dict[PairRecord, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rating in ratings:
        for total in _totals(rating):
            by_item[rating.pair.item][rating.pair].append(total)
    for scored in by_item.values():
        means = {pair: fmean(totals) for pair, totals in scored.items()}
        others = [pair for pair in means if pair.first.system != system]
        best = max(others, key=means.__getitem__, default=None)
        for own in (pair for pair in means if pair.first.system == system):
            if best and texts.outputs[own.first.id] != texts.outputs[best.first.id]:
                yield _case(
                    own, (own.first, best.first), texts, (0, 0, 0), means[own] - means[best]
                )


def _totals(rating: RatingRecord) -> list[float]:
    return [side[key] for side in output_values(rating) for key in (TOTAL, PLAIN) if key in side]


def _case(
    pair: PairRecord,
    outputs: Sequence[OutputRecord],
    texts: Texts,
    counts: tuple[int, int, int],
    lead: float | None,
) -> Case:
    own, other = outputs
    asked = pair.item, pair.level, texts.prompts[pair.item], texts.canvases[pair.item]
    return Case(*asked, other.system, texts.outputs[own.id], texts.outputs[other.id], *counts, lead)


def _largest(cases: list[Case], sign: int, limit: int) -> list[Case]:
    """Votes, where there are any, say who won. Points, where there are any, say by how much."""

    def size(case: Case) -> tuple[float, float, int]:
        net, cast = sign * (case.won - case.lost), case.won + case.lost + case.tied
        lead = round(sign * (case.lead or 0), 9)
        return lead, net / cast if cast else lead, net

    found: dict[str, Case] = {}
    for case in sorted(cases, key=size, reverse=True):
        if size(case)[1] > 0:
            found.setdefault(case.item, case)
    return list(found.values())[:limit]


def _margin(case: Case) -> str:
    counts = {"for": case.won, "against": case.lost, "tied": case.tied}
    cast = listed([f"{count} {way}" for way, count in counts.items() if count])
    lead = "" if case.lead is None else f"Lead: {case.lead:+.1f} points."
    return f"Votes: {cast}. {lead}".strip() if cast else lead
