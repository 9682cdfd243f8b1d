"""Read a user's rubric file, and refuse one that raters or the report could not use."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ....engine.canvas.items import Item
from ....engine.canvas.notation import Anchor, Canvas, Part, parse_canvas
from ....engine.canvas.styles_and_moves import MOVES, find_name
from ....engine.common.errors import InputError
from ....engine.common.textfiles import read_text
from ...rubric import OVERALL_SCORE, RUBRICS, About, Rubric, Sheet

BUILT_IN = {name: RUBRICS / f"{name}.toml" for name in ("paper", "likert")}
MAX_ASKED = 40
MAX_CHARACTERS = 100_000

_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,19}")
# Keys become columns beside these, in reports, exports and a judge's reply.
_RESERVED = {
    *(OVERALL_SCORE, "total", "winner", "choice", "comment", "flagged", "seconds", "run"),
    *("item", "level", "move", "prompt", "canvas", "text", "system", "rater", "excluded"),
    *("missing", "sample", "conflict", "pair"),
}

_Text = Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")]
_Name = Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[^\x00\n]*$")]
_Directive = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00<>]*$")]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Named(_Table):
    name: _Name = ""
    description: _Text = ""


class _Aspect(_Named):
    example: _Text = ""
    about: About = "whole"


class _Question(_Aspect):
    optional: bool = False


class _Conflict(_Aspect):
    points: int = Field(ge=1, le=100)
    guide: _Text = ""


class _Criterion(_Aspect):
    dimension: str = ""
    points: int | None = Field(None, ge=1, le=100)
    guide: _Text = ""
    scale: int | None = Field(None, ge=2, le=10)
    labels: list[_Name] | None = Field(None, min_length=2, max_length=10)
    zero_if: dict[str, int] = {}

    @model_validator(mode="after")
    def _has_one_range(self) -> Self:
        if bool(self.points) == bool(self.scale or self.labels):
            raise ValueError("give either points = 10, or a Likert scale such as scale = 5")
        if self.scale and self.labels and len(self.labels) not in (2, self.scale):
            raise ValueError(f"give {self.scale} labels, one for each step, or 2 for the ends")
        if not self.points and (self.guide or self.zero_if):
            raise ValueError("guide and zero_if go with points. A scale has labels")
        return self


class _Level(_Table):
    criteria: dict[str, _Criterion] = {}
    questions: dict[str, _Question] = {}
    aspects: dict[str, _Aspect] = {}
    conflict: dict[str, _Conflict] = {}
    adjusts: str = ""


class _Move(_Table):
    directive: _Directive = ""
    criteria: dict[str, _Criterion] = {}


def _short_for(field: str) -> BeforeValidator:
    return BeforeValidator(lambda row: {field: row} if isinstance(row, str) else row)


class _File(_Level):
    extends: Literal["paper"] | None = None
    name: _Name = ""
    question: _Text = ""
    instructions: _Text = ""
    margin: float = Field(0, ge=0, allow_inf_nan=False)
    totals_overrule: bool = False
    dimensions: dict[str, Annotated[_Named, _short_for("name")]] = {}
    levels: dict[Literal["L1", "L1-embed", "L1-include", "L2", "L3"], _Level] = {}
    styles: dict[_Name, _Directive] = {}
    moves: dict[_Name, Annotated[_Move, _short_for("directive")]] = {}


def read_rubric(source: Path | str) -> Rubric:
    """From a TOML file, the JSON that an export holds, or the name of a built-in rubric."""
    path = Path(source).expanduser()
    path = path if path.is_file() else BUILT_IN.get(str(source), path)
    text = read_text(path)
    try:
        tables = _parse(text)
        if tables.get("extends") == "paper":
            tables = _overlaid(_parse(read_text(BUILT_IN["paper"])), {"name": path.stem} | tables)
        return _checked({"name": path.stem[:80]} | tables)
    except InputError as error:
        raise InputError(f"{source}: {error} docs/rubric.md has an example.") from error


def check_stored(text: str) -> None:
    """For the rubric of a study that comes from elsewhere."""
    if text and _checked(tables := _parse(text)).tables != tables:
        raise InputError("its rubric is not as a study stores one.")


def with_directives(items: Sequence[Item], rubric: Rubric) -> list[Item]:
    """The items, with the rubric's own styles and moves written out as every system reads them."""

    def written(part: Part) -> Part:
        if isinstance(part, Anchor) and (own := rubric.own_directives.get(part.kind)):
            return replace(part, text=own.get(find_name(part.text, own) or "", part.text))
        return part

    def rewritten(item: Item) -> Item:
        parts = parse_canvas(item.canvas).parts
        changed = tuple(map(written, parts))
        return item if changed == parts else replace(item, canvas=str(Canvas(changed)))

    return list(map(rewritten, items) if any(rubric.own_directives.values()) else items)


