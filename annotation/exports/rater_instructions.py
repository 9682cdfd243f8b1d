"""What a study's raters were told and asked, as Markdown."""

from collections.abc import Iterator

from ..formats import Prose, Section, format_sections
from ..rubric import Criterion, Sheet
from ..storage.schema import Study
from ..study.lifecycle import study_rubric
from .spooling import Spool


def instructions(study: Study, tables: Spool) -> str:
    rubric = study_rubric(study)
    task = "Each output was rated by itself."
    if study.design != "single":
        question = f"“{rubric.question}”" if rubric.question else "which output is better."
        task = f"For each pair, the rater was asked {question} A tie and “both bad” were allowed."
    texts = {
        "Consent": study.consent,
        "Instructions": "\n\n".join(filter(None, [study.instructions, rubric.instructions])),
        "The task": task,
    }
    if any(event["kind"] == "imported_ratings" for event in tables["event"].values()):
        texts["Imported ratings"] = "Raters who used another tool saw that tool's instructions."
    sections: list[Prose | Section] = [
        Prose(title, text.split("\n\n")) for title, text in texts.items() if text.strip()
    ]
    items = (item for item in tables["item"].values() if item["role"] == "study")
    sheets = {
        (s.level or "", s.move or ""): s for s in (rubric.sheet_for(i["canvas"]) for i in items)
    }
    sections += [section for place in sorted(sheets) for section in _questions(sheets[place])]
    return f"# What raters were asked\n\n{format_sections(sections, 'markdown')}\n"


def _questions(sheet: Sheet) -> Iterator[Section]:
    asked = (*sheet.conflict, *sheet.criteria, *sheet.questions, *sheet.aspects)
    rows = [[c.key, c.name, c.description, _answers(c), c.example] for c in asked]
    rules = [f"{r.zeroes} is 0 where {r.when} is {r.equals}." for r in sheet.rules]
    if rows:
        title = " ".join(
            filter(None, ["Questions", sheet.level and "for", sheet.level, sheet.move])
        )
        yield Section(
            title, ["Key", "Name", "Description", "Answers", "Example"], rows, " ".join(rules)
        )


def _answers(criterion: Criterion) -> str:
    if criterion.kind == "aspect":
        return "A, B, a tie or both bad"
    return f"{criterion.least} to {criterion.points}: {criterion.guide}"
