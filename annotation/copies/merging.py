"""Take in what another copy of the database has and this one lacks.

Copies part when a new server starts before the old one has stopped. Their ids then mean
nothing to each other, so rows are matched by what they are.
"""

from collections import defaultdict
from collections.abc import Container
from datetime import UTC, datetime
from itertools import count
from typing import Any

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from ..rating.raters import forget, free_labels, relabelled
from ..storage.events import EventKind
from ..storage.rows import (
    TABLES,
    RowValues,
    Tables,
    count_rows,
    insert_rows,
    insert_study,
    references_of,
    select_rows,
    study_rows,
)
from ..storage.schema import Assignment, Pair, Rater, SavedItem, Study, StudyItem
from ..storage.store import Store
from ..study.design.pairing import pair_up
from ..study.lifecycle import all_studies, log_event, study_names
from ..study.pair_queue import recount

# The columns that make two rows the same thing, once their references agree.
_IDENTITY = {
    "system": ("name",),
    "item": ("role", "prompt", "canvas"),
    "output": ("item_id", "system_id", "draw", "text"),
    "pair": ("first_id", "second_id"),
    "rater": ("key",),
    "assignment": ("rater_id", "pair_id"),
    "judgement": ("rater_id", "item_id", "output_id", "run"),
    "event": ("created_at", "kind", "subject"),
}
# What the experimenter sets, by the events that it leaves in the log. The later event wins.
_SETTINGS: dict[str, dict[str, tuple[EventKind, ...]]] = {
    "study": {
        "sampling": ("added_items",),
        "closed_at": ("closed", "reopened"),
        "open_link_hash": ("renewed_open_link", "revoked_open_link"),
        "consent": ("set_consent", "removed_consent"),
        "completion_code": ("set_code", "removed_code"),
        "pairs_per_rater": ("set_pairs_per_rater",),
        "screen_out_code": ("set_screen_out_code", "removed_screen_out_code"),
        "archived_at": ("archived", "unarchived"),
        "name": ("renamed",),
        "generation_stopped": ("stopped_generating", "resumed_generating"),
    },
    "rater": {
        "token_hash": ("renewed_link", "revoked_link"),
        "excluded": ("excluded", "included", "screened_out"),
        "kind": ("marked_scripted",),
    },
}
# What is set once, in whichever copy.
_FILLED_IN = {
    "study": ("unblinded_at",),
    "system": ("provenance",),
    "rater": (
        "started_at",
        "consented_at",
        "excluded_at_unblinding",
        "admitted_at",
        "screened_out",
    ),
    "assignment": ("conflict",),
}
# What only ever rises.
_RISING = {"study": ("raters_per_pair", "pairs_per_item"), "pair": ("extra_raters", "dropped")}
# In a rater's details: the keys that other copies gave the same participant.
_OTHER_KEYS = "other_keys"


def merge(live: Store, other: Store) -> int:
    """Returns how many of the other's ratings have no place here. A repeat changes nothing."""
    with other.read() as theirs, live.write() as session:
        kept = set(session.exec(select(SavedItem.key)))
        saved = (row for row in select_rows(theirs, SavedItem) if row["key"] not in kept)
        insert_rows(session, SavedItem, saved)
        return sum(_merge_study(session, study_rows(theirs, s.id)) for s in all_studies(theirs))


def _merge_study(session: Session, theirs: Tables) -> int:
    [row] = theirs["study"]
    same = select(Study).where(Study.key == row["key"], Study.created_at == row["created_at"])
    if study := session.exec(same).first():
        return _Merger(session, study, theirs).run()
    row["name"] = _free_name(row["name"], study_names(session))
    insert_study(session, theirs)
    return 0


