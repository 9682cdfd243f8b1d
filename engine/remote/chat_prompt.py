"""A canvas in words, for a model that reads from left to right."""

from ..canvas.markers import MARKER
from ..canvas.notation import Anchor, Canvas, Fixed, Gap, Part

_CHARACTERS_PER_TOKEN = 4
_WORDS_PER_TOKEN = 0.75


def chat_prompt(prompt: str, canvas: Canvas) -> str:
    parts = [part for part in canvas.parts if _tokens(part) or isinstance(part, Anchor)]
    lines = [
        prompt,
        "",
        f"Write one continuous answer of about {words_in(*parts)} words, made of these parts "
        "in this order:",
        *(f"{number}. {_instruction(part, canvas)}" for number, part in enumerate(parts, 1)),
        "",
        "Give the answer alone, as plain text: no introduction, title, numbering, Markdown or "
        "remark on these instructions.",
    ]
    if count := len(canvas.anchors):
        lines[-1] += f" Write {MARKER} exactly {'once' if count == 1 else f'{count} times'}."
    return "\n".join(lines)


def percent_before(anchor: Anchor, canvas: Canvas) -> int:
    index = next(index for index, part in enumerate(canvas.parts) if part is anchor)
    return round(100 * sum(map(_tokens, canvas.parts[:index])) / sum(map(_tokens, canvas.parts)))


def words_in(*parts: Part) -> int:
    return max(1, round(sum(map(_tokens, parts)) * _WORDS_PER_TOKEN))


def _instruction(part: Part, canvas: Canvas) -> str:
    if isinstance(part, Gap):
        return f"About {words_in(part)} words of your own."
    if isinstance(part, Fixed):
        return f'This exact text: "{part.text.strip()}"'
    return (
        f"The marker {MARKER}, about {percent_before(part, canvas)}% of the way through. "
        f"It is a {'literal' if part.kind == 'include' else part.kind} anchor, "
        f"and what follows it is {part.demand}"
    )


def _tokens(part: Part) -> float:
    if isinstance(part, Gap):
        return part.tokens
    hidden = isinstance(part, Anchor) and part.hidden
    return 0 if hidden else len(part.text.strip()) / _CHARACTERS_PER_TOKEN
