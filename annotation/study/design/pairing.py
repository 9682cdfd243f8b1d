"""Give each item whose outputs are all there the pairs that its study's design calls for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import SystemRandom
from typing import Any

from sqlalchemy import func
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from ....engine.common.text_distance import nearly_identical
from ...storage.rows import RowValues, insert_rows
from ...storage.schema import Output, Pair, Study, StudyItem, System
from ..lifecycle import systems_of
from ..system_notation import SEED_RANGE
from .matchups import BalancedDraw, Matchup, matchups

_secret = SystemRandom()

# A system's place in the study, and which of its seeds.
_Slot = tuple[int, int]


def pair_up(session: Session, study: Study, item_ids: Sequence[int] | None = None) -> None:
    """For these items, or all. Pairs that exist stay, and a pair that may name a model is held."""
    session.flush()
    systems = systems_of(session, study)
    among: list[Any] = [StudyItem.study_id == study.id, StudyItem.role == "study"]
    among += [] if item_ids is None else [col(StudyItem.id).in_(item_ids)]
    outputs = _complete_outputs(session, systems, among)
    paired = defaultdict(set)
    stored = select(Pair.item_id, Pair.first_id, Pair.second_id).join(StudyItem).where(*among)
    for item_id, *both in session.exec(stored):
        paired[item_id].add(frozenset(both))
    design = _Sampled(session, study, systems) if study.design == "sampled" else None
    every = [] if design else list(_every_seed(matchups(study.design, len(systems)), systems))
    rows = []
    for item_id in _secret.sample(list(outputs), len(outputs)):
        of_item = outputs[item_id]
        for slots in design.more(of_item, paired[item_id]) if design else every:
            sides = sorted(((systems[s], of_item[s, draw]) for s, draw in slots), key=_by_code)
            if frozenset(output.id for _, output in sides) not in paired[item_id]:
                rows.append(_pair_row(session, study, sides))
    insert_rows(session, Pair, sorted(rows, key=lambda row: (row["item_id"], row["matchup"])))


def _complete_outputs(
    session: Session, systems: Sequence[System], among: list[Any]
) -> dict[int, dict[_Slot, Any]]:
    places = {system.id: place for place, system in enumerate(systems)}
    columns: list[Any] = [Output.id, Output.item_id, Output.system_id, Output.draw]
    query = select_columns(*columns, col(Output.self_naming)).join(StudyItem).where(*among)
    outputs: dict[int, dict[_Slot, Any]] = defaultdict(dict)
    for output in session.connection().execute(query):
        outputs[output.item_id][places[output.system_id], output.draw] = output
    wanted = sum(system.seeds for system in systems)
    return {item_id: found for item_id, found in outputs.items() if len(found) == wanted}


def _every_seed(met: list[Matchup], systems: Sequence[System]) -> Iterator[list[_Slot]]:
    for matchup in met:
        for turn in range(max(systems[place].seeds for place in matchup)):
            yield [(place, turn % systems[place].seeds) for place in matchup]


class _Sampled:
    """A drawn matchup is one pair, and a system's seeds take turns from pair to pair."""

    def __init__(self, session: Session, study: Study, systems: Sequence[System]) -> None:
        self._wanted, self._systems = study.pairs_per_item or 0, systems
        places = {system.code: place for place, system in enumerate(systems)}
        used = select(Pair.matchup, func.count()).where(Pair.study_id == study.id)
        met: dict[Matchup, int] = {}
        for matchup, count in session.exec(used.where(Pair.matchup != "").group_by(Pair.matchup)):
            one, other = sorted(places[code] for code in matchup.split("-"))
            met[one, other] = count
        self._draw = BalancedDraw(len(systems), met, _secret)

    def more(self, outputs: dict[_Slot, Any], paired: set[frozenset[int]]) -> list[list[_Slot]]:
        places = {output.id: place for (place, _), output in outputs.items()}
        taken = [(min(both), max(both)) for p in paired if (both := [places[id_] for id_ in p])]
        return [
            [
                (s, (self._draw.met[matchup] + sum(matchup) - s) % self._systems[s].seeds)
                for s in matchup
            ]
            for matchup in self._draw.draw(self._wanted - len(paired), taken)
        ]


def _by_code(side: tuple[System, Any]) -> int:
    return side[0].id


def _pair_row(session: Session, study: Study, sides: list[tuple[System, Any]]) -> RowValues:
    (one, first), (other, second) = sides
    # Outputs from a file may differ in one word on purpose.
    wasted = study.purpose == "collect" and one is not other and bool(one.recipe and other.recipe)
    wasted = wasted and nearly_identical(*(session.get_one(Output, o.id).text for _, o in sides))
    held = not wasted and bool(first.self_naming or second.self_naming)
    return {
        "study_id": study.id,
        "item_id": first.item_id,
        "first_id": first.id,
        "second_id": second.id,
        "matchup": one.code if one is other else f"{one.code}-{other.code}",
        "held": held,
        "dropped": wasted,
        "wanted": 0 if held or wasted else study.raters_per_pair,
        "shuffle": _secret.randrange(SEED_RANGE),
    }
