"""Tell a failed rewrite from a usable one.

The recognisers that score systems take no part: items that they had chosen would flatter
any model trained on those items.
"""

import re
from difflib import SequenceMatcher

from ...annotation.checks import prose
from ...annotation.checks.text_checks import text_checks
from ...engine.canvas.generation import Segment
from ...engine.canvas.notation import Anchor, AnchorKind, Canvas, Gap
from ...engine.canvas.styles_and_moves import MOVES, STYLES
from .cuts import CLOSING_MOVE, FUNCTION_WORDS

_WRAPPER = re.compile(r"</?continuation>|```\w*", re.I)
_COMMENT = re.compile(
    r"\A(?:(?:sure|certainly|of course|okay)[,!.]|here(?: is|['’]s) (?:an?|the|my|your)\b.*:)"
    r"|\b(?:rewrit(?:e|ten|ing)|continuation|as an AI|I(?:['’]m| am) sorry, but"
    r"|I can(?:not|['’]t) (?:help|assist))\b",
    re.I,
)
_NAMES = re.compile(rf"\b(?:{'|'.join([*STYLES, *MOVES, 'none'])})\b")
_NAMING = """<opening>
{before}
</opening>
<continuation>
{text}
</continuation>

Which of these best describes the continuation?
{choices}
- none: none of these

Reply with one name from the list, and nothing else."""


def tidy(reply: str, anchor: Anchor) -> str:
    """The reply without wrapping, as lines of verse or as one paragraph."""
    text = _WRAPPER.sub("", reply.encode(errors="ignore").decode()).strip()
    if quoted := re.fullmatch(r'["“]([^"“”]*)["”]', text):
        text = quoted[1]
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    return ("\n" if anchor.kind == "style" else " ").join(lines)


def find_fault(text: str, anchor: Anchor, prompt: str, before: str, plain: str) -> str | None:
    """What is plainly wrong with `text` as a rewrite of `plain`, which followed `before`."""
    words, plain_words, opening = prose.words(text), prose.words(plain), prose.words(before)
    if len(words) < 3:
        return "too short"
    if len(words) > 2 * len(plain_words) + 20:
        return "too long"
    segments = [Segment("anchor", anchor.text, anchor.kind, True), Segment("generated", text)]
    checks = text_checks(Canvas((anchor, Gap(1))), segments)
    labelled = prose.without_echo(text, anchor) != text
    copied = SequenceMatcher(None, opening, words, autojunk=False).find_longest_match().size
    faults = {
        "comments on the task": checks["tag_leak"] or labelled or _COMMENT.search(text),
        "unchanged": SequenceMatcher(None, plain_words, words, autojunk=False).ratio() > 0.85,
        "copies the opening": copied >= max(5, 0.8 * len(opening)),
        "repeats itself": checks["repetition"] > (0.5 if anchor.name == "parallelism" else 0.2),
        "unfinished": checks["truncated"] and anchor.kind == "discourse",
        "no question": anchor.name == CLOSING_MOVE and not text.rstrip("\"”'’").endswith("?"),
        "off the subject": not _stems(text) & _stems(f"{prompt} {before} {plain}"),
    }
    return next((fault for fault, found in faults.items() if found), None)


def naming_prompt(kind: AnchorKind, before: str, text: str) -> str:
    """Asks which style or move a passage has, without telling which was wanted."""
    inventory = STYLES if kind == "style" else MOVES
    choices = "\n".join(f"- {name}: {directive}" for name, directive in inventory.items())
    return _NAMING.format(before=before, text=text.strip(), choices=choices)


def named_in(reply: str) -> str | None:
    """The name that a reply gives, unless it gives several."""
    names = set(_NAMES.findall(re.sub("[_-]", " ", reply.casefold())))
    return names.pop() if len(names) == 1 else None


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:5] for word in prose.words(text) if word not in FUNCTION_WORDS}
