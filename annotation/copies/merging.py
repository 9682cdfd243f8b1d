"""Take in what another copy of the database has and this one lacks.

Copies part when a new server starts before the old one has stopped. Their ids then mean
nothing to each other, so rows are matched by what they are.
"""

from collections import defaultdict
from typing import Any

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from graftlab.annotation.rating.assignment import recount
from graftlab.annotation.rating.raters import forget, free_labels
from graftlab.annotation.storage.rows import (
    TABLES,
    Record,
    Tables,
    insert_rows,
    insert_study,
    references_of,
    select_rows,
    study_rows,
)
from graftlab.annotation.storage.schema import Assignment, Pair, Rater, SavedItem, Study
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.lifecycle import record, study_names

# The columns that make two rows the same thing, once their references agree.
_IDENTITY = {
    "system": ("code",),
    "item": ("role", "key"),
    "output": ("item_id", "system_id", "text"),
    "pair": ("first_id", "second_id"),
    "rater": ("key",),
    "assignment": ("rater_id", "item_id"),
    "judgement": ("rater_id", "item_id", "output_id", "run"),
    "event": ("created_at", "action"),
}
# What the experimenter sets. The copy with the later entry in its log has the last word.
_SETTINGS = {
    "study": (
        *("closed_at", "unblinded_at", "open_link_hash"),
        *("consent", "completion_code", "pairs_per_rater"),
    ),
    "pair": ("held", "sample"),
    "rater": ("token_hash", "excluded", "excluded_at_unblinding"),
}
# What is set once, in whichever copy.
_FILLED_IN = {"system": ("provenance",), "rater": ("started_at", "consented_at")}
_TOOK_IN = "Took in ratings from another server's snapshot"


def merge(live: Store, other: Store) -> int:
    """Returns how many of the other's ratings have no place here. A repeat changes nothing."""
    with other.read() as theirs, live.write() as session:
        kept = set(session.exec(select(SavedItem.key)))
        saved = (row for row in select_rows(theirs, SavedItem) if row["key"] not in kept)
        insert_rows(session, SavedItem, saved)
        ids = theirs.exec(select(Study.id).order_by(col(Study.id))).all()
        return sum(_merge_study(session, study_rows(theirs, id_)) for id_ in ids)


def _merge_study(session: Session, theirs: Tables) -> int:
    [row] = theirs["study"]
    names = row["name"], f"{row['name']} ({row['created_at']:%m%d-%H%M%S})"
    same = select(Study).where(Study.created_at == row["created_at"], col(Study.name).in_(names))
    if study := session.exec(same).first():
        return _Merger(session, study, theirs).run()
    row["name"] = names[row["name"] in study_names(session)]
    insert_study(session, theirs)
    return 0


