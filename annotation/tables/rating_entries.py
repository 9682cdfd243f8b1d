"""Turn the rows of a file of ratings into ratings of a study's pairs."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path

from ...engine.common.column_names import listing
from ...engine.common.datafiles import located
from ...engine.common.errors import InputError
from ..rubric import Choice
from ..study.answers import storable
from .cell_values import is_number, name_key, plain
from .rating_answers import (
    IncompleteError,
    NoColumnError,
    choice_in,
    is_blank,
    is_yes,
    read_conflict,
    read_scores_of,
    require,
)
from .rating_rows import RatingRows
from .rating_targets import Target, Targets

_OTHER_ITEM = "rows whose item is not in the study"
_INCOMPLETE = "rows with an answer missing"
_EXCLUDED = "rows of excluded raters"
_UNPAIRED = "scores of an output whose partner the same rater did not score"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A rating, with its sides in the stored order. `rater` is as the file names them."""

    row: int
    rater: str
    scripted: bool
    target: Target
    first_on_left: bool | None = None
    choice: Choice | None = None
    first_scores: dict[str, int] | None = None
    second_scores: dict[str, int] | None = None
    conflict: dict[str, int] | None = None
    aspects: dict[str, Choice] | None = None
    flagged: bool = False
    comment: str = ""
    seconds: float = 0.0


