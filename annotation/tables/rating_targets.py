"""Find the outputs and the pair that an imported rating is about."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from sqlalchemy import select
from sqlmodel import Session, col

from ...engine.canvas.markers import split_at_markers
from ...engine.common.errors import InputError
from ..storage.schema import Output, Pair, Study, StudyItem
from ..study.lifecycle import study_rubric, systems_of
from .cell_values import name_key, plain

_Ids = set[int]


@dataclass(frozen=True, slots=True)
class Target:
    """A pair, with its outputs' ids in the stored order."""

    pair: int
    item: int
    first: int
    second: int


class Targets:
    """A study's outputs, by everything that a file may say of them."""

    def __init__(self, session: Session, study: Study) -> None:
        rubric, run = study_rubric(study), session.connection().execute
        ours = col(StudyItem.study_id) == study.id, col(StudyItem.role) == "study"
        systems = systems_of(session, study)
        self.names = sorted(system.name for system in systems)
        self.item_of: dict[int, int] = {}
        self._system_of: dict[int, int | None] = {}
        self._systems = _index([(s.code, s.id) for s in systems])
        self._systems |= _index([(s.name, s.id) for s in systems])
        items = run(select(StudyItem.__table__).where(*ours)).all()
        self._keys = _index((item.key, item.id) for item in items)
        self._prompts = _index((item.prompt, item.id) for item in items)
        self.sheets = {item.id: rubric.sheet_for(item.canvas) for item in items}
        self._of_item: dict[int, _Ids] = defaultdict(set)
        self._of_text: dict[int, _Ids] = defaultdict(set)
        outputs = select(
            col(Output.id), col(Output.item_id), col(Output.system_id), col(Output.text)
        )
        for output, item, system, text in run(outputs.join(StudyItem).where(*ours)):
            self.item_of[output], self._system_of[output] = item, system
            self._of_item[item].add(output)
            self._of_text[_text_key(text)].add(output)
        pairs = select(col(Pair.id), col(Pair.item_id), col(Pair.first_id), col(Pair.second_id))
        found = (Target(*row) for row in run(pairs.join(StudyItem).where(*ours)))
        self.pairs = {(target.first, target.second): target for target in found}
        self.dropped = set(run(pairs.filter_by(study_id=study.id, dropped=True)).scalars())

    def outputs(self, row: dict[str, str], side: str = "") -> _Ids | None:
        """Those that fit all that the row says of a side. None if its item is not the study's."""
        system, text = row.get(f"system{side}", "").strip(), row.get(f"text{side}", "")
        with_text = self._of_text.get(_text_key(text), set()) if text.strip() else set()
        items = self._items(row, {self.item_of[output] for output in with_text})
        if not items:
            return None
        found = {output for item in items for output in self._of_item[item]}
        with_text = with_text & found
        if system:
            if not (of_system := self.of_system(system, found)):
                raise InputError(
                    f"{system[:40]!r} is not a system with an output for this item. "
                    f"The study's systems are {', '.join(self.names)}."
                )
            if with_text and not with_text & of_system:
                raise InputError(f"its text is not {system}'s, but another system's. Check both.")
            return with_text & of_system or of_system
        if text.strip() and not with_text:
            raise InputError(
                f"no output of its item reads {text[:40]!r}. Give the outputs as the study has "
                f"them, or add a column named system{side}."
            )
        return with_text or found

    def of_system(self, name: str, outputs: Iterable[int]) -> _Ids:
        """A system goes by its name, or by its code."""
        systems = _lookup(self._systems, name)
        return {output for output in outputs if self._system_of[output] in systems}

    def pair(self, left: _Ids, right: _Ids) -> tuple[Target, bool | None]:
        """The one pair of such outputs, and whether its first was on the left, if that is known."""
        fits: dict[Target, set[bool]] = defaultdict(set)
        for a, b in product(left, right):
            for order in ((a, b), (b, a)):
                if order in self.pairs:
                    fits[self.pairs[order]].add(order[0] == a)
        if not fits:
            raise InputError("the study does not pair these outputs. Check them, and its design.")
        if len(fits) > 1:
            raise InputError(
                f"it fits {len(fits)} of the study's pairs. Add columns named item, system_a and "
                "system_b or, where a system has several seeds, text_a and text_b."
            )
        [(target, orders)] = fits.items()
        return target, orders.pop() if len(orders) == 1 else None

    def _items(self, row: dict[str, str], by_text: _Ids) -> _Ids:
        """A task's id comes last: it may only happen to be an item's."""
        by_prompt = _lookup(self._prompts, row.get("prompt", ""))
        if "item" in row:
            if not row["item"].strip():
                raise InputError("the item is empty. Fill it in on every row.")
            by_key = _lookup(self._keys, row["item"])
            if by_key and by_prompt and not by_key & by_prompt:
                raise InputError(f"the item {row['item']!r} has another item's prompt. Check both.")
            return by_key
        if row.keys() & {"prompt", "text", "text_a"}:
            return by_prompt or by_text
        return _lookup(self._keys, row.get("task", ""))


def _index(entries: Iterable[tuple[str, int]]) -> dict[str, _Ids]:
    """By each text as it stands, and in the form that its other spellings share."""
    found: dict[str, _Ids] = defaultdict(set)
    for text, number in entries:
        found[f"={text}"].add(number)
        found[f"~{name_key(text)}"].add(number)
    return dict(found)


def _lookup(index: dict[str, _Ids], text: str) -> _Ids:
    return index.get(f"={text}") or index.get(f"~{name_key(text)}", set())


def _text_key(text: str) -> int:
    """An export puts an apostrophe before text that a spreadsheet would run."""
    return hash(plain("".join(split_at_markers(text))).replace(" ", "").lstrip("'"))
