"""One item with its outputs and ratings. Until unblinding, nothing in it tells a system."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from sqlmodel import Session, col, select

from ...engine.common.errors import InputError
from ..rating.showing import shown_item
from ..rubric import OVERALL_SCORE, Sheet
from ..storage.schema import Assignment, Judgement, Output, Pair, Rater, Rating, Study, StudyItem
from ..study.design.giveaways import why_codes_tell
from ..study.lifecycle import study_rubric, system_labels, systems_of
from ..study.loading import with_current_rating

MAX_PAIRS = 10

_NO_SIDE = {"tie": "Tie", "both_bad": "Both bad", None: "–"}


def item_view(session: Session, study: Study, key: str) -> dict[str, Any]:
    """Its pairs, with the held, flagged and disputed ones first. `more` counts those left out."""
    named = select(StudyItem).where(StudyItem.study_id == study.id, StudyItem.key == key)
    # Flags and comments can also be on a practice pair or a check.
    if not (item := session.exec(named.order_by(col(StudyItem.role) != "study")).first()):
        raise InputError(f"{study.name} has no item {key!r}. Check its id.")
    blind, labels = not study.unblinded_at, system_labels(session, study)
    sheet = study_rubric(study).sheet_for(item.canvas)
    outputs = {o.id: o for o in session.exec(select(Output).where(Output.item_id == item.id))}
    marked = all(output.marks is not None for output in outputs.values())

    def place(output: Output) -> tuple[Any, ...]:
        if blind or not output.system_id:  # The stored order follows the systems' codes.
            return (hashlib.sha256(f"{study.key} {key} {output.text}".encode()).digest(),)
        return list(labels).index(output.system_id), output.draw

    views = []
    for pair in session.exec(select(Pair).where(Pair.item_id == item.id)):
        shown = sorted((outputs[id_] for id_ in {pair.first_id, pair.second_id}), key=place)
        names = [
            side if blind or not output.system_id else labels[output.system_id]
            for side, output in zip("AB", shown, strict=False)
        ]
        ratings = [*_people(session, pair, sheet, shown, names), *_judges(session, sheet, shown)]
        texts = [(output.text, output.marks if marked else None) for output in shown]
        view = {
            "view": shown_item(item.prompt, item.canvas, texts),
            "names": names,
            "state": "Dropped." if pair.dropped else "Held back from raters." if pair.held else "",
            "header": ["Choice", *(f"Scores of {name}" for name in names)],
            "ratings": ratings,
        }
        flagged = any("flagged" in rating["marks"] for rating in ratings)
        choices = len({rating["cells"][0] for rating in ratings})
        views.append(((not pair.held, not flagged, -choices, [*map(place, shown)]), view))
    views.sort(key=lambda found: found[0])
    # Several pairs would show which output they share, such as the baseline's.
    seeds = [system.seeds for system in systems_of(session, study)]
    most = 1 if blind and why_codes_tell(study.design, seeds, ()) else MAX_PAIRS
    pairs = [_without_empty_columns(view) for _, view in views[:most]]
    return {"blind": blind, "pairs": pairs, "more": len(views) - len(pairs)}


def _people(
    session: Session, pair: Pair, sheet: Sheet, shown: Sequence[Output], names: Sequence[str]
) -> Iterator[dict[str, Any]]:
    query = with_current_rating(Rater, Rating, Assignment.state)
    query = query.join(Rater, col(Rater.id) == Assignment.rater_id)
    query = query.where(Assignment.pair_id == pair.id).order_by(col(Rater.id))
    stored = ["first" if output.id == pair.first_id else "second" for output in shown]
    choices = _NO_SIDE | dict(zip(stored, names, strict=True))
    for rater, rating, state in session.exec(query):
        marks = {"flagged": rating.flagged, "skipped": state == "skipped"}
        marks |= {"excluded": rater.excluded, "scripted": rater.kind == "scripted"}
        aspects = rating.aspects or {}
        chosen = [choices[rating.choice]]
        chosen += [
            f"{a.name}: {choices[aspects[a.key]]}" for a in sheet.aspects if a.key in aspects
        ]
        scores = [getattr(rating, f"{side}_scores") for side in stored]
        yield {
            "rater": rater.label,
            "marks": [mark for mark, applies in marks.items() if applies],
            "cells": ["\n".join(chosen), *(_scores(sheet, [one] if one else []) for one in scores)],
            "comment": rating.comment,
        }


def _judges(session: Session, sheet: Sheet, shown: Sequence[Output]) -> Iterator[dict[str, Any]]:
    runs: dict[str, dict[int | None, list[Any]]] = defaultdict(lambda: defaultdict(list))
    query = select(Rater.label, Judgement.output_id, Judgement.scores).join(Rater)
    of_outputs = query.where(col(Judgement.output_id).in_([output.id for output in shown]))
    for label, output_id, scores in session.exec(of_outputs.order_by(col(Rater.id))):
        runs[label][output_id] += [scores] if scores else []
    for label, by_output in runs.items():
        cells = [_NO_SIDE[None], *(_scores(sheet, by_output[output.id]) for output in shown)]
        yield {"rater": label, "marks": ["judge"], "cells": cells, "comment": ""}


def _scores(sheet: Sheet, runs: Sequence[Mapping[str, float]]) -> str:
    """The total as it was given, and under it each dimension and question. Runs are averaged."""
    if not runs:
        return _NO_SIDE[None]
    mean = {key: fmean(run[key] for run in runs) for key in runs[0]}
    if OVERALL_SCORE in mean:
        return f"{mean[OVERALL_SCORE]:.3g} of 10"
    sums = sheet.dimension_scores([mean[criterion.key] for criterion in sheet.criteria])
    total = f"{sum(sums.values()):.3g} of {sheet.bounds('total')[1]}" if sums else ""
    parts = [f"{sheet.dimensions[key]} {score:.3g}" for key, score in sums.items()]
    parts += [f"{q.name}: yes" for q in sheet.questions if mean.get(q.key, 0) >= 0.5]
    return f"{total}\n{' · '.join(parts)}".strip()


def _without_empty_columns(view: dict[str, Any]) -> dict[str, Any]:
    rows = [rating["cells"] for rating in view["ratings"]]
    used = [any(cell != _NO_SIDE[None] for cell in column) for column in zip(*rows, strict=True)]
    for cells in (view["header"], *rows):
        cells[:] = [cell for cell, kept in zip(cells, used, strict=False) if kept]
    return view
