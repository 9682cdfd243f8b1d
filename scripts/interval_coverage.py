"""Simulate studies whose true figures are known, and count how often the intervals hold them.

python scripts/interval_coverage.py [--studies N] [--only TEXT]

It also counts how often identical systems are told apart, and checks `graftlab study plan`.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from simulated_studies import DESIGNS, LIKERT, PLANS, TOTAL, Chance, Simulation, planned_and_found

from graftlab.annotation.agreement.alpha import Metric, weighted_alpha
from graftlab.annotation.agreement.figures import Scores
from graftlab.annotation.agreement.trust import trust
from graftlab.annotation.agreement.uncertainty import coefficient_interval, telling_groups
from graftlab.annotation.bootstrap import (
    SHARE,
    Scale,
    mean_interval,
    moments_interval,
    ratio_values,
)
from graftlab.annotation.checks.measures import SCALES
from graftlab.annotation.formats import Section, format_sections
from graftlab.annotation.reporting.bradley_terry import BradleyTerry, fit, win_shares

SIZES = (2, 3, 5, 10, 20, 40, 60)
LOPSIDED = (0.85, 0.05, 0.05, 0.05)
# Fewer printed intervals than this say too little of their coverage.
MIN_PRINTED = 50

Draw = Callable[[Chance, tuple[int, ...]], np.ndarray]
# From a generator, the studies and their items: whether each interval held, or None if withheld.
Trial = Callable[[Chance, int, int], Iterator[bool | None]]


def held(truth: float, low: float | None, high: float | None) -> bool | None:
    return None if low is None or high is None else bool(low <= truth <= high)


def totals(chance: Chance, shape: tuple[int, ...], failing: float = 0.0) -> np.ndarray:
    return chance.normal(70, 12, shape).clip(0, 100) * (chance.random(shape) >= failing)


def passes(chance: Chance, shape: tuple[int, ...], rate: float) -> np.ndarray:
    return (chance.random(shape) < rate).astype(float)


def means(draw: Draw, scale: Scale | None, strata: int = 1) -> Trial:
    def trial(chance: Chance, studies: int, items: int) -> Iterator[bool | None]:
        truth = float(draw(chance, (200_000,)).mean())
        for study in draw(chance, (studies, strata, items)):
            yield held(truth, *mean_interval(list(study), scale))

    return trial


def differences(one: Draw, other: Draw, scale: Scale) -> Trial:
    return means(lambda *size: one(*size) - other(*size), scale.of_differences())


def scores(chance: Chance, shape: tuple[int, ...], alpha: float) -> np.ndarray:
    shared = chance.normal(size=(*shape[:-1], 1))
    return alpha**0.5 * shared + (1 - alpha) ** 0.5 * chance.normal(size=shape)


def labels(
    chance: Chance, shape: tuple[int, ...], alpha: float, shares: Sequence[float]
) -> np.ndarray:
    """A rater knows the thing's label, or guesses by the same shares."""
    true, guess = (chance.choice(len(shares), size, p=shares) for size in ((*shape[:-1], 1), shape))
    return np.where(chance.random(shape) < alpha**0.5, true, guess).astype(float)


def alphas(draw: Callable[..., np.ndarray], metric: Metric, alpha: float, raters: int) -> Trial:
    def trial(chance: Chance, studies: int, items: int) -> Iterator[bool | None]:
        units = np.repeat(np.arange(items), raters)
        for values in draw(chance, (studies, items, raters), alpha).reshape(studies, -1):
            statistic = weighted_alpha(units, values, metric, np.arange(items))
            telling = telling_groups(units, values)
            yield held(alpha, *coefficient_interval(statistic, items, telling, items))

    return trial


def judged(figure: str, truth: float, people: int) -> Trial:
    """A figure of trust. Any two of the judge and the people have a correlation of 0.6."""

    def trial(chance: Chance, studies: int, items: int) -> Iterator[bool | None]:
        names = ["judge", "one", "another"][: people + 1]
        units, raters = np.repeat(np.arange(items), len(names)), np.tile(range(len(names)), items)
        for values in scores(chance, (studies, items, len(names)), 0.6).reshape(studies, -1):
            rated = Scores(None, "", "interval", items, units, units, raters, names, values)
            found = getattr(trust(rated, "judge"), figure)
            yield held(truth, found.low, found.high)

    return trial


def uneven_votes(chance: Chance, studies: int, items: int) -> Iterator[bool | None]:
    """A share of 70%, where an item has one to five votes that mostly agree."""
    cast = chance.integers(1, 6, (studies, items))
    for won, played in zip(
        chance.binomial(cast, chance.beta(0.7, 0.3, cast.shape)), cast, strict=True
    ):
        yield held(0.7, *mean_interval([ratio_values(won, played)], SHARE))


def ranks(simulation: Simulation, lead: bool = False) -> Trial:
    """The best system's win chance, or its lead over the worst, against the fit to all items."""

    @cache
    def truth() -> np.ndarray:
        wins = simulation.wins(np.random.default_rng(0), 40_000).sum(axis=0)
        return win_shares(fit(wins[None]))[0]

    def trial(chance: Chance, studies: int, items: int) -> Iterator[bool | None]:
        systems = len(simulation.qualities)
        for _ in range(studies):
            model = BradleyTerry(simulation.wins(chance, items), systems)
            if len(model.ranked) < systems:  # a ranking of only some has another truth
                yield None
            elif lead:
                bounds = moments_interval([model.lead(-1, 0)], SHARE.of_differences())
                yield held(truth()[-1] - truth()[0], *bounds)
            else:
                yield held(truth()[-1], *model.intervals()[-1])

    return trial


