"""Automatic measures of an answer's form. None of them says whether it is true or good."""

import re
from collections.abc import Sequence

from graftlab.engine.canvas import Canvas
from graftlab.engine.generation import Segment, visible_text
from graftlab.engine.layout import TAGS

_NEW_TURN = re.compile(r"\b(Question|Answer|Q|A) ?\d*:")
_TAG = re.compile(rf"</?\w+>|</|\||{'|'.join(sorted(set(TAGS.values())))}")
_SENTENCE = re.compile(r"\S.*?(?:[.!?][\"')]*(?=\s|$)|$)", re.M)


def stays_one_answer(canvas: Canvas, segments: Sequence[Segment]) -> bool:
    """No new question or turn, and no tag or directive copied out."""
    written = "\n".join(segment.text for segment in segments if segment.kind == "generated")
    may_ask = any(a.name == "rhetorical question" or a.kind == "style" for a in canvas.anchors)
    echoes = [
        f"include: {anchor.phrases[0]}" if anchor.kind == "include" else anchor.directive[:24]
        for anchor in canvas.anchors
        if anchor.hidden
    ]
    return not (
        _NEW_TURN.search(written)
        or _TAG.search(written)
        or ("?" in written and not may_ask)
        or any(echo.casefold() in written.casefold() for echo in echoes)
    )


def repeated_trigrams(text: str) -> float:
    words = re.findall(r"\w+", text.casefold())
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0


def holds_phrases(canvas: Canvas, segments: Sequence[Segment]) -> bool | None:
    """Whether the text after each include anchor holds its phrases. None without one."""
    indices = [i for i, segment in enumerate(segments) if segment.kind == "anchor"]
    found = [
        phrase.casefold() in visible_text(segments[i:]).casefold()
        for i, anchor in zip(indices, canvas.anchors, strict=True)
        if anchor.kind == "include"
        for phrase in anchor.phrases
    ]
    return all(found) if found else None


def edge_sentences(segments: Sequence[Segment]) -> list[str]:
    """The sentences that hold the last character before each anchor and the first after it."""
    text, edges = visible_text(segments), set()
    for i, segment in enumerate(segments):
        if segment.kind == "anchor":
            edges.add(len(visible_text(segments[:i]).rstrip()) - 1)
            edges.add(len(text) - len(visible_text(segments[i + 1 :]).lstrip()))
    sentences = _SENTENCE.finditer(text)
    return [s[0] for s in sentences if any(s.start() <= edge < s.end() for edge in edges)]
