"""Send to people first the pairs that the judges could not settle.

Were those taken from the whole study, what is left would be the easy pairs, and no random sample.
So half of the items are first set aside at random, and only the other half is searched.
"""

from collections import defaultdict
from dataclasses import dataclass
from random import SystemRandom

from sqlalchemy import update
from sqlmodel import col, select

from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ..panels import counted
from ..records import RatingRecord
from ..storage.schema import Assignment, Pair
from ..storage.store import Store
from ..study.lifecycle import find_study, log_event
from ..study.loading import study_records
from ..votes import adjusted_scores, verdict


@dataclass(frozen=True)
class Samples:
    """Counts of pairs."""

    priority: int
    random: int
    rest: int


def prioritize(store: Store, name: str | None, most: int | None = None) -> Samples:
    """Choose up to `most` pairs: where judges disagree first, then by the smallest margin."""
    with store.write() as session:
        study = find_study(session, name)
        if study.closed_at:
            raise InputError(f"{study.name} is closed, so no pair can go to people. Reopen it.")
        if study.design == "single":
            raise InputError(f"{study.name} rates one output at a time, so it has no close pairs.")
        records = study_records(session, study)
        if any(pair.sample != "random" for pair in records.pairs):
            raise InputError(f"{study.name} is already prioritised, and a sample is drawn once.")
        judged = defaultdict(list)
        for rating in counted(records, "judge"):
            judged[rating.pair.id].append(rating)
        if not judged:
            raise InputError(f"No judge has rated {study.name}. Run `graftlab study judge` first.")
        # An item that anyone has been given was drawn at random, and stays in that sample.
        pairs = select(Pair.id, Pair.item_id).where(
            col(Pair.item_id).not_in(select(Assignment.item_id)),
            Pair.study_id == study.id,
            Pair.matchup != "",
            ~col(Pair.dropped),
        )
        item_of = dict(session.exec(pairs).all())
        items = sorted(set(item_of.values()))
        half = set(SystemRandom().sample(items, len(items) // 2))
        searched = {pair: "rest" for pair, item in item_of.items() if item in half}
        unsettled = [pair for pair in searched if _is_unsettled(judged[pair])]
        chosen = sorted(unsettled, key=lambda pair: _urgency(judged[pair]))[:most]
        if not chosen:
            raise InputError(
                "Among the items drawn, no pair that people have yet to see is close or disputed. "
                "Nothing was changed."
            )
        samples = searched | dict.fromkeys(chosen, "priority")
        session.execute(update(Pair), [{"id": id_, "sample": s} for id_, s in samples.items()])
        log_event(session, study, "prioritised", plural(len(chosen), "pair"))
    return Samples(len(chosen), len(records.pairs) - len(searched), len(searched) - len(chosen))


def _is_unsettled(ratings: list[RatingRecord]) -> bool:
    if not ratings or ratings[0].pair.identical:
        return False
    return set(map(verdict, ratings)) not in ({"first"}, {"second"})


def _urgency(ratings: list[RatingRecord]) -> tuple[int, float]:
    return -len(set(map(verdict, ratings))), abs(sum(map(_lead, ratings))) / len(ratings)


def _lead(rating: RatingRecord) -> float:
    first, second = rating.overall or (side["total"] for side in adjusted_scores(rating))
    return first - second
