"""A panel's results in words: who won, by how much, how sure, and what would settle it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from ...engine.common.plurals import plural
from ..formats import listed, number
from ..records import RatingRecord, StudyRecords
from ..report_data import Estimate, PairedTest, Panel
from .paired_tests import Contrast, beaten
from .power import MOST_ITEMS, USUAL_POWER, Population

_MOST_DETAILS = 4


def winner(tests: Sequence[PairedTest], systems: Sequence[str]) -> str | None:
    losers = beaten(tests)
    return next((s for s in systems if losers[s] and len(losers[s]) == len(systems) - 1), None)


def conclude(
    records: StudyRecords,
    panel: Panel,
    ratings: Sequence[RatingRecord],
    family: Sequence[Contrast],
) -> list[str]:
    """`family` holds the contrast behind each of the panel's tests."""
    names = measure_names(records)
    if len(panel.ranking) > 1:
        sentences = list(_contest(records, panel, family, names))
    elif panel.ranking:
        (only,) = panel.ranking
        sentences = [
            f"{only.system} has a mean total of {only.value:.2f} on {plural(only.items, 'item')} "
            f"({_interval(only, '.2f')}). No other system has a score to set against it."
        ]
    else:
        sentences = ["No vote or total counts, so the systems have no ranking."]
        differing = [test for test in panel.tests if test.differs]
        sentences += [_measured(test, names) for test in differing[:_MOST_DETAILS]]
    ranked = [rank.system for rank in panel.ranking]
    if ranked and (left_out := [system for system in records.systems if system not in ranked]):
        sentences.append(f"No rating links {listed(left_out)} to the ranking.")
    return [*sentences, _basis(records, panel, ratings), *_caveats(records, ratings)]


def measure_names(records: StudyRecords) -> dict[str, str]:
    """The names of the rubric's dimensions, questions and aspects, by their keys."""
    names: dict[str, str] = {}
    for sheet in records.rubric.sheets:
        names |= sheet.dimensions | {c.key: c.name for c in sheet.questions + sheet.aspects}
    return names


def p_text(p: float) -> str:
    """Rounded down, so that a p just under 0.05 never reads as 0.050."""
    return "< 0.001" if p < 0.001 else f"{int(p * 1000 + 1e-9) / 1000:.3f}"


def raters_text(ratings: Sequence[RatingRecord]) -> str:
    """Of one panel, whose raters are all of a kind."""
    rater, count = ratings[0].rater, len({rating.rater.id for rating in ratings})
    if rater.kind == "judge":
        return f"the judge model {rater.label}"
    if rater.kind == "scripted":
        return plural(count, "scripted rater")
    return "1 person" if count == 1 else f"{count:,} people"


def _contest(
    records: StudyRecords, panel: Panel, family: Sequence[Contrast], names: dict[str, str]
) -> Iterator[str]:
    order, losers = [rank.system for rank in panel.ranking], beaten(panel.tests)
    leader = panel.winner or order[0]
    others = [system for system in order if system != leader]
    if records.design == "baseline" and len(records.systems) > 2:
        baseline = records.systems[0]
        challengers = [system for system in order if system != baseline]
        yield _against_baseline(baseline, challengers, losers)
        leader, rival = challengers[0], baseline
    else:
        undecided = [system for system in others if system not in losers[leader]]
        rival = (undecided or others)[0]
        yield _outcome(panel, leader, others, undecided)
    of_both = [
        (_seen_from(leader, test), contrast)
        for test, contrast in zip(panel.tests, family, strict=True)
        if {test.first, test.second} == {leader, rival}
    ]
    tests = [test for test, _ in of_both]
    details = [test for test in tests if test.differs and not test.decides][:_MOST_DETAILS]
    yield from (_measured(test, names) for test in tests if test.decides or test in details)
    if len({test.better for test in tests if test.decides and test.better}) > 1:
        yield "The votes and the scores point opposite ways, so more items would not settle it."
    elif rival not in losers[leader] and leader not in losers[rival]:
        yield _to_settle(panel, [contrast for test, contrast in of_both if test.decides])


def _outcome(panel: Panel, leader: str, others: list[str], undecided: list[str]) -> str:
    if panel.winner:
        whom = others[0] if len(others) == 1 else f"each of the {len(others)} other systems"
        return f"The winner is {leader}, which is shown to be better than {whom}."
    if len(others) == 1 and undecided:
        return f"Neither {leader} nor {others[0]} is shown to be better."
    beats = [system for system in others if system not in undecided]
    level = round(panel.ranking[0].value - panel.ranking[1].value, 9) == 0
    opening = f"No system is a clear winner: {leader} ranks {'joint ' * level}first"
    if not beats:
        return f"{opening}, but is not shown to be better than any other."
    but = f", but not than {listed(undecided, 4)}" if undecided else ""
    return f"{opening} and is shown to be better than {listed(beats, 4)}{but}."