class _Merger:
    def __init__(self, session: Session, study: Study, theirs: Tables) -> None:
        self.session, self.study, self.theirs = session, study, theirs
        self.ours = study_rows(session, study.id)
        self.theirs_is_later = _last_change(theirs) > _last_change(self.ours)
        # By table: our id for each of theirs.
        self.ids: dict[str, dict[int, int]] = defaultdict(dict)
        self.erased: set[int] = set()
        self.outputs_of = {output["item_id"] for output in self.ours["output"]}
        self.twins: dict[int, Record] = {}

    def run(self) -> int:
        self._join("study", self.theirs["study"][0], self.ours["study"][0])
        for table in _IDENTITY:
            self._merge_table(table)
        if added := self._merge_ratings():
            record(self.session, self.study, f"{_TOOK_IN}: {added}")
        recount(self.session, self.study, col(Pair.study_id) == self.study.id)
        return sum(
            row["state"] == "rated"
            for row in self.theirs["assignment"]
            if row["id"] not in self.ids["assignment"] and row["rater_id"] not in self.erased
        )

    def _merge_table(self, table: str) -> None:
        known = defaultdict(list)
        for row in self.ours[table]:
            known[_identity(table, row)].append(row)
        references = references_of(table)
        for row in self.theirs[table]:
            links = {c: self.ids[to].get(row[c]) for c, to in references.items() if row[c]}
            if not all(links.values()) or row.get("rater_id") in self.erased:
                continue
            row = row | links
            twins = known[_identity(table, row)]
            twin = twins.pop(0) if twins else None
            if table == "rater":
                self._place_rater(row, twin)
            elif table == "assignment" and twin:
                self._place_assignment(row, twin)
            elif twin:
                self._join(table, row, twin)
            elif table != "output" or row["item_id"] not in self.outputs_of:
                self._add(table, row)

    def _place_rater(self, row: Record, twin: Record | None) -> None:
        raters = self.ours["rater"]
        if not twin and (id_ := row["participant"]):  # they joined on both servers
            twin = next(
                (r for r in raters if (r["participant"] or "").lower() == id_.lower()), None
            )
        if not twin:
            taken = {rater["label"] for rater in raters}
            if row["label"] in taken:
                row["label"] = next(free_labels(taken | {r["label"] for r in self.theirs["rater"]}))
            raters.append(row | {"id": self._add("rater", row)})
        elif row["erased_at"] or twin["erased_at"]:
            self.erased.add(row["id"])
            if not twin["erased_at"]:
                forget(self.session, self.study, self.session.get_one(Rater, twin["id"]))
        else:
            self._join("rater", row, twin)

    def _place_assignment(self, row: Record, twin: Record) -> None:
        """Each server may have given the rater this item, as another pair or on other sides."""
        if row["key"] == twin["key"]:
            self.ids["assignment"][row["id"]] = twin["id"]
            self.twins[row["id"]] = twin
        elif row["state"] == "rated" and twin["state"] != "rated":
            self.session.execute(delete(Assignment).where(col(Assignment.id) == twin["id"]))
            self._add("assignment", row)

    def _merge_ratings(self) -> int:
        """Their versions that are later than our last one follow it. A rating outranks a skip."""
        latest = {row["assignment_id"]: row["created_at"] for row in self.ours["rating"]}
        assignments = {row["id"]: row for row in self.theirs["assignment"]}
        rows = []
        for row in self.theirs["rating"]:
            if not (id_ := self.ids["assignment"].get(row["assignment_id"])):
                continue
            if twin := self.twins.get(row["assignment_id"]):
                stale = id_ in latest and row["created_at"] <= latest[id_]
                rated_there, rated_here = bool(row["choice"]), twin["state"] == "rated"
                if stale if rated_there == rated_here else rated_here:
                    continue
                latest[id_] = row["created_at"]
                twin["state"] = "rated" if row["choice"] else "skipped"
                twin["revision"] = row["revision"] = twin["revision"] + 1
                twin["conflict"], twin["draft"] = (
                    assignments[row["assignment_id"]]["conflict"],
                    None,
                )
                self._update("assignment", id_, twin)
            rows.append(row | {"assignment_id": id_})
        insert_rows(self.session, TABLES["rating"], rows)
        return len(rows)

    def _join(self, table: str, row: Record, twin: Record) -> None:
        self.ids[table][row["id"]] = twin["id"]
        columns = [column for column in _FILLED_IN.get(table, ()) if twin[column] is None]
        columns += _SETTINGS.get(table, ()) if self.theirs_is_later else ()
        if changes := {column: row[column] for column in columns if row[column] != twin[column]}:
            self._update(table, twin["id"], changes)

    def _add(self, table: str, row: Record) -> int:
        [self.ids[table][row["id"]]] = insert_rows(self.session, TABLES[table], [row])
        return self.ids[table][row["id"]]

    def _update(self, table: str, id_: int, changes: Record) -> None:
        model = TABLES[table]
        self.session.execute(update(model).where(col(model.id) == id_).values(changes))


def _identity(table: str, row: Record) -> tuple[Any, ...]:
    return tuple(row[column] for column in _IDENTITY[table])


def _last_change(tables: Tables) -> Any:
    changes = [row for row in tables["event"] if not row["action"].startswith(_TOOK_IN)]
    return max(row["created_at"] for row in [*tables["study"], *changes])
