"""Run the automatic checks on a study's outputs, and keep the slow ones with the outputs."""

import json
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Text, cast
from sqlmodel import Session, col, select
from tqdm import tqdm

from ...engine.canvas.generation import Segment
from ...engine.canvas.markers import segments_at
from ...engine.canvas.notation import Canvas, Fixed, parse_canvas
from ...engine.common.errors import InputError
from ..segmenting import segments_from_marks
from ..storage.schema import Output, Study, StudyItem
from ..storage.store import Store
from ..study.lifecycle import find_study, system_labels
from .measures import OTHER_LEVEL, RECORDED, Measured
from .model_checks import ModelChecks
from .prose import written
from .text_checks import Values, text_checks

# Loads the scorers, or raises InputError. It is not called where nothing is left to score.
LoadChecks = Callable[[], ModelChecks]

# The key in `Output.details`. Change it with any definition, so that old scores are not reused.
STORED = "checks-1"
_BATCH = 32
_FOLLOWED = {"L1-embed": "phrases", "L1-include": "phrases", "L2": "style", "L3": "move"}
_WITHOUT = "Style, move, fluency and relevance are left out."


def measure_study(
    store: Store, name: str | None, load_checks: LoadChecks | None
) -> tuple[list[Measured], str]:
    """Every output's values, and why those that need a model are left out, if they are."""
    note = f"{_WITHOUT} `graftlab study report` works them out, once."
    if load_checks:
        try:
            _score(store, name, load_checks)
        except InputError as error:
            note = f"{_WITHOUT} {error}"
    with store.read() as session:
        study = find_study(session, name)
        labels, outputs = system_labels(session, study), _outputs(session, study)
    # Some outputs' scores would pass for all outputs'.
    scored = all(STORED in (output.details or {}) for output, _ in outputs)
    measured = []
    for output, item in outputs:
        canvas, details = parse_canvas(item.canvas), output.details or {}
        # An imported output's own fields are in its details too, and may be named like a check.
        values = {key: details[key] for key in RECORDED if type(details.get(key)) in (int, float)}
        segments = _segments(output, canvas)
        values |= text_checks(canvas, segments)
        values |= {"words": len(output.text.split()), "characters": len(output.text)}
        values["empty"] = not written(segments).strip()
        values |= details[STORED] if scored else {}
        level = canvas.level or OTHER_LEVEL
        if _FOLLOWED.get(level) in values and scored:
            values["followed"] = values[_FOLLOWED[level]]
        measured.append(Measured(labels[output.system_id or 0], item.key, level, values))
    return measured, "" if scored else note


def _score(store: Store, name: str | None, load_checks: LoadChecks) -> None:
    with store.read() as session:
        outputs = _outputs(session, find_study(session, name))
        waiting = [pair for pair in outputs if STORED not in (pair[0].details or {})]
        known = dict(_already_scored(session)) if waiting else {}
    fresh = {_key(*pair) for pair in waiting} - known.keys()
    checks = load_checks() if fresh else None
    with tqdm(desc="Checking", total=len(fresh), unit="output", disable=not fresh) as bar:
        for start in range(0, len(waiting), _BATCH):
            batch = waiting[start : start + _BATCH]
            for output, item in batch:
                if checks and (key := _key(output, item)) not in known:
                    canvas = parse_canvas(item.canvas)
                    known[key] = checks(item.prompt, canvas, _segments(output, canvas))
                    bar.update()
            with store.write() as session:
                for output, item in batch:
                    current = session.get(Output, output.id)
                    if current and current.text == output.text:  # not since deleted or restored
                        scores = {STORED: known[_key(output, item)]}
                        current.details = (current.details or {}) | scores


def _outputs(session: Session, study: Study) -> Sequence[tuple[Output, StudyItem]]:
    query = select(Output, StudyItem).join(StudyItem).order_by(col(Output.id))
    return session.exec(
        query.where(StudyItem.study_id == study.id, StudyItem.role == "study")
    ).all()


def _already_scored(session: Session) -> Iterator[tuple[str, Values]]:
    """Of every study, since experiments share outputs."""
    # As text, since PostgreSQL's JSON operators fail on some escapes that details can hold.
    mentioned = cast(Output.details, Text).contains(STORED)
    for output, item in session.exec(select(Output, StudyItem).join(StudyItem).where(mentioned)):
        if output.details and STORED in output.details:
            yield _key(output, item), output.details[STORED]


def _key(output: Output, item: StudyItem) -> str:
    return json.dumps([item.prompt, item.canvas, output.text, output.marks, output.segments])


def _segments(output: Output, canvas: Canvas) -> list[Segment]:
    """Only the engine marks fixed text as such. In other outputs it must be found first."""
    stored = [Segment(**segment) for segment in output.segments or ()]
    has_fixed = any(isinstance(part, Fixed) and part.text.strip() for part in canvas.parts)
    unmarked = has_fixed and all(segment.kind != "fixed" for segment in stored)
    text, marks = output.text, output.marks
    if unmarked and marks is not None and (cut := segments_from_marks(text, marks, canvas)):
        return list(cut)
    return stored or list(segments_at(text, marks or [], canvas.anchors))
