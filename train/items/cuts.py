"""The ways to cut a real answer into the texts of gaps, with anchors between them."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ...engine.canvas.notation import Anchor
from .corpora import Source
from .mining import find_move, find_style

# No anchor follows this move, since it ends an answer.
CLOSING_MOVE = "rhetorical question"

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Dr|St|Ms|vs|Mt)\.)\s+(?=[A-Z\"])")
_CLEAN_SENTENCE = re.compile(r"[A-Z\"](?!.*(https?:|www\.|\n|[<>|{}\[\]])).{15,}[.!?]\"?", re.S)
# An answer cannot open with a word that points back.
_POINTS_BACK = re.compile(
    r"(It|Its|This|That|These|Those|They|Their|He|She|His|Her|However|But|And|Also|So|Then|Thus"
    r"|Additionally|Moreover|Furthermore|Another|Others?|Therefore|Similarly|Alternatively|Such"
    r"|Conversely|Finally|Lastly|Second(ly)?|Instead|For (example|instance)|On the other"
    r"|In (addition|contrast)|As a result|Third|Fourth|Fifth|Next)\b"
)
FUNCTION_WORDS = frozenset(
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
    """An anchor stands between each two fills. A fill carries the whitespace before it.

    `plain` holds the fills as they were before a rewrite.
    """

    fills: tuple[str, ...]
    anchors: tuple[Anchor, ...]
    plain: tuple[str, ...] | None = None

    @property
    def answer(self) -> str:
        shown = ("" if anchor.hidden else f" {anchor.text}" for anchor in self.anchors)
        return self.fills[0] + "".join(map(str.__add__, shown, self.fills[1:]))

    def around(self, place: int) -> tuple[str, str]:
        """All that is written before the anchor at `place`, and the fill after it."""
        return Cut(self.fills[: place + 1], self.anchors[:place]).answer, self.fills[place + 1]

    def span(self) -> tuple[str, str, str]:
        """For one anchor: the text before it, the text that it governs, and what may follow."""
        (front, back), [anchor] = self.fills, self.anchors
        if not anchor.hidden:
            return front, f" {anchor.text}", back
        if anchor.kind == "include" and (end := _SENTENCE_END.search(back)):
            return front, back[: end.start()], back[end.start() :]
        return front, back, self.plain[-1] if self.plain else ""


Candidate = tuple[Source, Cut]


def literal_cuts(answer: str, anchors: int, max_words: int, rng: random.Random) -> Iterator[Cut]:
    """L1 cuts of the opening of a prose answer."""
    sentences = _opening(answer, max_words)
    for places in _places(len(sentences), anchors, rng):
        fills = _join(sentences, places, " ")
        wanted = [_include(sentences[i], " ".join(sentences[:i]), rng) for i in places]
        if all(wanted):
            yield Cut(fills, tuple(Anchor("include", text) for text in wanted))
        edges = [edge for i in places for edge in (i, i + 1)]
        if edges[-1] < len(sentences) and len(set(edges)) == len(edges):
            embedded = tuple(Anchor("literal", sentences[i]) for i in places)
            yield Cut(_join(sentences, edges, " ")[::2], embedded)
    if anchors > 1 or rng.random() < 0.3:
        yield from _phrase_cuts(" ".join(sentences), anchors, rng)


def mined_cuts(answer: str, max_words: int) -> Iterator[Cut]:
    """L2 and L3 cuts, of one anchor, whose back already has a style or makes a move."""
    if _is_verse(answer):
        for lines in _stanzas(answer, 4, 6):
            front, back = _join(lines, [len(lines) // 2], "\n")
            if not front[-1].isalnum() and (style := find_style(front, back)):
                yield Cut((front, back), (Anchor("style", style),))
        return
    sentences, clean = _sentences(answer)
    for i in range(1, len(sentences)):
        if move := find_move(sentences[i]):
            yield from _move_cuts(sentences, clean, i, Anchor("discourse", move), max_words)


def plain_cuts(answer: str, anchors: int, max_words: int, rng: random.Random) -> Iterator[Cut]:
    """L2 cuts of verse and L3 cuts of prose, whose anchors are still to be named and obeyed."""
    if _is_verse(answer):
        fitting = (s for s in _stanzas(answer, 4, 60) if len(" ".join(s).split()) <= max_words)
        units, anchor, space = max(fitting, key=len, default=[]), Anchor("style", ""), "\n"
    else:
        units, anchor, space = _opening(answer, max_words), Anchor("discourse", ""), " "
    for places in _places(len(units), anchors, rng):
        fills = _join(units, places, space)
        yield Cut(fills, (anchor,) * anchors, fills)


def _places(units: int, anchors: int, rng: random.Random) -> Iterator[list[int]]:
    """Before which units the anchors go: each place for the first, the others at random."""
    for first in range(1, units - anchors + 1):
        yield [first, *sorted(rng.sample(range(first + 1, units), anchors - 1))]


def _join(units: list[str], places: list[int], space: str) -> tuple[str, ...]:
    runs = pairwise([0, *places, len(units)])
    return tuple((space if start else "") + space.join(units[start:end]) for start, end in runs)


def _sentences(answer: str) -> tuple[list[str], list[bool]]:
    sentences = [re.sub(" +", " ", sentence) for sentence in _SENTENCE_END.split(answer)]
    return sentences, [bool(_CLEAN_SENTENCE.fullmatch(sentence)) for sentence in sentences]


def _opening(answer: str, max_words: int) -> list[str]:
    """The first clean sentences, as many as fit. Verse has none."""
    sentences, clean = _sentences(answer)
    opening = [] if _is_verse(answer) else sentences[: (*clean, False).index(False)]
    while len(" ".join(opening).split()) > max_words:
        opening.pop()
    return opening


def _include(sentence: str, before: str, rng: random.Random) -> str:
    """Phrases of the sentence that the text before it lacks, or all of a short sentence."""
    if len(sentence.split()) <= 12 and rng.random() < 0.2:
        return sentence
    fresh = {m[0]: None for m in _phrases(f" {sentence}", 1, 3) if m.start() > 1}
    phrases = [phrase for phrase in fresh if phrase.lower() not in before.lower()]
    chosen = rng.sample(phrases, min(len(phrases), rng.choice((1, 1, 2, 2, 2, 3))))
    return " | ".join(sorted(chosen, key=phrases.index))


def _phrase_cuts(text: str, anchors: int, rng: random.Random) -> Iterator[Cut]:
    inner = [m for m in _phrases(text, 2, 6) if m.start() > 40 and m.end() < len(text) - 40]
    if len(inner) < anchors:
        return
    matches = sorted(rng.sample(inner, anchors), key=re.Match.start)
    edges = [0, *(edge for m in matches for edge in (m.start() - 1, m.end())), len(text)]
    fills = tuple(text[start:end] for start, end in list(pairwise(edges))[::2])
    if min(map(len, fills)) >= 12:
        yield Cut(fills, tuple(Anchor("literal", match[0]) for match in matches))


def _phrases(text: str, shortest: int, longest: int) -> Iterator[re.Match[str]]:
    """Runs of whole words that start and end on a content word, without overlap."""
    content = rf"(?!(?i:{'|'.join(sorted(FUNCTION_WORDS))})\b)[A-Za-z][\w'-]{{2,}}"
    middle = rf"(?: [\w'-]+){{0,{longest - 2}}} {content}"
    pattern = rf"(?<= ){content}(?:{middle}){'?' if shortest == 1 else ''}(?![\w'’-])"
    return (match for match in re.finditer(pattern, text) if len(match[0]) >= 7)


def _move_cuts(
    sentences: list[str], clean: list[bool], i: int, anchor: Anchor, max_words: int
) -> Iterator[Cut]:
    """The longest run of sentences around the move that fits and can open an answer."""
    ends_answer = anchor.name in ("summary", CLOSING_MOVE)
    for first in range(max(0, i - 4), i):
        for end in (i + 1,) if ends_answer else (i + 2, i + 1):
            fits = len(" ".join(sentences[first:end]).split()) <= max_words
            opens = first == 0 or not _POINTS_BACK.match(sentences[first])
            if fits and opens and all(clean[first:end]) and "?" not in "".join(sentences[first:i]):
                yield Cut(_join(sentences[first:end], [i - first], " "), (anchor,))
                return


def _is_verse(answer: str) -> bool:
    lines = [line for line in answer.splitlines() if line.strip()]
    verse = [line for line in lines if re.match(r"[\"']?[A-Z][^:]{5,70}:?$", line)]
    run_on = [line for line in lines if line.endswith((",", ";"))]
    return len(lines) >= 8 and len(verse) >= 0.9 * len(lines) and len(run_on) >= len(lines) / 5


def _stanzas(answer: str, fewest: int, most: int) -> Iterator[list[str]]:
    """Runs of lines that hold whole sentences."""
    lines = [line.strip() for line in answer.splitlines() if line.strip()]
    starts = [0] + [i + 1 for i, line in enumerate(lines) if line.endswith((".", "!", "?"))]
    return (lines[start:end] for start in starts for end in starts if fewest <= end - start <= most)
