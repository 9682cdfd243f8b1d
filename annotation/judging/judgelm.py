"""JudgeLM's format for grading a single answer: one score from 1 to 10, and no rubric.

The model was fine-tuned on these exact words, so they are quoted from JudgeLM (Zhu, Wang and
Wang, ICLR 2025; github.com/baaivision/JudgeLM, judgelm/llm_judge/common.py; Apache License 2.0).
"""

import re
from functools import partial

from ...engine.canvas.notation import Anchor, Canvas, Gap, parse_canvas
from ...engine.remote.endpoint import Query
from ..rubric import OVERALL_SCORE, check_overall
from ..storage.schema import Output, StudyItem
from .prompts import Question, Scored, constraints, inert

_TEMPLATE = (
    "You are a helpful and precise assistant for checking the quality of the answer.\n"
    "[Question]\n{question}\n\n{reference}"
    "[The Start of Assistant 1's Answer]\n{first}\n\n[The End of Assistant 1's Answer]\n\n"
    "[The Start of Assistant 2's Answer]\n{second}\n\n[The End of Assistant 2's Answer]\n\n"
    "[System]\nWe would like to request your feedback on the performance of two AI assistants in "
    "response to the user question displayed above.\nPlease rate the helpfulness, relevance, "
    "accuracy, level of details of their responses. Each assistant receives an overall score on a "
    "scale of 1 to 10, where a higher score indicates better overall performance.\nPlease first "
    "output a single line containing only two values indicating the scores for Assistant 1 and 2, "
    "respectively. The two scores are separated by a space. In the subsequent line, please "
    "provide a comprehensive explanation of your evaluation, avoiding any potential bias and "
    "ensuring that the order in which the responses were presented does not affect your "
    "judgment.\n\n### Response:{given}"
)
_TEMPERATURE = 0.2
_SCORE = r"[0-9]{1,2}(?:\.[0-9]+)?"
_HEADING = re.compile(r"\[(?=The (?:Start|End) of|System\]|Question\]|Reference Answer\])", re.I)


def judgelm_question(item: StudyItem, output: Output) -> Question:
    """Assistant 1 sets the scale: the item's reference at 10 or, with none, a blank at 1."""
    canvas = parse_canvas(item.canvas)
    reference = _as_text(_reference(item, canvas))
    given = "10" if reference else "1 "  # the space keeps 1 from becoming 10
    prompt = _TEMPLATE.format(
        question=_as_text("\n".join([item.prompt, *constraints(canvas)])),
        reference=reference and f"[Reference Answer]\n{reference}\n\n",
        first=reference,
        second=_as_text(output.text),
        given=given,
    )
    query = Query(prompt, max_tokens=16, temperature=_TEMPERATURE, raw=True, stop=("\n",))
    return Question(query, partial(_read, given.strip()))


def _read(given: str, text: str) -> Scored:
    """The prompt ends with the first score, `given`, which some servers repeat."""
    line, _, comment = text.partition("\n")
    if not (found := re.fullmatch(rf"[ ,]*(?:{given}[ ,]+)?({_SCORE})\s*", line)):
        raise ValueError(line)
    return check_overall({OVERALL_SCORE: float(found[1])}), comment.strip()


def _reference(item: StudyItem, canvas: Canvas) -> str:
    """An item's `reference`, or the answer that the item builder cut it from."""
    extra = item.extra or {}
    if isinstance(reference := extra.get("reference"), str):
        return reference.strip()
    fills = extra.get("fills")
    if not isinstance(fills, list) or list(map(type, fills)) != [str] * len(canvas.gaps):
        return ""
    filling = iter(fills)
    shown = (part for part in canvas.parts if not (isinstance(part, Anchor) and part.hidden))
    texts = (next(filling) if isinstance(part, Gap) else part.text for part in shown)
    return " ".join(filter(None, (text.strip(" ") for text in texts)))


def _as_text(text: str) -> str:
    """So that no text can end its own section, or write the response."""
    return re.sub(r"#+(?=\s*Response)", "", _HEADING.sub("(", inert(text)), flags=re.IGNORECASE)
