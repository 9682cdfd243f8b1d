"""The canvas notation: `{24}<literal>Bees dance.</literal>{24}`."""

import re
from dataclasses import dataclass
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
_SYNTAX = re.compile(
    rf"(?P<brace>\{{\{{)|\{{\s*(?P<gap>[0-9]+)\s*\}}|(?P<bad_gap>\{{)"
    rf"|<(?P<open>{_KINDS})>|</(?P<close>{_KINDS})>|(?P<bad_tag></?(?:{_KINDS})(?![\w-]))",
    re.IGNORECASE | re.ASCII,
)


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
    check_text(notation, "canvas")
    parts: list[Part] = []
    position = 0
    while match := _SYNTAX.search(notation, position):
        _add_fixed(parts, notation[position : match.start()])
        position = match.end()
        if match["brace"]:
            _add_fixed(parts, "{")
        elif match["gap"]:
            if len(match["gap"]) > 9:
                raise CanvasError("this gap is far too long. Shorten it.", notation, match.start())
            parts.append(Gap(int(match["gap"])))
        elif match["open"]:
            anchor, position = _read_anchor(notation, match)
            parts.append(anchor)
        else:
            raise CanvasError(_explain(match), notation, match.start())
    _add_fixed(parts, notation[position:])
    canvas = Canvas(tuple(parts))
    if not any(gap.tokens for gap in canvas.gaps):
        reason = "there is no gap for the model to write in. Add one, such as {24}."
        raise CanvasError(reason, notation, len(notation))
    return canvas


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


def _read_anchor(notation: str, opening: re.Match[str]) -> tuple[Anchor, int]:
    kind = cast(AnchorKind, opening["open"].lower())
    closing = re.compile(f"</{kind}>", re.IGNORECASE | re.ASCII).search(notation, opening.end())
    if not closing:
        reason = f"<{kind}> is never closed. Add </{kind}> after the anchor's text."
        raise CanvasError(reason, notation, opening.start())
    anchor = Anchor(kind, notation[opening.end() : closing.start()])
    if not anchor.text.strip() or (kind == "include" and not anchor.phrases):
        reason = f"the <{kind}> anchor is empty. Give it some text, or remove it."
        raise CanvasError(reason, notation, opening.start())
    return anchor, closing.end()


def _explain(match: re.Match[str]) -> str:
    if match["close"]:
        return f"{match[0]} closes no anchor. Add <{match['close']}> before it, or remove it."
    if match["bad_tag"]:
        return f"the tag {match[0]} is not finished. Write {match[0]}>."
    return "a gap is a whole number in braces, such as {24}. For a plain brace, write {{."


def _add_fixed(parts: list[Part], text: str) -> None:
    if parts and isinstance(parts[-1], Fixed):
        parts[-1] = Fixed(parts[-1].text + text)
    elif text:
        parts.append(Fixed(text))


def _write(part: Part) -> str:
    if isinstance(part, Gap):
        return f"{{{part.tokens}}}"
    if isinstance(part, Fixed):
        return part.text.replace("{", "{{")
    return f"<{part.kind}>{part.text}</{part.kind}>"