def _parse(text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a rubric has at most {MAX_CHARACTERS:,} characters. Shorten it.")
    try:
        tables = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML or JSON: {error}.") from error
    if not tables:
        raise InputError("the rubric is empty. Add a table such as [criteria.fluency].")
    return tables


def _overlaid(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)]
    return base | own | {key: _overlaid(base[key], own[key]) for key in both}


def _checked(tables: dict[str, Any]) -> Rubric:
    try:
        file = _File.model_validate(tables)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from error
    for name, move in file.moves.items():
        if not move.directive and name not in MOVES:
            raise InputError(
                f'moves.{name} needs directive = "…", which says what to write. '
                f"The built-in moves are {', '.join(MOVES)}."
            )
    stored = file.model_dump(exclude_unset=True, exclude_none=True, exclude={"extends"})
    rubric = Rubric(json.dumps(stored, ensure_ascii=False))
    levels: list[_Level | _Move] = [file, *file.levels.values(), *file.moves.values()]
    for key, row in (found for level in levels for found in level.criteria.items()):
        if row.dimension and row.dimension not in file.dimensions:
            raise InputError(
                f"{key} is of the dimension {row.dimension!r}, which is not listed. "
                f'Add {row.dimension} = "Its name" under [dimensions].'
            )
    for sheet in rubric.sheets:
        _check_keys(sheet)
        _check_rules(sheet)
        if sheet.move and _ranges(sheet) != _ranges(rubric.sheet("L3")):
            raise InputError(
                f"moves.{sheet.move} may reword the criteria of L3, but must keep their keys, "
                "dimensions and ranges, since all moves are reported together."
            )
    return rubric


def _explain(fault: Any) -> str:
    where = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "extra_forbidden":
        fields = {*_File.model_fields, *_Criterion.model_fields, "optional", "directive"}
        close = get_close_matches(str(fault["loc"][-1]), fields - {fault["loc"][-1]}, 1)
        return f"{where} is not a field there. " + (f"Is it {close[0]}?" if close else "Remove it.")
    if fault["type"] in ("dict_type", "model_type"):
        return f"{where} must be a table with a key of its own, as [criteria.fluency] is."
    if fault["type"] == "string_pattern_mismatch":
        return f"{where} holds a character that it cannot have, such as < or a line break."
    message = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {message[0].lower()}{message[1:]}."


def _check_keys(sheet: Sheet) -> None:
    asked = [c.key for c in sheet.criteria + sheet.questions + sheet.conflict + sheet.aspects]
    if len(asked) > MAX_ASKED:
        raise InputError(f"it asks {len(asked)} things of an item, and the limit is {MAX_ASKED}.")
    own = {c.key for c in sheet.criteria if c.dimension == c.key}
    keys = asked + [dimension for dimension in sheet.dimensions if dimension not in own]
    folded = [key.casefold() for key in keys]
    for key in keys:
        if not _KEY.fullmatch(key):
            raise InputError(
                f"the key {key!r} must be a letter and up to 19 more letters, digits or "
                'underscores. Put the words that raters see in name = "…".'
            )
        if key.casefold() in _RESERVED:
            raise InputError(f"the key {key!r} names a column of the results. Use {key}_rating.")
        if folded.count(key.casefold()) > 1:
            raise InputError(f"the key {key!r} is used twice. Rename one.")


def _check_rules(sheet: Sheet) -> None:
    known = {c.key: c for c in sheet.criteria + sheet.questions}
    for rule in sheet.rules:
        on = known.get(rule.when)
        if not on or rule.when == rule.zeroes or not on.least <= rule.equals <= on.points:
            raise InputError(
                f"zero_if of {rule.zeroes} must name another criterion or question, and one of "
                "its scores."
            )
        if any(other.zeroes == rule.when for other in sheet.rules):
            raise InputError(f"zero_if of {rule.zeroes} names {rule.when}, which has one itself.")
    if (sheet.conflict or sheet.adjusts) and not (
        sheet.conflict and sheet.adjusts in sheet.dimensions
    ):
        raise InputError('a conflict table goes with adjusts = "KEY", the dimension it raises.')


def _ranges(sheet: Sheet) -> list[tuple[str, str, int, int]]:
    return [(c.key, c.dimension, c.least, c.points) for c in sheet.criteria]
