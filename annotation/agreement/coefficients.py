"""The figures shown beside alpha. Their arguments are those of `alpha.py`."""

import numpy as np

ICC_FORMS = ("ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(1,k)", "ICC(2,k)", "ICC(3,k)")


def raw_agreement(units: np.ndarray, values: np.ndarray) -> float:
    """The share of a unit's pairs of raters who gave the very same value, averaged over units."""
    codes = np.unique(values, return_inverse=True)[1]
    width = codes.max() + 1
    cells, counts = np.unique(units * width + codes, return_counts=True)
    sizes = np.bincount(units)
    agreeing = np.bincount(cells // width, counts * (counts - 1))
    return float(np.mean(agreeing / (sizes * (sizes - 1))))


def mean_difference(units: np.ndarray, values: np.ndarray) -> float:
    """How far apart two raters of a unit are, in the scale's own points, averaged over units."""
    order = np.lexsort((values, units))
    units, values = units[order], values[order]
    sizes = np.bincount(units)
    below = np.arange(len(units)) - (sizes.cumsum() - sizes)[units]
    above = sizes[units] - 1 - below
    return float(np.mean(np.bincount(units, values * (below - above)) / (sizes * (sizes - 1) / 2)))


def fleiss_kappa(units: np.ndarray, values: np.ndarray) -> float:
    """Each distinct value is a category. Where counts of raters differ, units weigh the same."""
    sizes = np.bincount(units)
    shares = np.bincount(np.unique(values, return_inverse=True)[1], 1 / sizes[units]) / len(sizes)
    chance = float(shares @ shares)
    return (raw_agreement(units, values) - chance) / (1 - chance)


def intraclass(
    units: np.ndarray, raters: np.ndarray, values: np.ndarray
) -> dict[str, float | None]:
    """Shrout and Fleiss's six forms. Forms 2 and 3 need every rater to have rated every unit."""
    values = (values - values.mean()) / values.std()
    sizes = np.bincount(units)
    n, count = len(sizes), len(values)
    k = (count - sizes @ sizes / count) / (n - 1)  # raters per unit; ANOVA's k0 where it varies
    unit_squares = np.sum(np.bincount(units, values) ** 2 / sizes)
    between = unit_squares / (n - 1)
    within = (values @ values - unit_squares) / (count - n)
    fractions = {
        "ICC(1,1)": (between - within, between + (k - 1) * within),
        "ICC(1,k)": (between - within, between),
    }
    if count == n * len(np.unique(raters)):
        of_raters = np.sum(np.bincount(raters, values) ** 2) / n / (k - 1)
        error = (within * n - of_raters) / (n - 1)
        drift = (of_raters - error) / n
        fractions |= {
            "ICC(2,1)": (between - error, between + (k - 1) * error + k * drift),
            "ICC(3,1)": (between - error, between + (k - 1) * error),
            "ICC(2,k)": (between - error, between + drift),
            "ICC(3,k)": (between - error, between),
        }
    defined = {form: top / bottom for form, (top, bottom) in fractions.items() if bottom > 1e-10}
    return {form: float(defined[form]) if form in defined else None for form in ICC_FORMS}
