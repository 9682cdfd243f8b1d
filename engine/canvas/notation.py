"""The canvas notation: `{24}<literal>Bees dance.</literal>{24}`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, cast, get_args

from ..common.errors import InputError
from .styles_and_moves import MOVES, STYLES, find_name

AnchorKind = Literal["literal", "include", "style", "discourse"]
Level = Literal["L1-embed", "L1-include", "L2", "L3"]

LEVELS: dict[AnchorKind, Level] = {
    "literal": "L1-embed",
    "include": "L1-include",
    "style": "L2",
    "discourse": "L3",
}
MAX_CHARACTERS = 20_000

_KINDS = "|".join(get_args(AnchorKind))
_TAG_START = rf"</?(?:{_KINDS})(?![\w-])"
_SYNTAX = re.compile(
    rf"(?P<escape>\{{\{{|\{{<\}})|\{{\s*(?P<gap>[0-9]+)\s*\}}|(?P<bad_gap>\{{)"
    rf"|<(?P<open>{_KINDS})>|</(?P<close>{_KINDS})>|(?P<bad_tag>{_TAG_START})",
    re.IGNORECASE | re.ASCII,
)
_NEEDS_ESCAPE = re.compile(rf"(?={_TAG_START})<", re.IGNORECASE | re.ASCII)
_LIKE_A_TAG = re.compile(r"<\s*/?\s*([A-Za-z][\w-]{0,30})\s*>")


class CanvasError(InputError):
    """A fault in the notation. `position` is the index of the character at fault."""

    def __init__(self, reason: str, notation: str, position: int) -> None:
        self.reason = f"Canvas, character {position + 1}: {reason}"
        self.position = position
        start = max(0, position - 30)
        excerpt = re.sub(r"\s", " ", notation[start : position + 30])
        super().__init__(f"{self.reason}\n  {excerpt}\n  {' ' * (position - start)}^")


@dataclass(frozen=True)
class Gap:
    tokens: int


@dataclass(frozen=True)
class Fixed:
    text: str


@dataclass(frozen=True)
class Anchor:
    kind: AnchorKind
    text: str

    @property
    def level(self) -> Level:
        return LEVELS[self.kind]

    @property
    def hidden(self) -> bool:
        """Whether the anchor steers the answer without being part of it."""
        return self.kind != "literal"

    @property
    def name(self) -> str | None:
        """The named style or move, or None for free text and for L1."""
        return find_name(self.text, self._inventory)

    @property
    def directive(self) -> str:
        """What every system and every rater is told."""
        return self._inventory[self.name] if self.name else self.text

    @property
    def demand(self) -> str:
        """In words, what the anchor asks of the text from its place on."""
        if self.kind == "literal":
            return f'this exact text, word for word: "{self.text.strip()}"'
        if self.kind == "include":
            phrases = " and ".join(f'"{phrase}"' for phrase in self.phrases)
            return f"text that includes, word for word, {phrases}"
        if self.kind == "style":
            return f"text in this style: {self.directive}"
        return f"text that makes this move: {self.directive}"

    @property
    def phrases(self) -> list[str]:
        """What the text after an include anchor must hold."""
        return [phrase.strip() for phrase in self.text.split("|") if phrase.strip()]

    @property
    def is_empty(self) -> bool:
        return not (self.phrases if self.kind == "include" else self.text.strip())

    @property
    def _inventory(self) -> dict[str, str]:
        return {"style": STYLES, "discourse": MOVES}.get(self.kind, {})


Part = Gap | Fixed | Anchor


@dataclass(frozen=True)
class Canvas:
    parts: tuple[Part, ...]

    @property
    def anchors(self) -> list[Anchor]:
        return [part for part in self.parts if isinstance(part, Anchor)]

    @property
    def gaps(self) -> list[Gap]:
        return [part for part in self.parts if isinstance(part, Gap)]

    @property
    def level(self) -> Level | None:
        """The one level of the anchors, or None where there is none or they mix."""
        levels = {anchor.level for anchor in self.anchors}
        return levels.pop() if len(levels) == 1 else None

    def check_gaps(self, cap: int) -> None:
        if (widest := max(gap.tokens for gap in self.gaps)) > cap:
            raise InputError(f"A gap of {widest} tokens is above the cap of {cap}. Shorten it.")

    def __str__(self) -> str:
        return "".join(_write(part) for part in self.parts)


def parse_canvas(notation: str) -> Canvas:
    """Read the notation, or raise an error that points at the character at fault."""
    for part, position in _scan(notation):
        if isinstance(part, Anchor) and part.is_empty:
            reason = f"the <{part.kind}> anchor is empty. Give it some text, or remove it."
            raise CanvasError(reason, notation, position)
    canvas = Canvas(read_parts(notation))
    if not any(gap.tokens for gap in canvas.gaps):
        reason = "there is no gap for the model to write in. Add one, such as {24}."
        raise CanvasError(reason, notation, len(notation))
    return canvas


def read_parts(notation: str) -> tuple[Part, ...]:
    """The parts of a canvas that is still being written: it may lack a gap, or an anchor's text."""
    parts: list[Part] = []
    for part, _ in _scan(notation):
        if isinstance(part, Fixed) and parts and isinstance(parts[-1], Fixed):
            parts[-1] = Fixed(parts[-1].text + part.text)
        elif part != Fixed(""):
            parts.append(part)
    return tuple(parts)


