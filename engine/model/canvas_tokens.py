"""A canvas as tokens. Training and inference both build their sequences here."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ..canvas.items import check_prompt
from ..canvas.notation import Anchor, Canvas, Fixed, Gap, Part
from ..common.errors import InputError
from .vocabulary import Vocabulary

TAGS = {"literal": "LITERAL", "include": "LITERAL", "style": "STYLE", "discourse": "DISCOURSE"}


@dataclass(frozen=True)
class CanvasTokens:
    """`token_ids` has a mask at each open position; `spans` has one range for each part."""

    canvas: Canvas
    token_ids: list[int]
    start: int
    spans: list[range]
    notices: tuple[str, ...] = ()

    @property
    def gaps(self) -> list[range]:
        parts = zip(self.canvas.parts, self.spans, strict=True)
        return [span for part, span in parts if isinstance(part, Gap)]

    def gap_at(self, position: int) -> range | None:
        return next((gap for gap in self.gaps if position in gap), None)

    @property
    def anchors(self) -> list[int]:
        """The positions of every anchor, with its tags."""
        parts = zip(self.canvas.parts, self.spans, strict=True)
        return [position for part, span in parts if isinstance(part, Anchor) for position in span]

    @property
    def unrepeatable(self) -> list[int]:
        """The answer's positions, less the include anchors, whose words are meant to come again."""
        parts = zip(self.canvas.parts, self.spans, strict=True)
        spans = [
            s for part, s in parts if not (isinstance(part, Anchor) and part.kind == "include")
        ]
        return [position for span in spans for position in span]

    @property
    def ending(self) -> range:
        """Where the answer may end: the gap that nothing typed follows."""
        return self.spans[-1] if isinstance(self.canvas.parts[-1], Gap) else range(0)


def lay_out(
    vocabulary: Vocabulary,
    prompt: str,
    canvas: Canvas,
    *,
    tags: bool = True,
    directive_in_prompt: bool = False,
    cap: int = 1024,
) -> CanvasTokens:
    """With `directive_in_prompt`, hidden anchors are asked for in words, and have no tokens."""
    check_prompt(prompt)
    canvas.check_gaps(cap)
    told = [anchor for anchor in canvas.anchors if anchor.hidden and directive_in_prompt]
    demands = "".join(f" Then go on with {anchor.demand}." for anchor in told)
    token_ids = vocabulary.encode_prompt(prompt.strip() + demands)
    start = len(token_ids)
    typed = [
        [] if part in told else _encode_typed(vocabulary, canvas.parts, i, tags)
        for i, part in enumerate(canvas.parts)
    ]
    taken = start + sum(map(len, typed)) + len(vocabulary.closing_ids)
    wanted = [gap.tokens for gap in canvas.gaps]
    sizes = _fit_gaps(wanted, taken, cap)
    notices: tuple[str, ...] = ()
    if sizes != wanted:
        notices = (
            f"The gaps shrank from {sum(wanted)} to {sum(sizes)} tokens to fit the cap of {cap}.",
        )
    spans, next_size = [], iter(sizes)
    for part, ids in zip(canvas.parts, typed, strict=True):
        span = [vocabulary.mask_id] * next(next_size) if isinstance(part, Gap) else ids
        spans.append(range(len(token_ids), len(token_ids) + len(span)))
        token_ids += span
    return CanvasTokens(canvas, token_ids + vocabulary.closing_ids, start, spans, notices)


def encode_fill(vocabulary: Vocabulary, text: str, *, opens_answer: bool) -> list[int]:
    """The tokens of a gap's text. A space belongs to the token after it."""
    text = text.rstrip(" ")
    return vocabulary.encode(vocabulary.lead + text.lstrip() if opens_answer and text else text)


def starts_word(text: str) -> bool:
    """Whether a writer would put a space before this text."""
    first = text[:1]
    if not first or first.isspace() or is_unspaced(first):
        return False
    return unicodedata.category(first) not in ("Po", "Pe", "Pf", "Pd") or first in '"#@&*¿¡'


def is_unspaced(character: str) -> bool:
    """Whether the character is of a script that is written without spaces."""
    wide = unicodedata.east_asian_width(character) in "WF"
    return wide and unicodedata.category(character) != "So" and not "가" <= character <= "힣"


def _encode_typed(vocabulary: Vocabulary, parts: Sequence[Part], i: int, tags: bool) -> list[int]:
    part = parts[i]
    if isinstance(part, Gap):
        return []
    text = part.text
    if isinstance(part, Anchor):
        text = f"include: {' | '.join(part.phrases)}" if part.kind == "include" else part.directive
    before = [other for other in parts[:i] if other != Gap(0)]
    if starts_word(text) and not (before and isinstance(before[-1], Fixed)):
        text = (" " if before else vocabulary.lead) + text
    if isinstance(part, Anchor) and (tags or part.hidden):
        pieces = [f"<{TAGS[part.kind]}>", text, f"</{TAGS[part.kind]}>"]
        return [token for piece in pieces for token in vocabulary.encode(piece)]
    # A lone space before a mask is a token that models have hardly seen.
    gap_follows = i + 1 < len(parts) and isinstance(parts[i + 1], Gap) and parts[i + 1] != Gap(0)
    return vocabulary.encode(text.rstrip(" ") if gap_follows else text)


def _fit_gaps(wanted: list[int], taken: int, cap: int) -> list[int]:
    room, open_gaps = cap - taken, sum(size > 0 for size in wanted)
    if room < open_gaps:
        raise InputError(
            f"The prompt, anchors and fixed text take {taken} tokens, which leaves no room "
            f"for the gaps under the cap of {cap}. Shorten them."
        )
    if sum(wanted) <= room:
        return wanted
    exact = [size * room / sum(wanted) for size in wanted]
    sizes = [max(int(share), 1) if share else 0 for share in exact]
    while spare := room - sum(sizes):
        # Rounding left some room over, or keeping a token in every gap took too much.
        if spare > 0:
            sizes[max(range(len(sizes)), key=lambda i: exact[i] - sizes[i])] += 1
        else:
            sizes[sizes.index(max(sizes))] -= 1
    return sizes
