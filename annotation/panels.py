"""Whose ratings are reported together. People and judges never are."""

from graftlab.annotation.records import RaterKind, RatingRecord, StudyRecords

PEOPLE = "people"
LATE_EXCLUSIONS = "with those excluded after unblinding"


def counted(records: StudyRecords, kind: RaterKind) -> list[RatingRecord]:
    return [r for r in records.ratings if r.rater.kind == kind and not r.rater.excluded]


def people_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """Both ways where someone was excluded by a person who could already see the results."""
    people = counted(records, "person")
    late = [r for r in _late_exclusions(records) if r.rater.kind == "person"]
    panels = {PEOPLE: people} if people else {}
    return panels | ({f"{PEOPLE}, {LATE_EXCLUSIONS}": people + late} if late else {})


def judge_panels(records: StudyRecords) -> dict[str, list[RatingRecord]]:
    """One for each judge model."""
    panels: dict[str, list[RatingRecord]] = {}
    for rating in counted(records, "judge") + _late_exclusions(records):
        if rating.rater.kind == "judge":
            suffix = ", excluded after unblinding" if rating.rater.excluded else ""
            panels.setdefault(f"judge {rating.rater.label}{suffix}", []).append(rating)
    return dict(sorted(panels.items()))


def _late_exclusions(records: StudyRecords) -> list[RatingRecord]:
    return [rating for rating in records.ratings if rating.rater.excluded_after_unblinding]
