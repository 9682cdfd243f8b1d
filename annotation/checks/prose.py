"""What of an answer counts as the system's own prose: no echo, no copy and no cue word."""

import re
from collections.abc import Iterable, Sequence

from ...engine.canvas.generation import Segment, visible_text
from ...engine.canvas.notation import Anchor
from ...engine.canvas.styles_and_moves import MOVES, STYLES

Span = tuple[int, int]

WORD = re.compile(r"\w+(?:['’]\w+)*")
TAG = re.compile(r"</?\w+>|</|\||LITERAL|STYLE|DISCOURSE")
_TAGGED = re.compile(r"<(?:literal|include|style|discourse)>.*?(?:</\w*>?|$)", re.I | re.M)
_SENTENCE = re.compile(r"\S.*?(?:[.!?][\"')]*(?=\s|$)|$)", re.M)
_LABEL = re.compile(rf"\b(?:{'|'.join([*MOVES, *STYLES])})\s*:", re.I)
_SUFFIX = re.compile(r"(?<=\w{3})(?:ful|ness|ing|ed|ly|s|e|y|['’]s){1,3}$")
_CONNECTIVES = """
    all in all|all told|also|alternatively|although|altogether|and|as a result|as an analogy
    |as with|assume|assuming|at the same time|besides|beyond that|briefly|but|by analogy|by contrast
    |consider|conversely|even so|finally|for example|for instance|furthermore|granted
    |having said that|hence|however|hypothetically|if|imagine|in a nutshell|in brief|in conclusion
    |in contrast|in essence|in fact|in other words|in short|in sum|in summary|in the end
    |in the same way|it is like|it's like|just as|just like|let us|let's|like|likewise|meanwhile
    |moreover|much as|much like|nevertheless|nonetheless|now|on the contrary|on the other hand
    |on the whole|overall|perhaps|picture|say|similarly|so|still|suppose|supposing|take|that
    |that said|then|therefore|think of it as|think of it like|think of|this is like|though|thus
    |to conclude|to sum up|to summarise|to summarize|ultimately|what if|whereas|while|yet
"""
_LONGEST_FIRST = sorted((c.strip() for c in _CONNECTIVES.split("|")), key=len, reverse=True)
_OPENING = re.compile(
    rf"\W*(?:(?:[\w'’]+ ){{0,3}}[\w'’]+[,:]\s)?\W*(?:(?:{'|'.join(_LONGEST_FIRST)})\b(?!['’])\W*)*",
    re.I,
)
_COPIED_RUN, _ECHOED_RUN = 3, 4


def words(text: str) -> list[str]:
    return WORD.findall(text.casefold().replace("’", "'"))


def sentences(text: str) -> list[Span]:
    return [sentence.span() for sentence in _SENTENCE.finditer(text)]


def find_phrase(text: str, phrase: str) -> list[Span]:
    """Each place that has its whole words in order, whatever the case and punctuation."""
    folded, wanted = text.casefold(), words(phrase)
    spans = []
    if not (wanted and phrase.isascii()):  # Some scripts have no spaces between their words.
        spans = [found.span() for found in re.finditer(re.escape(phrase.casefold()), folded)]
    if wanted and not spans:
        found = list(WORD.finditer(folded.replace("’", "'")))
        runs = (found[i : i + len(wanted)] for i, word in enumerate(found) if word[0] == wanted[0])
        spans = [(r[0].start(), r[-1].end()) for r in runs if [word[0] for word in r] == wanted]
    # Folding makes two characters of some, such as ß.
    origins = [i for i, character in enumerate(text) for _ in character.casefold()]
    return [(origins[start], origins[end - 1] + 1) for start, end in spans]


def written(segments: Iterable[Segment]) -> str:
    return "\n".join(segment.text for segment in segments if segment.kind == "generated")


def passages(segments: Sequence[Segment]) -> list[str]:
    """What the system wrote after each anchor, up to the next that has text before it."""
    found = []
    for i, segment in enumerate(segments):
        if segment.kind == "anchor":
            after: list[Segment] = []
            for later in segments[i + 1 :]:
                if later.kind == "anchor" and written(after).strip():
                    break
                after.append(later)
            found.append(written(after))
    return found


def edge_sentences(segments: Sequence[Segment]) -> list[Span]:
    """The sentences that hold the last character before each anchor and the first after it."""
    text, edges = visible_text(segments), set()
    for i, segment in enumerate(segments):
        if segment.kind == "anchor":
            edges.add(len(visible_text(segments[:i]).rstrip()) - 1)
            edges.add(len(text) - len(visible_text(segments[i + 1 :]).lstrip()))
    return [(a, b) for a, b in sentences(text) if any(a <= edge < b for edge in edges)]


def without_echo(text: str, anchor: Anchor) -> str:
    """The text less tagged stretches, sentences that hold a piece of a tag, and the directive."""
    text = _TAGGED.sub("\n", text)
    marks = [TAG, *([include_echo(anchor)] if anchor.kind == "include" else [])]
    text = cut(
        text, [(a, b) for a, b in sentences(text) if any(m.search(text[a:b]) for m in marks)]
    )
    if anchor.kind in ("style", "discourse"):
        text = _LABEL.sub("", cut(text, directive_echoes(text, anchor)))
    return text.strip()


def tags(text: str) -> list[Span]:
    return [found.span() for pattern in (_TAGGED, TAG) for found in pattern.finditer(text)]


def include_echo(anchor: Anchor) -> re.Pattern[str]:
    return re.compile(rf"\binclude\s*:\s*{re.escape(anchor.phrases[0])}", re.I)


def directive_echoes(text: str, anchor: Anchor) -> list[Span]:
    return _runs(text, [anchor.directive], _ECHOED_RUN, repeats=False)


def copied(text: str, sources: Iterable[str]) -> list[Span]:
    """Every run of three words that stands in a source, or earlier in the text."""
    return _runs(text, sources, _COPIED_RUN, repeats=True)


def without_words(text: str, unwanted: Iterable[str]) -> str:
    """The text less these words, with their common endings."""
    stems = {_stem(word) for word in unwanted}
    return cut(text, [w.span() for w in WORD.finditer(text) if _stem(w[0]) in stems])


def without_connective(text: str) -> str:
    """The text less an opening of up to four words before a comma or colon, and listed cues."""
    return _OPENING.sub("", text, count=1)


def cut(text: str, spans: Iterable[Span]) -> str:
    dropped = {i for start, end in spans for i in range(start, end)}
    return re.sub(" +", " ", "".join(c for i, c in enumerate(text) if i not in dropped))


def _stem(word: str) -> str:
    return _SUFFIX.sub("", word.casefold()[:40])


def _runs(text: str, sources: Iterable[str], length: int, *, repeats: bool) -> list[Span]:
    seen = set()
    for source in map(words, sources):
        seen |= {tuple(source[i : i + length]) for i in range(len(source) - length + 1)}
    found, spans = list(WORD.finditer(text)), []
    for i in range(len(found) - length + 1):
        run = tuple(word[0].casefold().replace("’", "'") for word in found[i : i + length])
        if run in seen:
            spans.append((found[i].start(), found[i + length - 1].end()))
        elif repeats:
            seen.add(run)
    return spans