@dataclass
class EntryReader:
    """`left_out` gathers the numbers of rows, by reason."""

    path: Path
    found: RatingRows
    targets: Targets
    single: bool
    left_out: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    _zeroed: list[int] = field(default_factory=list)

    def entries(self) -> list[Entry]:
        names = self.found.sources.keys()
        is_paired = names & {"choice", "system_a", "text_a"} or any(n[:2] == "a_" for n in names)
        by_output = self.single or not is_paired
        if not names & {"item", "prompt", "task", "text", "text_a"}:
            raise self._no_column("item")
        entries = list(self._read(by_output))
        if by_output and not self.single:
            entries = self._paired(entries)
        if dropped := [entry.row for entry in entries if entry.target.pair in self.targets.dropped]:
            self.left_out["ratings of dropped pairs"] = dropped
            entries = [entry for entry in entries if entry.target.pair not in self.targets.dropped]
        if unchosen := 0 if self.single else sum(entry.choice is None for entry in entries):
            log.warning(
                "Ratings with scores and no choice, which their totals decide: %d.", unchosen
            )
        if self._zeroed:
            message = "Outputs with a score that the rubric's rules set to 0: %d, from row %d."
            log.warning(message, len(self._zeroed), self._zeroed[0])
        return entries

    def _read(self, by_output: bool) -> Iterator[Entry]:
        seen: dict[tuple[str, Target], int] = {}
        # In a table with a row for each score, a rating that lacks one has no cell for it.
        blank = dict.fromkeys(self.found.sources, "")
        for number, cells in self.found.rows:
            row = blank | cells
            try:
                with located(self.path, number):
                    if is_yes(row.get("excluded", "")):
                        self.left_out[_EXCLUDED].append(number)
                    elif entry := (self._of_output if by_output else self._of_pair)(number, row):
                        _check_is_new(entry, seen)
                        yield entry
                    else:
                        self.left_out[_OTHER_ITEM].append(number)
            except IncompleteError:
                self.left_out[_INCOMPLETE].append(number)
            except NoColumnError as error:
                raise self._no_column(error.name) from error

    def _of_output(self, number: int, row: dict[str, str]) -> Entry | None:
        if (outputs := self.targets.outputs(row)) is None:
            return None
        if len(outputs) != 1:
            raise InputError(
                f"it fits {len(outputs)} of the study's outputs. Add columns named item and "
                "system or, where a system has several seeds, text."
            )
        [output] = outputs
        item = self.targets.item_of[output]
        if not self.targets.sheets[item].scored:
            raise NoColumnError("choice")
        alone = self.targets.pairs.get((output, output), Target(0, item, output, output))
        entry = self._entry(number, row, alone)
        return replace(entry, first_scores=self._scores(entry, row, "of_"))

    def _of_pair(self, number: int, row: dict[str, str]) -> Entry | None:
        left, right = (self.targets.outputs(row, side) for side in ("_a", "_b"))
        if left is None or right is None:
            return None
        target, on_left = self.targets.pair(left, right)
        has_sides = on_left is not None or bool(row.get("text_a"))  # The texts may be the same.
        order = ("b", "a") if on_left is False else ("a", "b")
        sheet, entry = self.targets.sheets[target.item], self._entry(number, row, target)

        def choice(name: str) -> Choice:
            require(row, [name])
            return self._choice(row[name], name, target, order if has_sides else None)

        if sheet.scored:
            first, second = (self._scores(entry, row, f"{side}_") for side in order)
            entry = replace(entry, first_scores=first, second_scores=second)
            if not has_sides:
                raise _no_sides()
        if not sheet.scored or not is_blank(row.get("choice", "")):
            entry = replace(entry, choice=choice("choice"))
        if any(not is_blank(row.get(f"choice_{aspect.key}", "")) for aspect in sheet.aspects):
            entry = replace(
                entry, aspects={a.key: choice(f"choice_{a.key}") for a in sheet.aspects}
            )
        was_shown_so = is_yes(row.get("sides_known") or "yes")
        return replace(entry, first_on_left=on_left if was_shown_so else None)

    def _entry(self, number: int, row: dict[str, str], target: Target) -> Entry:
        if "rater" not in row:
            raise NoColumnError("rater")
        if not 0 < len(rater := storable(row["rater"].strip())) <= 200:
            raise InputError("the rater is empty, or over 200 characters. Name one on every row.")
        seconds = plain(row.get("seconds", "")).replace(",", ".")
        return Entry(
            number,
            rater,
            plain(row.get("rater_kind", "")) in ("scripted", "judge"),
            target,
            conflict=read_conflict(row, self.targets.sheets[target.item]),
            flagged=is_yes(row.get("flagged", "")),
            comment=storable(row.get("comment", "").strip()),
            seconds=min(abs(float(seconds)), 1e9) if is_number(seconds) else 0.0,
        )

    def _scores(self, entry: Entry, row: dict[str, str], prefix: str) -> dict[str, int]:
        scores, changed = read_scores_of(row, prefix, self.targets.sheets[entry.target.item])
        self._zeroed += [entry.row] * changed
        return scores

    def _choice(self, cell: str, name: str, pair: Target, order: tuple[str, str] | None) -> Choice:
        """A cell names a side or a system. `order` has the sides of the first and the second."""
        stored: dict[int, Choice] = {pair.first: "first", pair.second: "second"}
        by_system = [stored[output] for output in self.targets.of_system(cell, stored)]
        word = choice_in(cell)
        if order and word in order:
            by_side: Choice = "first" if word == order[0] else "second"
            is_sides_column = self.found.sources[name].lower().startswith("choice")
            if by_system and by_system != [by_side] and not is_sides_column:
                raise InputError(
                    f"{cell!r} is both a side and the other side's system. Write left or right."
                )
            return by_side
        if len(by_system) == 1:
            return by_system[0]
        if word in ("tie", "both_bad"):
            return "tie" if word == "tie" else "both_bad"
        if word:
            raise _no_sides()
        raise InputError(
            f"the {name} is {cell[:40]!r}. Give A, B, tie, both bad, or one of the pair's systems."
        )

    def _paired(self, entries: list[Entry]) -> list[Entry]:
        """Every pair of which a rater scored both outputs. The totals then decide between them."""
        groups: dict[tuple[str, int], list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[name_key(entry.rater), entry.target.item].append(entry)
        paired = []
        for group in groups.values():
            used = set()
            for one, other in permutations(group, 2):
                if target := self.targets.pairs.get((one.target.first, other.target.first)):
                    used |= {one.target, other.target}
                    both = replace(
                        one,
                        target=target,
                        second_scores=other.first_scores,
                        flagged=one.flagged or other.flagged,
                        comment="\n".join(filter(None, (one.comment, other.comment))),
                        seconds=one.seconds + other.seconds,
                    )
                    paired.append(both)
            if alone := [entry.row for entry in group if entry.target not in used]:
                self.left_out[_UNPAIRED] += alone
        if _UNPAIRED in self.left_out:
            log.warning("A study made with --design single takes scores of one output alone.")
        return paired

    def _no_column(self, name: str) -> InputError:
        advice = " For choices alone, make the study with --kind preference." * (name[:2] == "a_")
        return InputError(
            f"{self.path} has no column for {name}. It has {listing(self.found.header)}. "
            f"Name one with --columns {name}=COLUMN.{advice}"
        )


def _check_is_new(entry: Entry, seen: dict[tuple[str, Target], int]) -> None:
    if earlier := seen.get(which := (name_key(entry.rater), entry.target)):
        raise InputError(f"a duplicate: {entry.rater!r} rated this on row {earlier}. Remove one.")
    seen[which] = entry.row


def _no_sides() -> InputError:
    return InputError(
        "nothing says which output was A. Add columns named system_a and system_b, or text_a and "
        "text_b, or give --tasks a file that has them."
    )