class _Merger:
    def __init__(self, session: Session, study: Study, theirs: Tables) -> None:
        self.session, self.study, self.theirs = session, study, theirs
        self.ours = study_rows(session, study.id)
        # By table: our id for each of theirs.
        self.ids: dict[str, dict[int, int]] = defaultdict(dict)
        self.erased: set[int] = set()
        self.answered = {(output["item_id"], output["system_id"]) for output in self.ours["output"]}
        self.met = {(row["rater_id"], row["item_id"]) for row in self.ours["assignment"]}
        self.codes: dict[str, str] = {}
        self.prioritised = any(pair["sample"] != "random" for pair in self.ours["pair"])
        self.labels: dict[str, str] = {}
        self.twins: dict[int, RowValues] = {}

    def run(self) -> int:
        self._join("study", self.theirs["study"][0], self.ours["study"][0])
        for table in _IDENTITY:
            self._merge_table(table)
        if added := self._merge_ratings():
            log_event(self.session, self.study, "merged", added)
        in_study = StudyItem.study_id == self.study.id, StudyItem.role == "study"
        self.study.item_count = count_rows(self.session, StudyItem, *in_study)
        pair_up(self.session, self.study)  # each copy may have had some of an item's outputs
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
            if table == "event":
                row = relabelled(row, self.labels)
            twins = known[_identity(table, row)]
            twin = twins.pop(0) if twins else None
            if table == "rater":
                self._place_rater(row)
            elif table == "assignment":
                self._place_assignment(row, twin)
            elif table == "system":
                self._place_system(row, twin)
            elif twin:
                self._join(table, row, twin)
            elif table == "item":
                self._place_item(row)
            elif table == "pair":
                codes = [self.codes.get(code, code) for code in row["matchup"].split("-")]
                self._add(table, row | {"matchup": "-".join(codes)})
            elif table != "output" or (row["item_id"], row["system_id"]) not in self.answered:
                self._add(table, row)

    def _place_system(self, row: RowValues, twin: RowValues | None) -> None:
        """Each copy may have been given a system, under the same code."""
        if twin:
            self._join("system", row, twin)
        else:
            known = len(self.ours["system"])
            twin = row | {"code": f"S{known + 1}", "position": known}
            self.ours["system"].append(twin | {"id": self._add("system", twin)})
        self.codes[row["code"]] = twin["code"]

    def _place_rater(self, row: RowValues) -> None:
        raters, participant = self.ours["rater"], (row["participant"] or "").lower()
        twin = next((rater for rater in raters if _keys(rater) & _keys(row)), None)
        if not twin and participant:  # they may have joined on both servers
            twin = next(
                (r for r in raters if (r["participant"] or "").lower() == participant), None
            )
            if twin:  # so that the two are still one after an erasure
                details = {_OTHER_KEYS: sorted(_keys(twin) | _keys(row))}
                self._update("rater", twin["id"], {"details": details})
        taken, label = {rater["label"] for rater in raters}, row["label"]
        if not twin:
            if label in taken:
                label = next(free_labels(taken | {r["label"] for r in self.theirs["rater"]}))
            row_here = row | {"label": label}
            raters.append(row_here | {"id": self._add("rater", row_here)})
        elif row["erased_at"] or twin["erased_at"]:
            self.erased.add(row["id"])
            if not twin["erased_at"]:
                forget(self.session, self.study, self.session.get_one(Rater, twin["id"]))
        else:
            self._join("rater", row, twin)
        if (here := twin["label"] if twin else label) != row["label"]:
            self.labels[row["label"]] = here

    def _place_item(self, row: RowValues) -> None:
        """Each copy may have been given an item, under the same id."""
        taken = {item["key"] for item in self.ours["item"] if item["role"] == row["role"]}
        self._add("item", row | {"key": _free_name(row["key"], taken)})

    def _place_assignment(self, row: RowValues, twin: RowValues | None) -> None:
        """Each server may have given the rater this pair on other sides, or another of its item."""
        if not twin:
            if row["state"] == "rated" or (row["rater_id"], row["item_id"]) not in self.met:
                self._add("assignment", row)
        elif row["key"] == twin["key"]:
            self._join("assignment", row, twin)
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
                rated_there, rated_here = _is_rating(row), twin["state"] == "rated"
                if stale if rated_there == rated_here else rated_here:
                    continue
                latest[id_] = row["created_at"]
                twin["state"] = "rated" if rated_there else "skipped"
                twin["revision"] = row["revision"] = twin["revision"] + 1
                twin["conflict"] = assignments[row["assignment_id"]]["conflict"]
                twin["draft"] = None
                twin["version"] = 1 + max(
                    twin["version"], assignments[row["assignment_id"]]["version"]
                )
                self._update("assignment", id_, twin)
            rows.append(row | {"assignment_id": id_})
        insert_rows(self.session, TABLES["rating"], rows)
        return len(rows)

    def _join(self, table: str, row: RowValues, twin: RowValues) -> None:
        self.ids[table][row["id"]] = twin["id"]
        columns = [column for column in _FILLED_IN.get(table, ()) if not twin[column]]
        columns += [c for c in _RISING.get(table, ()) if (row[c] or 0) > (twin[c] or 0)]
        for column, kinds in _SETTINGS.get(table, {}).items():
            if _last_event(self.theirs, kinds, row) > _last_event(self.ours, kinds, twin):
                columns.append(column)
        if table == "study" and (row["unblinded_at"] or twin["unblinded_at"]):  # it never reopens
            row = row | {"closed_at": (twin if twin["unblinded_at"] else row)["closed_at"]}
            columns.append("closed_at")
        if table == "study" and row["name"] in study_names(self.session):
            row = row | {"name": twin["name"]}
        if table == "pair":
            if row["held"] != twin["held"]:  # A pair that either released may have been rated.
                row = row | {"held": False, "dropped": False}
                columns += ["held", "dropped"]
            columns += [] if self.prioritised else ["sample"]
        if changes := {column: row[column] for column in columns if row[column] != twin[column]}:
            self._update(table, twin["id"], changes)

    def _add(self, table: str, row: RowValues) -> int:
        [self.ids[table][row["id"]]] = insert_rows(self.session, TABLES[table], [row])
        return self.ids[table][row["id"]]

    def _update(self, table: str, id_: int, changes: RowValues) -> None:
        model = TABLES[table]
        self.session.execute(update(model).where(col(model.id) == id_).values(changes))


def _identity(table: str, row: RowValues) -> tuple[Any, ...]:
    return tuple(row[column] for column in _IDENTITY[table])


def _free_name(name: str, taken: Container[str]) -> str:
    return next(x for n in count(1) if (x := f"{name} ({n})" if n > 1 else name) not in taken)


def _is_rating(row: RowValues) -> bool:
    """As against a skip."""
    return bool(row["choice"] or row["first_scores"] or row["aspects"])


def _last_event(tables: Tables, kinds: tuple[EventKind, ...], about: RowValues) -> datetime:
    """`about` is the study, or one of its raters."""
    label = about.get("label")
    events = (event for event in tables["event"] if event["kind"] in kinds)
    times = [event["created_at"] for event in events if label in (None, event["subject"])]
    return max(times, default=datetime.min.replace(tzinfo=UTC))


def _keys(rater: RowValues) -> set[str]:
    return {rater["key"], *(rater["details"] or {}).get(_OTHER_KEYS, ())}
