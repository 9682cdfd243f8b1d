"""Send the pairs that their raters left undecided to one more rater."""

from collections import defaultdict

from sqlalchemy import update
from sqlmodel import Session

from ...panels import by_link
from ...records import RatingRecord, StudyRecords
from ...storage.schema import Pair, Study
from ...storage.store import Store
from ...votes import preferences, scored_sides
from ..lifecycle import find_open_study, log_event
from ..loading import study_records
from ..pair_queue import recount_pair
from .screening import TOLERANCE


def adjudicate(store: Store, name: str | None) -> int:
    """Returns how many pairs were sent. A pair that is still waiting for a rater is not."""
    with store.write() as session:
        study = find_open_study(session, name)
        found = undecided_in(study_records(session, study))
        # A late save can leave a pair with more ratings than it had places.
        places = [
            {"id": id_, "extra_raters": n + 1 - study.raters_per_pair} for id_, n in found.items()
        ]
        if places:
            session.execute(update(Pair), places)
            for pair_id in found:
                recount_pair(session, study, pair_id)
            log_event(session, study, "adjudicated", len(found))
    return len(found)


def undecided(session: Session, study: Study) -> list[int]:
    return list(undecided_in(study_records(session, study)))


def undecided_in(records: StudyRecords) -> dict[int, int]:
    """The fully rated pairs that have no majority, each with its number of ratings."""
    ratings, by_pair = by_link(records), defaultdict(list)
    for rating in ratings:
        by_pair[rating.pair.id].append(rating)
    outcomes = preferences(ratings)
    return {
        id_: len(of_pair)
        for id_, of_pair in by_pair.items()
        if len(of_pair) >= records.raters_per_pair + of_pair[0].pair.extra_raters
        and (_is_split(of_pair) if of_pair[0].pair.single else outcomes[id_] == "no_majority")
    }


def _is_split(ratings: list[RatingRecord]) -> bool:
    """Of a single output: no majority on a yes/no question, or none whose totals are close."""
    least, most = ratings[0].pair.sheet.bounds("total")
    totals = sorted(sum(side) for rating in ratings for side in scored_sides(rating))
    majorities = zip(totals, totals[len(totals) // 2 :], strict=False)
    if totals and all(high - low > TOLERANCE * (most - least) for low, high in majorities):
        return True
    answers = defaultdict(list)
    for side in (side for rating in ratings for side in rating.answers):
        for key, answer in side.items():
            answers[key].append(answer)
    return any(2 * sum(given) == len(given) for given in answers.values())
