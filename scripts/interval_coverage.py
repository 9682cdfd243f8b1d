"""Simulate studies whose true figures are known, and count how often the intervals hold them.

python scripts/interval_coverage.py [--studies N]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from graftlab.annotation.agreement.alpha import Metric, weighted_alpha
from graftlab.annotation.agreement.figures import Scores
from graftlab.annotation.agreement.trust import trust
from graftlab.annotation.agreement.uncertainty import coefficient_interval, telling_groups
from graftlab.annotation.bootstrap import SHARE, Scale, mean_interval
from graftlab.annotation.checks.measures import SCALES
from graftlab.annotation.formats import Section, format_sections
from graftlab.annotation.reporting import item_means
from graftlab.annotation.rubric import paper_rubric

SIZES = (2, 3, 5, 10, 20, 40, 60)
TOTAL = item_means.score_scale(paper_rubric().sheet("L3"), item_means.TOTAL)
LOPSIDED = (0.85, 0.05, 0.05, 0.05)
# Fewer printed intervals than this say too little of their coverage.
MIN_PRINTED = 50

Chance = np.random.Generator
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


def correlations(chance: Chance, studies: int, items: int) -> Iterator[bool | None]:
    """A judge and one person, whose scores have a correlation of 0.6."""
    truth = 6 / np.pi * np.arcsin(0.6 / 2)
    units, raters = np.repeat(np.arange(items), 2), np.tile([0, 1], items)
    for values in scores(chance, (studies, items, 2), 0.6).reshape(studies, -1):
        rated = Scores(None, "", "interval", items, units, units, raters, ["judge", "one"], values)
        rho = trust(rated, "judge").rank_correlation
        yield held(truth, rho.low, rho.high)


def _rate(rate: float) -> Draw:
    return partial(passes, rate=rate)


_failing = partial(totals, failing=0.1)
_lopsided, _even = partial(labels, shares=LOPSIDED), partial(labels, shares=(0.4, 0.4, 0.2))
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
    "A judge's rank correlation": correlations,
}


def coverage(name: str, studies: int, items: int) -> tuple[int, int]:
    """How many intervals held the truth, and how many were printed."""
    chance = np.random.default_rng([list(TRIALS).index(name), items])
    printed = [found for found in TRIALS[name](chance, studies, items) if found is not None]
    return sum(printed), len(printed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000, help="for each cell (default: 2000)")
    studies = parser.parse_args().studies

    def cell(covered: int, printed: int) -> str:
        if printed < MIN_PRINTED:
            return f"({printed})" if printed else "withheld"
        return f"{covered / printed:.1%}" + (f" ({printed})" if printed < studies else "")

    rows = [[name, *(cell(*coverage(name, studies, n)) for n in SIZES)] for name in TRIALS]
    header = ["Figure", *(f"{items} items" for items in SIZES)]
    print(format_sections([Section("Coverage", header, rows)], "markdown"))


if __name__ == "__main__":
    main()
