"""The ways to cut a real answer into a front, an anchor and a back."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

from graftlab.engine.canvas import Anchor
from graftlab.train.mining import find_move, find_style

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Dr|St|Ms|vs|Mt)\.)\s+(?=[A-Z\"])")
_CLEAN_SENTENCE = re.compile(r"[A-Z\"](?!.*(https?:|www\.|\n|[<>|{}\[\]])).{15,}[.!?]\"?", re.S)
# An answer cannot open with a word that points back.
_POINTS_BACK = re.compile(
    r"(It|Its|This|That|These|Those|They|Their|He|She|His|Her|However|But|And|Also|So|Then|Thus"
    r"|Additionally|Moreover|Furthermore|Another|Others?|Therefore|Similarly|Alternatively|Such"
    r"|Conversely|Finally|Lastly|Second(ly)?|Instead|For (example|instance)|On the other"
    r"|In (addition|contrast)|As a result|Third|Fourth|Fifth|Next)\b"
)
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the and or but of to in on at by for with from as is are was were be been being it"
        " its this that these those they their them you your we our i my he she his her which who"
        " when where while if so not no can could may might will would should has have had do does"
        " also such than then there into about more most some any other very",
    )
)


@dataclass(frozen=True)
class Cut:
    """The back carries the whitespace before it. An embedded anchor stands between the two."""

    front: str
    anchor: Anchor
    back: str

    @property
    def answer(self) -> str:
        return self.front + ("" if self.anchor.hidden else f" {self.anchor.text}") + self.back


def find_cuts(answer: str, max_words: int, rng: random.Random) -> Iterator[Cut]:
    """Every cut whose text has at most `max_words` words."""
    cuts = _verse_cuts(answer) if _is_verse(answer) else _prose_cuts(answer, max_words, rng)
    return (cut for cut in cuts if len(cut.answer.split()) <= max_words)


def _prose_cuts(answer: str, max_words: int, rng: random.Random) -> Iterator[Cut]:
    sentences = [re.sub(" +", " ", sentence) for sentence in _SENTENCE_END.split(answer)]
    clean = [bool(_CLEAN_SENTENCE.fullmatch(sentence)) for sentence in sentences]
    opening = sentences[: (*clean, False).index(False)]
    while len(" ".join(opening).split()) > max_words:
        opening.pop()
    yield from _literal_cuts(opening, rng)
    for i in range(1, len(sentences)):
        if move := find_move(sentences[i]):
            yield from _move_cuts(sentences, clean, i, Anchor("discourse", move), max_words)


def _literal_cuts(sentences: list[str], rng: random.Random) -> Iterator[Cut]:
    for i in range(1, len(sentences)):
        front, back = " ".join(sentences[:i]), " " + " ".join(sentences[i:])
        if rest := sentences[i + 1 :]:
            yield Cut(front, Anchor("literal", sentences[i]), " " + " ".join(rest))
        fresh = [m[0] for m in _phrases(back, 1, 3) if m[0].lower() not in front.lower()]
        if fresh:
            phrases = sorted(
                rng.sample(fresh, min(len(fresh), rng.choice((1, 2, 2)))), key=back.find
            )
            short = len(sentences[i].split()) <= 12 and rng.random() < 0.2
            yield Cut(
                front, Anchor("include", sentences[i] if short else " | ".join(phrases)), back
            )
    text = " ".join(sentences)
    inner = [m for m in _phrases(text, 2, 6) if m.start() > 40 and m.end() < len(text) - 40]
    if inner and rng.random() < 0.3:
        match = rng.choice(inner)
        yield Cut(text[: match.start() - 1], Anchor("literal", match[0]), text[match.end() :])


def _phrases(text: str, shortest: int, longest: int) -> Iterator[re.Match[str]]:
    """Runs of whole words that start and end on a content word, without overlap."""
    content = rf"(?!(?i:{'|'.join(sorted(_FUNCTION_WORDS))})\b)[A-Za-z][\w'-]{{2,}}"
    middle = rf"(?: [\w'-]+){{0,{longest - 2}}} {content}"
    pattern = rf"(?<= ){content}(?:{middle}){'?' if shortest == 1 else ''}(?![\w'’-])"
    return (match for match in re.finditer(pattern, text) if len(match[0]) >= 7)


def _move_cuts(
    sentences: list[str], clean: list[bool], i: int, anchor: Anchor, max_words: int
) -> Iterator[Cut]:
    """The longest run of sentences around the move that fits and can open an answer."""
    ends_answer = anchor.name in ("summary", "rhetorical question")
    for first in range(max(0, i - 4), i):
        for end in (i + 1,) if ends_answer else (i + 2, i + 1):
            fits = len(" ".join(sentences[first:end]).split()) <= max_words
            opens = first == 0 or not _POINTS_BACK.match(sentences[first])
            if fits and opens and all(clean[first:end]) and "?" not in "".join(sentences[first:i]):
                yield Cut(" ".join(sentences[first:i]), anchor, " " + " ".join(sentences[i:end]))
                return


def _is_verse(answer: str) -> bool:
    lines = [line for line in answer.splitlines() if line.strip()]
    verse = [line for line in lines if re.match(r"[\"']?[A-Z][^:]{5,70}:?$", line)]
    run_on = [line for line in lines if line.endswith((",", ";"))]
    return len(lines) >= 8 and len(verse) >= 0.9 * len(lines) and len(run_on) >= len(lines) / 5


def _verse_cuts(answer: str) -> Iterator[Cut]:
    lines = [line.strip() for line in answer.splitlines() if line.strip()]
    starts = [0] + [i + 1 for i, line in enumerate(lines) if line.endswith((".", "!", "?"))]
    for start in starts:
        for end in (end for end in starts if 4 <= end - start <= 6):
            middle = (start + end) // 2
            if lines[middle - 1][-1].isalnum():
                continue
            front, back = "\n".join(lines[start:middle]), "\n" + "\n".join(lines[middle:end])
            if style := find_style(front, back):
                yield Cut(front, Anchor("style", style), back)
