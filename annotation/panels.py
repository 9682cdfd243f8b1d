"""Whose ratings are reported together. People, scripts and judges never are, nor unlike samples."""

from dataclasses import replace

from .records import RaterKind, RaterRecord, RatingRecord, StudyRecords

PEOPLE = "people"
SCRIPTED = "scripted raters"

_SAMPLES = {
    "random": "",
    "priority": ", prioritised sample (not random)",
    "rest": ", pairs passed over (not random)",
}


def counted(records: StudyRecords, kind: RaterKind) -> list[RatingRecord]:
    return [r for r in records.ratings if r.rater.kind == kind and not r.rater.excluded]


def by_link(records: StudyRecords) -> list[RatingRecord]:
    """The counted ratings that fill a pair's places: those of people and of scripts."""
    return [r for r in records.ratings if r.rater.kind != "judge" and not r.rater.excluded]


def before_adjudication(records: StudyRecords) -> StudyRecords:
    """For agreement. Further raters only where the first ones differed would flatter it."""
    return replace(records, ratings=tuple(r for r in records.ratings if not r.adjudicates))


def people_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """Both ways where who counts was changed by a person who could already see the results.

    In a prioritised study, PEOPLE is the random sample alone. Scripted raters follow, apart.
    """
    panels: dict[str, list[RatingRecord]] = {}
    kinds: dict[RaterKind, str] = {"person": PEOPLE, "scripted": SCRIPTED}
    for kind, who in kinds.items():
        now = counted(records, kind)
        before = [r for r in records.ratings if r.rater.kind == kind and _counted_blind(r.rater)]
        panels |= _by_sample(who, now, records, "")
        if before != now:
            panels |= _by_sample(who, before, records, ", as counted at unblinding")
    return panels


def judge_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """One for each judge model."""
    panels: dict[str, list[RatingRecord]] = {}
    for rating in records.ratings:
        judge = rating.rater
        if judge.kind == "judge" and (not judge.excluded or judge.excluded_after_unblinding):
            suffix = ", excluded after unblinding" if judge.excluded else ""
            panels.setdefault(f"judge {judge.label}{suffix}", []).append(rating)
    return dict(sorted(panels.items()))


def _by_sample(
    who: str, ratings: list[RatingRecord], records: StudyRecords, suffix: str
) -> dict[str, list[RatingRecord]]:
    panels = {who + x: [r for r in ratings if r.pair.sample == s] for s, x in _SAMPLES.items()}
    # Once every pair is rated, no choice of pairs is left to bias the whole.
    complete = len({rating.pair.id for rating in ratings}) == len(records.pairs)
    if complete and len(panels[who]) < len(ratings):
        panels[f"{who}, all pairs"] = ratings
    return {name + suffix: of_panel for name, of_panel in panels.items() if of_panel}


def _counted_blind(rater: RaterRecord) -> bool:
    return rater.excluded_after_unblinding or not (
        rater.excluded or rater.included_after_unblinding
    )