def stray_tag_warning(notation: str) -> str | None:
    """About the first stretch of fixed text that looks like a tag, as a misspelt anchor does."""
    for part, _ in _scan(notation):
        if isinstance(part, Fixed) and (tag := _LIKE_A_TAG.search(part.text)):
            close = get_close_matches(tag[1].lower(), get_args(AnchorKind), 1)
            tags = ", ".join(f"<{kind}>" for kind in get_args(AnchorKind))
            advice = f"Did you mean <{close[0]}>?" if close else f"The anchors are {tags}."
            return f"{tag[0]} is not an anchor, so it counts as fixed text. {advice}"
    return None


def check_text(text: str, name: str) -> None:
    """Refuse text that is too long to be worth tokenizing, or that no tokenizer can read."""
    if not isinstance(text, str):
        raise InputError(f"The {name} must be text, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The {name} has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}. "
            "Shorten it."
        )
    if broken := re.search("[\ud800-\udfff]", text):
        raise InputError(
            f"Character {broken.start() + 1} of the {name} is not valid Unicode. Type it again."
        )


def _scan(notation: str) -> Iterator[tuple[Part, int]]:
    """Each part with its first character. Fixed text comes in pieces, cut at its escapes."""
    check_text(notation, "canvas")
    position = 0
    while match := _SYNTAX.search(notation, position):
        yield Fixed(notation[position : match.start()]), position
        position = match.end()
        if match["escape"]:
            yield Fixed(match["escape"][1]), match.start()
        elif match["gap"]:
            if len(match["gap"]) > 9:
                raise CanvasError("this gap is far too long. Shorten it.", notation, match.start())
            yield Gap(int(match["gap"])), match.start()
        elif match["open"]:
            anchor, position = _read_anchor(notation, match)
            yield anchor, match.start()
        else:
            raise CanvasError(_explain(match), notation, match.start())
    yield Fixed(notation[position:]), position


def _read_anchor(notation: str, opening: re.Match[str]) -> tuple[Anchor, int]:
    kind = cast(AnchorKind, opening["open"].lower())
    closing = re.compile(f"</{kind}>", re.IGNORECASE | re.ASCII).search(notation, opening.end())
    if not closing:
        reason = f"<{kind}> is never closed. Add </{kind}> after the anchor's text."
        raise CanvasError(reason, notation, opening.start())
    return Anchor(kind, notation[opening.end() : closing.start()]), closing.end()


def _explain(match: re.Match[str]) -> str:
    if match["close"]:
        return f"{match[0]} closes no anchor. Add <{match['close']}> before it, or remove it."
    if match["bad_tag"]:
        return f"the tag {match[0]} is not finished. Write {match[0]}>."
    return "a gap is a whole number in braces, such as {24}. For a plain brace, write {{."


def _write(part: Part) -> str:
    if isinstance(part, Gap):
        return f"{{{part.tokens}}}"
    if isinstance(part, Fixed):
        return _NEEDS_ESCAPE.sub("{<}", part.text.replace("{", "{{"))
    return f"<{part.kind}>{part.text}</{part.kind}>"
