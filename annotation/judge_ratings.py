"""A judge's scores of single outputs, as the ratings of pairs that all statistics read.

A judge is one rater however many runs it made: its score is the mean of the runs that gave one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from .records import JudgementRecord, PairRecord, RaterRecord, RatingRecord
from .votes import favoured


def judge_ratings(
    pairs: Sequence[PairRecord], judgements: Iterable[JudgementRecord]
) -> Iterator[RatingRecord]:
    """A pair is rated only if all its outputs are scored, and any ConflictScore too."""
    # By judge, then by output, or by item for a ConflictScore.
    runs: dict[RaterRecord, dict[int | str, list[JudgementRecord]]] = defaultdict(dict)
    for judged in judgements:
        if judged.scores:
            unit = judged.item if judged.output is None else judged.output
            runs[judged.rater].setdefault(unit, []).append(judged)
    for judge, units in runs.items():
        means = {unit: _mean(of_unit) for unit, of_unit in units.items()}
        yield from filter(None, (_rating(pair, judge, means) for pair in pairs))


def _mean(runs: list[JudgementRecord]) -> JudgementRecord:
    scores = tuple(map(fmean, zip(*(run.scores or () for run in runs), strict=True)))
    answers = {key: fmean(run.answers[key] for run in runs) for key in runs[0].answers}
    return replace(runs[0], scores=scores, answers=answers)


def _rating(
    pair: PairRecord, judge: RaterRecord, means: dict[int | str, JudgementRecord]
) -> RatingRecord | None:
    if any(output.id not in means for output in pair.outputs):
        return None
    sides, sheet = [means[output.id] for output in pair.outputs], pair.sheet
    rating = RatingRecord(pair, judge, None, None)
    if questions := [q.key for q in sheet.questions if q.key in sides[0].answers]:
        answers = tuple({key: side.answers[key] for key in questions} for side in sides)
        rating = replace(rating, answers=answers)
    if not pair.single:
        first, second = (side.answers for side in sides)
        aspects = [aspect.key for aspect in sheet.aspects if aspect.key in first]
        rating = replace(
            rating, aspects={k: favoured(10 * (first[k] - second[k])) for k in aspects}
        )
    if sides[0].overall:
        overall = tuple(10 * score for side in sides for score in side.scores or ())
        choice = None if pair.single else favoured(overall[0] - overall[1])
        return replace(rating, choice=choice, overall=overall)
    if sheet.conflict and pair.item not in means:
        return None
    return replace(
        rating,
        first_scores=sides[0].scores,
        second_scores=None if pair.single else sides[1].scores,
        conflict=means[pair.item].scores if sheet.conflict else None,
    )
