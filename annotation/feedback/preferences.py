"""From a study's ratings to preferences, with a count of every pair that gives none."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from ...engine.canvas.generation import Segment
from ...engine.canvas.notation import Canvas, parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from .. import votes
from ..exports.table_files import write_rows
from ..rounds import History, history_of, latest_round
from ..segmenting import segments_from_marks
from ..storage.rows import count_rows
from ..storage.schema import Output, Pair, Study, StudyItem, System
from ..storage.store import Store, has_database
from ..study.lifecycle import all_studies, find_study
from ..study.loading import study_records
from .outcomes import outcomes
from .preference_files import Completion, PreferencePair

FILE = "preferences.jsonl"

OPEN = "in a study that is still open"
USED = "used by an earlier round"
ENOUGH_PAIRS = 50


@dataclass
class PreferenceSet:
    """`left_out` counts pairs by reason. No reason tells one system from another."""

    pairs: list[PreferencePair] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def home_preferences(
    home: Path, used: frozenset[str], judges: bool = False, name: str | None = None
) -> PreferenceSet:
    """Those of the closed `collect` studies, or of the named one, which may be open.

    Those whose hash is in `used` are left out.
    """
    gathered, spent = PreferenceSet(), 0
    if not has_database(home):
        return gathered
    with Store(home) as store, store.read() as session:
        if name is not None:
            if reason := why_no_preferences(study := find_study(session, name)):
                raise InputError(reason)
            return _unused(session, study, used, judges)
        for study in all_studies(session):
            if why_no_preferences(study):
                continue
            if not study.closed_at:
                gathered.left_out[OPEN] += count_rows(session, Pair, Pair.study_id == study.id)
            elif (found := _unused(session, study, used, judges)).pairs or not found.left_out[USED]:
                gathered.pairs += found.pairs
                gathered.left_out += found.left_out
            else:  # All of it went into an earlier round, so its ties are no news.
                spent += found.left_out[USED]
    if not gathered.pairs:
        gathered.left_out[USED] += spent
    return gathered


def usable_preferences(session: Session, study: Study, home: Path) -> dict[str, Any]:
    """What the next round would take from this study now. Nothing in it tells a system."""
    if reason := why_no_preferences(study):
        return {"usable": 0, "left_out": {}, "enough": False, "advice": reason}
    latest = latest_round(home, next(iter(_models(session, Study.id == study.id)), None))
    found = _unused(
        session, study, (history_of(latest.adapter) if latest else History()).preferences
    )
    advice = advice_on_pairs(len(found.pairs))
    counts = {"usable": len(found.pairs), "left_out": dict(found.left_out.most_common())}
    return {**counts, "enough": not advice, "advice": advice}


def advice_on_pairs(count: int) -> str:
    """Empty where there are enough."""
    if count >= ENOUGH_PAIRS:
        return ""
    return (
        f"With {plural(count, 'pair')}, a round is unlikely to learn anything that shows. "
        f"Collect {ENOUGH_PAIRS} or more."
    )


def why_no_preferences(study: Study) -> str:
    """Empty for a study that can train a round."""
    if study.purpose != "collect":
        return (
            f"{study.name} evaluates, and its ratings never train, so that its items stay unseen. "
            "Make a study with --purpose collect."
        )
    return ""


def collected_on(home: Path, name: str | None = None) -> list[str]:
    """The models of the named study's systems, or else the closed `collect` studies'."""
    if not has_database(home):
        return []
    closed = (Study.purpose == "collect") & col(Study.closed_at).is_not(None)
    with Store(home) as store, store.read() as session:
        return _models(session, closed if name is None else Study.name == name)


def _models(session: Session, of_studies: Any) -> list[str]:
    """The backbones, the latest study's first. A chat model is none."""
    query = select(System.provenance).join(Study).where(of_studies).order_by(col(Study.id).desc())
    return [found["model"] for found in session.exec(query) if "precision" in (found or {})]


def _unused(
    session: Session, study: Study, used: frozenset[str], judges: bool = False
) -> PreferenceSet:
    found = study_preferences(session, study, judges, settled=not study.closed_at)
    fresh = [pair for pair in found.pairs if pair.hash not in used]
    return PreferenceSet(fresh, found.left_out + Counter({USED: len(found.pairs) - len(fresh)}))


def export_preferences(store: Store, name: str | None, folder: Path, judges: bool = False) -> int:
    """Write the study's preferences into an export, if it has any. Returns how many."""
    with store.read() as session:
        study = find_study(session, name)
        pairs = study_preferences(session, study, judges, blind=not study.unblinded_at).pairs
    if lines := [pair.to_json() for pair in pairs]:
        write_rows(folder / FILE, list({key: None for line in lines for key in line}), lines)
    return len(lines)


def study_preferences(
    session: Session, study: Study, judges: bool = False, blind: bool = False, settled: bool = False
) -> PreferenceSet:
    """With `blind`, only what raters saw is read: stored tokens and segments tell the system.

    With `settled`, a pair counts only once its remaining raters could not overturn it.
    """
    records = study_records(session, study)
    gathered, numbers = PreferenceSet(), Counter[str]()
    exercises = count_rows(session, Pair, Pair.study_id == study.id) - len(records.pairs)
    gathered.left_out["a practice pair or a check"] = exercises
    awaited = study.raters_per_pair if settled else 0
    for pair, outcome, labelled_by, strength in outcomes(records, judges, awaited):
        if outcome not in votes.SIDES:
            gathered.left_out[outcome] += 1
            continue
        order = (pair.first, pair.second) if outcome == "first" else (pair.second, pair.first)
        outputs = [session.get_one(Output, output.id) for output in order]
        item = session.get_one(StudyItem, outputs[0].item_id)
        tokenizers = {_tokenizer_hash(session, o) for o in outputs if o.token_ids and not blind}
        tokenizer = tokenizers.pop() if len(tokenizers) == 1 else None
        canvas = parse_canvas(item.canvas)
        chosen, rejected = (_completion(o, canvas, blind, bool(tokenizer)) for o in outputs)
        if not (chosen and rejected):
            gathered.left_out["an output that does not follow its canvas"] += 1
            continue
        numbers[item.key] += 1
        key = item.key if len(records.systems) == 2 else f"{item.key}#{numbers[item.key]}"
        split = str((item.extra or {}).get("split") or "").strip().lower() or None
        notes = tokenizer, labelled_by, study.name, split, strength
        gathered.pairs.append(
            PreferencePair(key, item.prompt, item.canvas, chosen, rejected, *notes)
        )
    if study.purpose == "collect" and all(pair.split == "dev" for pair in gathered.pairs):
        # DPO holds every dev pair out, which would leave nothing of what was collected to train on.
        gathered.pairs = [replace(pair, split=None) for pair in gathered.pairs]
    return PreferenceSet(gathered.pairs, +gathered.left_out)


def _tokenizer_hash(session: Session, output: Output) -> str | None:
    return (session.get_one(System, output.system_id).provenance or {}).get("tokenizer_hash")


def _completion(output: Output, canvas: Canvas, blind: bool, tokens: bool) -> Completion | None:
    if output.marks is None:
        return None
    if output.segments and output.token_ids and not blind:
        segments = tuple(Segment(**segment) for segment in output.segments)
        return Completion(segments, tuple(output.token_ids) if tokens else ())
    cut = segments_from_marks(output.text, output.marks, canvas)
    return Completion(cut) if cut else None
