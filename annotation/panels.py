"""Whose ratings are reported together. People and judges never are."""

from graftlab.annotation.records import RaterKind, RaterRecord, RatingRecord, StudyRecords

PEOPLE = "people"


def counted(records: StudyRecords, kind: RaterKind) -> list[RatingRecord]:
    return [r for r in records.ratings if r.rater.kind == kind and not r.rater.excluded]


def people_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """Both ways where who counts was changed by a person who could already see the results."""
    people = counted(records, "person")
    before = [r for r in records.ratings if r.rater.kind == "person" and _counted_blind(r.rater)]
    panels = {PEOPLE: people} if people else {}
    changed = before and before != people
    return panels | ({f"{PEOPLE}, as counted at unblinding": before} if changed else {})


def judge_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """One for each judge model."""
    panels: dict[str, list[RatingRecord]] = {}
    for rating in records.ratings:
        judge = rating.rater
        if judge.kind == "judge" and (not judge.excluded or judge.excluded_after_unblinding):
            suffix = ", excluded after unblinding" if judge.excluded else ""
            panels.setdefault(f"judge {judge.label}{suffix}", []).append(rating)
    return dict(sorted(panels.items()))


def _counted_blind(rater: RaterRecord) -> bool:
    return rater.excluded_after_unblinding or not (
        rater.excluded or rater.included_after_unblinding
    )
