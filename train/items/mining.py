"""Find, by wording alone, the moves and styles that real answers already have."""

import re

# Rarest first: a sentence counts as the first move that it matches.
_MOVES = {
    "analogy": r"\b(akin to|analogous to|much like|(is|are|it's|acts?|works?) (just |a bit )?like"
    r" (an?|\w+ing)|similar to how|likened to|^Think of (it|this|them)|^Just (as|like))\b",
    "counterexample": r"^(However|But|Yet|Still|That said|Nevertheless)\b.*"
    r"\b(for (example|instance)|(cases?|instances?|situations?) (where|when|of|like)"
    r"|such as|not all)\b|\b(An|One|notable) exception\b"
    r"|\bexceptions?\b.*\b(such as|like|for example)\b",
    "rebuttal": r"^(Contrary to|In reality|Actually)\b|\b(misconception|myth|not necessarily"
    r"|(does not|doesn't) (necessarily )?(mean|imply|guarantee)"
    r"|(is|'s) not (always )?(true|the case))\b",
    "summary": r"^(In (short|summary|conclusion|essence|brief)|To (sum up|summari[sz]e)|Overall"
    r"|Ultimately|Essentially|All in all|In the end),",
    "parallelism": r"(?i:\b(?!the |an? )(\w+) [^,;]{3,40}[,;] \1 [^,;]{3,40}[,;] (and |or )?\1 )",
    "rhetorical question": r"^(But |So |And |After all, )?(?i:why|who|what|how|isn't|wouldn't"
    r"|shouldn't|doesn't|can|do|is|are|would|will)\b[^?\"]{15,}\?$",
    "hypothesis": r"^(Suppose|Imagine|What if|Let's say|Assuming|(For (example|instance), )?[Ii]f"
    r" [^,]+, [^,]*\b(would|could|might))\b",
    "transition": r"^(However|On the other hand|Conversely|In contrast|That said|Nevertheless),",
}
_STYLE_WORDS = {
    "haunting": "ghost ghosts gloom dread ruin ruins shadow shadows haunted phantom ghastly doom"
    " dark darkness black cold fear dim",
    "elegiac": "death mourn weep tears grave grief sorrow dead tomb farewell lament wept funeral",
    "nostalgic": "remember memory memories childhood ago years youth olden bygone vanished recall"
    " old once past days",
    "stoic": "plough toil harvest corn seasons labour patient furrow wheat sow reap soil barn"
    " field fields grain autumn winter work",
    "mystical": "holy prayer soul divine angels sacred eternal spirit altar pray heavenly",
    "tender": "kiss love lips darling dear beloved tender kisses arms sweetheart bosom",
    "serene": "calm peace quiet still silence tranquil hush serene rest peaceful gently",
    "jubilant": "joy rejoice glory hail triumph shout praise glad victory glorious sing cheer",
    "pastoral": "meadow meadows brook birds sunshine lambs blossoms sunny daisies bees stream"
    " green flowers spring",
    "whimsical": "funny hat tea jolly pig cat fat nose pie cake fairy fairies elves frog mouse"
    " merry laugh play dance fun tail toes little",
    "surreal": "dream dreams dreaming strange vision visions floating melt dreamed mist float"
    " sleep moon magic",
}
_SPARE_LINE_WORDS = 4


def find_move(sentence: str) -> str | None:
    return next((move for move, cue in _MOVES.items() if re.search(cue, sentence)), None)


def find_style(front: str, back: str) -> str | None:
    """A style that has at least two more of its words in the back than in the front."""
    front_words, back_words = (set(re.findall(r"\w+", text.lower())) for text in (front, back))
    for style, words in _STYLE_WORDS.items():
        cues = set(words.split())
        if len(cues & back_words) >= 2 + len(cues & front_words):
            return style
    if _words_per_line(back) <= _SPARE_LINE_WORDS < _words_per_line(front):
        return "minimalist"
    return None


def _words_per_line(text: str) -> float:
    return len(text.split()) / len(text.strip().splitlines())