def likert(chance: Chance, shape: tuple[int, ...], shares: Sequence[float]) -> np.ndarray:
    return chance.choice(5, shape, p=shares) + 1.0


def _rate(rate: float) -> Draw:
    return partial(passes, rate=rate)


_failing = partial(totals, failing=0.1)
_lopsided, _even = partial(labels, shares=LOPSIDED), partial(labels, shares=(0.4, 0.4, 0.2))
_top, _top_or_bottom = (partial(likert, shares=(low, 0, 0, 0, 1 - low)) for low in (0, 0.1))
_RHO = 6 / np.pi * np.arcsin(0.6 / 2)
_EIGHT = Simulation(tuple(np.linspace(0, 2, 8)), "sampled")
TRIALS: dict[str, Trial] = {
    "Total, 70 ± 12": means(totals, TOTAL),
    "Total, where 10% of answers score 0": means(_failing, TOTAL),
    "Overall, with that many items in each level": means(_failing, TOTAL, strata=3),
    "Difference of identical systems": differences(totals, totals, TOTAL),
    "Difference, where one system fails 10%": differences(totals, _failing, TOTAL),
    "Win rate of 50%, one rater": means(_rate(0.5), SHARE),
    "Win rate of 80%, three raters": means(lambda c, shape: c.binomial(3, 0.8, shape) / 3, SHARE),
    "Check that 95% pass": means(_rate(0.95), SHARE),
    "Difference of checks, 95% and 80%": differences(_rate(0.95), _rate(0.8), SHARE),
    "Repetition, in 15% of answers": means(
        lambda c, shape: passes(c, shape, 0.15) * c.uniform(0, 0.5, shape), SCALES["repetition"]
    ),
    "Loss, log-normal": means(lambda c, shape: c.lognormal(1.3, 0.3, shape), None),
    "Alpha 0.5, scores, two raters": alphas(scores, "interval", 0.5, 2),
    "Alpha 0.8, scores, three raters": alphas(scores, "interval", 0.8, 3),
    "Alpha 0.6, labels 40/40/20, three raters": alphas(_even, "nominal", 0.6, 3),
    "Alpha 0.3, labels 85/5/5/5, two raters": alphas(_lopsided, "nominal", 0.3, 2),
    "Alpha 0.5, labels 85/5/5/5, three raters": alphas(_lopsided, "nominal", 0.5, 3),
    "Alpha 0.8, ordinal 85/5/5/5, three raters": alphas(_lopsided, "ordinal", 0.8, 3),
    "A judge's rank correlation": judged("rank_correlation", _RHO, 1),
    "People's rank correlation": judged("people_rank_correlation", _RHO, 2),
    "A judge's alpha against two people": judged("alpha", 0.6, 2),
    "A judge's bias": judged("bias", 0, 1),
    "Share of 70%, one to five votes an item": uneven_votes,
    "Likert score, 90% top and 10% bottom": means(_top_or_bottom, LIKERT),
    "Likert difference, one side as above": differences(_top, _top_or_bottom, LIKERT),
    "Ranking, 2 systems, one wins 90%": ranks(Simulation((0, 2.5), raters=1)),
    "Ranking, 4 systems, all pairs": ranks(Simulation((0, 0.3, 0.6, 1.5))),
    "Ranking, 4 systems, baseline": ranks(Simulation((0, 0.3, 0.6, 1.5), "baseline")),
    "Ranking, 8 systems, sampled": ranks(_EIGHT),
    "Lead in that ranking": ranks(_EIGHT, lead=True),
}


def coverage(name: str, studies: int, items: int) -> tuple[int, int]:
    """How many intervals held the truth, and how many were printed."""
    chance = np.random.default_rng([list(TRIALS).index(name), items])
    printed = [found for found in TRIALS[name](chance, studies, items) if found is not None]
    return sum(printed), len(printed)


def told_apart(name: str, studies: int, items: int) -> float:
    """The share of studies of identical systems in which any corrected test finds a difference."""
    chance = np.random.default_rng([list(DESIGNS).index(name), items])
    return float(DESIGNS[name].findings(chance, studies, items).any(axis=(1, 2)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each cell (default: 1000)")
    parser.add_argument("--only", default="", help="only the rows whose names hold this text")
    arguments = parser.parse_args()
    studies, sizes = arguments.studies, [f"{items} items" for items in SIZES]

    def covered(name: str, items: int) -> str:
        held, printed = coverage(name, studies, items)
        if printed < MIN_PRINTED:
            return f"({printed})" if printed else "withheld"
        return f"{held / printed:.1%}" + (f" ({printed})" if printed < studies else "")

    def powers(name: str) -> list[str]:
        items, planned, found = planned_and_found(name, studies)
        return [str(items), f"{planned:.1%}", f"{found:.1%}"]

    tables: dict[tuple[str, ...], tuple[Iterable[str], Callable[[str], list[str]]]] = {
        ("Figure", *sizes): (TRIALS, lambda name: [covered(name, n) for n in SIZES]),
        ("Identical systems", *sizes): (
            DESIGNS,
            lambda name: [f"{told_apart(name, studies, n):.1%}" for n in SIZES],
        ),
        ("Plan", "Items", "Planned power", "Simulated"): (PLANS, powers),
    }
    for header, (names, cells) in tables.items():
        rows = [[name, *cells(name)] for name in names if arguments.only in f"{header[0]} {name}"]
        if rows:
            print(format_sections([Section(header[0], header, rows)], "markdown"), end="\n\n")


if __name__ == "__main__":
    main()
