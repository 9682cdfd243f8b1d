"""A judge's scores of single outputs, as the ratings of pairs that all statistics read.

A judge is one rater however many runs it made: its score is the mean of the runs that gave one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from .records import JudgementRecord, PairRecord, RaterRecord, RatingRecord
from .votes import favoured

_Means = dict[int | str, tuple[float, ...]]  # by output, or by item for a ConflictScore


def judge_ratings(
    pairs: Sequence[PairRecord], judgements: Iterable[JudgementRecord]
) -> Iterator[RatingRecord]:
    """A pair is rated only if both its outputs are scored, and in L2 its ConflictScore too."""
    runs: dict[RaterRecord, dict[int | str, list[tuple[float, ...]]]] = defaultdict(dict)
    for judged in judgements:
        if judged.scores:
            unit = judged.item if judged.output is None else judged.output
            runs[judged.rater].setdefault(unit, []).append(judged.scores)
    for judge, units in runs.items():
        means = {unit: tuple(map(fmean, zip(*rows, strict=True))) for unit, rows in units.items()}
        yield from filter(None, (_rating(pair, judge, means) for pair in pairs))


def _rating(pair: PairRecord, judge: RaterRecord, means: _Means) -> RatingRecord | None:
    first, second = means.get(pair.first.id), means.get(pair.second.id)
    if not first or not second:
        return None
    if len(first) == 1:
        overall = 10 * first[0], 10 * second[0]
        return RatingRecord(pair, judge, None, favoured(overall[0] - overall[1]), overall=overall)
    if pair.level == "L2" and pair.item not in means:
        return None
    return RatingRecord(pair, judge, None, None, first, second, means.get(pair.item))