def _against_baseline(baseline: str, others: list[str], losers: dict[str, set[str]]) -> str:
    better = [system for system in others if baseline in losers[system]]
    worse = [system for system in others if system in losers[baseline]]
    if not better and not worse:
        return f"No system is shown to be better or worse than the baseline, {baseline}."
    unclear = [system for system in others if system not in better + worse]
    groups = {"won": better, "lost": worse, "could not be told from it": unclear}
    said = "; ".join(f"{listed(group)} {outcome}" for outcome, group in groups.items() if group)
    return f"Against the baseline, {baseline}: {said}."


def _seen_from(system: str, test: PairedTest) -> PairedTest:
    if test.first == system:
        return test
    whole = int(test.kind in ("votes", "aspect"))
    low, high = (None if bound is None else whole - bound for bound in (test.high, test.low))
    value = whole - test.value
    return replace(test, first=test.second, second=test.first, value=value, low=low, high=high)


def _measured(test: PairedTest, names: dict[str, str]) -> str:
    first, second = test.first, test.second
    topics = {"votes": "In the votes", "total": "In total", "plain": "Out of 100"}
    topic = topics.get(test.kind, f"On {names.get(test.measure)}")
    size, more = abs(test.value), "less" if test.value < 0 else "more"
    if test.kind in ("votes", "aspect"):
        pattern, said = ".1%", f"{topic}, {first} won {test.value:.1%} against {second}"
    elif test.kind in ("ranking", "question"):
        what = (
            "win chance" if test.kind == "ranking" else f"share of yes to “{names[test.measure]}”"
        )
        gap = f"{100 * size:.1f} percentage points {'lower' if test.value < 0 else 'higher'}"
        pattern, said = "+.1%", f"The {what} is {gap} for {first} than for {second}"
    else:
        pattern, said = "+.2f", f"{topic}, {first} scored {size:.2f} points {more} than {second}"
    sure = _interval(test, pattern)
    if test.p_holm is not None:
        sure += f"; corrected p {'= ' * (test.p_holm >= 0.001)}{p_text(test.p_holm)}"
    return f"{said}, on {plural(test.items, 'item')} ({sure})."


def _interval(figure: Estimate, pattern: str) -> str:
    if figure.low is None:
        return "too few for an interval"
    return f"95% interval {number(figure.low, pattern)} to {number(figure.high, pattern)}"


def _to_settle(panel: Panel, family: Sequence[Contrast]) -> str:
    usable = [contrast for contrast in family if contrast.sample.items > 1]
    if not usable:
        return "To settle it, rate more items: `graftlab study plan` tells how many."
    sizes, tests = [], sum(test.p is not None for test in panel.tests)
    for contrast in usable:
        items, mean, variance, _ = contrast.sample
        population = Population.normal(mean, variance**0.5, contrast.scale, contrast.even)
        if needed := population.items_needed(tests):
            sizes.append(max(panel.items + 1, ceil(needed * panel.items / items)))
    if not sizes or min(sizes) > MOST_ITEMS:
        return "The gap is too small for a study of any practical size to show."
    step = 10 ** max(0, len(str(min(sizes))) - 2)
    return (
        f"If the gap is real and as large as it looks, a study of about "
        f"{ceil(min(sizes) / step) * step:,} items would have an {USUAL_POWER:.0%} chance of "
        "showing it."
    )


def _basis(records: StudyRecords, panel: Panel, ratings: Sequence[RatingRecord]) -> str:
    unit = "output" if records.design == "single" else "pair"
    text = f"This rests on {plural(panel.ratings, 'rating')} by {raters_text(ratings)}"
    if panel.pairs < len(records.pairs):
        text += f", on {panel.pairs:,} of the study's {plural(len(records.pairs), unit)}"
    kind = ratings[0].rater.kind
    if out := sum(bool(r.screened_out) and r.excluded for r in records.raters if r.kind == kind):
        text += f", and leaves out {plural(out, 'rater')} who missed a pass mark"
    return text + "."


def _caveats(records: StudyRecords, ratings: Sequence[RatingRecord]) -> Iterator[str]:
    if all(rating.pair.sample != "random" for rating in ratings):
        yield "These pairs were not chosen at random, so they do not stand for the study."
    alike = (rater for rater in records.raters if rater.kind == ratings[0].rater.kind != "judge")
    if any(r.excluded_after_unblinding or r.included_after_unblinding for r in alike):
        yield "Who counts was changed after unblinding, so the report gives results both ways."
