"""Give a chat model's reply the form of any other output. No word is ever added to it."""

import re
from itertools import accumulate, count

from ..canvas.generation import Generation
from ..canvas.markers import MARKER, segments_at, split_at_markers
from ..canvas.notation import Anchor, Canvas, Gap
from ..common.textfiles import with_newlines
from .chat_prompt import words_in

# How far an answer may run past the canvas's length. A diffusion model cannot pass it at all.
LENGTH_SLACK = 1.5

_LOOSE_MARKER = re.compile(r"\[\[?\s*anchor[ _#-]*\d*\s*\]\]?", re.IGNORECASE)
_CLOSING_MARKER = re.compile(r"\[\[?\s*/\s*anchor[ _#-]*\d*\s*\]\]?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)]*(?=\s|\Z)|[。！？]|(?<=\S)(?=\n)")
_CHATTER = [
    (r"\A\s*(?:sure|certainly|of course|absolutely|okay|great question)!\s*", ""),
    (r"\A\s*(?:[a-z ]{2,9}[,.] )?here(?:['’]s| is) (?:an?|the|my|your) [^\n\[]*:\s*\n", ""),
    (r"\A\s*(?:here(?:['’]s| is) (?:an?|the|my|your) )?(?:answer|response): *", ""),
    (r"\n\n(?:let me know|i hope (?:this|that)|would you like me|\(?word count)[^\n\[]*\s*\Z", ""),
]
_MARKDOWN = [
    (r"^ *(?:```\w*|[-*_=]{3,}) *$\n?", ""),
    (r"\A\s*(?:#{1,6} [^\n\[]*|\*\*[^\n\[*.]*\*\*) *\n(?=\s*\S)", ""),  # a title
    (r"^ *(?:#{1,6}|>|[-*+•]|\d{1,2}[.)]) +", ""),
    (r"(?<![\w*])(\*{1,3}|_{1,3}|`)(?=[^\s*_])([^\n]{1,500}?)(?<=\S)\1(?![\w*])", r"\2"),
    (r"\[([^\[\]\n]+)\]\(https?://[^)\s]*\)", r"\1"),
    (r"(?<![ \t])[ \t]+$", ""),
    (r"\n{3,}", "\n\n"),
]


def to_generation(reply: str, canvas: Canvas) -> Generation:
    """An anchor has a segment only where its place is known, and shows only what was written."""
    plain = _plain(reply, canvas)
    pieces = split_at_markers(plain)
    text = "".join(pieces)
    places = _places(text, list(accumulate(map(len, pieces[:-1]))), canvas.anchors)
    kept = _shortened(text, places, canvas)
    notices = {
        "Markdown or a remark around the answer was removed.": plain.split() != reply.split(),
        "The anchors' markers were missing, or too many.": places is None,
        "The answer was shortened to the canvas's length.": kept.split() != text.split(),
    }
    return Generation(
        tuple(segments_at(kept, places or [], canvas.anchors)),
        notices=tuple(notice for notice, applies in notices.items() if applies),
    )


def _required(canvas: Canvas) -> list[str]:
    """The texts that an answer must hold as they were typed."""
    texts = []
    for part in canvas.parts:
        if isinstance(part, Anchor) and part.hidden:
            texts += part.phrases if part.kind == "include" else []
        elif not isinstance(part, Gap) and part.text.strip():
            texts.append(part.text.strip())
    return texts


def _plain(reply: str, canvas: Canvas) -> str:
    text = _LOOSE_MARKER.sub(MARKER, _CLOSING_MARKER.sub("", with_newlines(reply)))
    # A required text may itself look like Markdown or chatter, so it is set aside meanwhile.
    unused = (f"[{chr(code)}]" for code in count(0xF0000) if chr(code) not in reply)
    aside = dict(zip(unused, sorted(_required(canvas), key=len, reverse=True), strict=False))
    for stand_in, required in aside.items():
        whole = rf"(?<![^\W_]){re.escape(required)}(?![^\W_]|\]\])"
        text = re.sub(whole, stand_in, text)
    for pattern, replacement in _CHATTER + _MARKDOWN:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE | re.MULTILINE)
    text = re.sub(r'\A\s*["“]([^"“”]*)["”]\s*\Z', r"\1", text)
    for stand_in, required in aside.items():
        # The prompt quotes a literal, and its quotation marks are no part of it.
        text = re.sub(rf'(?<=ANCHOR\]\])(\s*)["“]({re.escape(stand_in)})["”]', r"\1\2", text)
        text = text.replace(stand_in, required)
    return re.sub(rf"(?<=[a-z.,;:!?]){re.escape(MARKER)}(?=[A-Za-z])", f" {MARKER}", text).strip()


def _places(text: str, marked: list[int], anchors: list[Anchor]) -> list[int] | None:
    """A literal that is there shows its own place, whatever the markers say."""
    places, start = [], 0
    for index, anchor in enumerate(anchors):
        marker = marked[index] if len(marked) == len(anchors) else None
        literal = "" if anchor.hidden else anchor.text.strip()
        found = re.compile(re.escape(literal)).finditer(text, start) if literal else ()
        if distances := [(abs(match.start() - (marker or 0)), match.start()) for match in found]:
            places.append(min(distances)[1])
            start = places[-1] + len(literal)
        elif marker is not None and marker >= start:
            places.append(start := marker)
        else:
            return None
    return places


def _shortened(text: str, places: list[int] | None, canvas: Canvas) -> str:
    """Drop whole sentences from the end, but never a required text or an anchor's own share."""
    start, parts = 0, canvas.parts
    if places:
        last = max(index for index, part in enumerate(parts) if isinstance(part, Anchor))
        start, parts = places[-1], parts[last:]
    limit = max(
        _after_words(text, 0, LENGTH_SLACK * words_in(*canvas.parts)),
        _after_words(text, start, words_in(*parts)),
    )
    if limit == len(text):
        return text
    found = (re.compile(re.escape(each), re.I).search(text, start) for each in _required(canvas))
    needed = [match.end() for match in found if match]
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    ends = [end for end in ends if end >= max([start + 1, *needed])] or [len(text)]
    return text[: max((end for end in ends if end <= limit), default=ends[0])]


def _after_words(text: str, start: int, words: float) -> int:
    ends = [match.end() for match in re.compile(r"\S+").finditer(text, start)]
    return ends[int(words) - 1] if len(ends) > words else len(text)
