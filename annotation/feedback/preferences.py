"""From a study's ratings to preferences, with a count of every pair that gives none."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlmodel import Session, col, select

from ...engine.canvas.generation import Segment
from ...engine.canvas.notation import Canvas, parse_canvas
from .. import votes
from ..exports.table_files import write_rows
from ..panels import PEOPLE, counted
from ..records import PairRecord, StudyRecords
from ..segmenting import segments_from_marks
from ..storage.rows import count_rows
from ..storage.schema import Output, Pair, Study, StudyItem, System
from ..storage.store import Store, has_database
from ..study.lifecycle import all_studies, find_study
from ..study.loading import study_records
from .preference_files import Completion, PreferencePair

FILE = "preferences.jsonl"

OPEN = "in a study that is still open"
EVALUATION = "in a study whose purpose is to evaluate"
JUDGES_ONLY = "rated by judges only"
USED = "used by an earlier round"
_NO_PREFERENCE = {
    "tie": "a tie",
    "both_bad": "both outputs bad",
    "identical": "identical outputs",
    "flagged": "a flagged item",
    "no_majority": "no majority of the raters",
}


@dataclass
class PreferenceSet:
    """`left_out` counts pairs by reason. No reason tells one system from another."""

    pairs: list[PreferencePair] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def home_preferences(home: Path, used: frozenset[str], judges: bool = False) -> PreferenceSet:
    """Those of the closed `collect` studies, less the ones whose hash is in `used`."""
    gathered = PreferenceSet()
    if not has_database(home):
        return gathered
    with Store(home) as store, store.read() as session:
        for study in all_studies(session):
            if study.purpose != "collect" or not study.closed_at:
                reason = OPEN if study.purpose == "collect" else EVALUATION
                gathered.left_out[reason] += count_rows(session, Pair, Pair.study_id == study.id)
                continue
            found = study_preferences(session, study, judges)
            fresh = [pair for pair in found.pairs if pair.hash not in used]
            gathered.pairs += fresh
            gathered.left_out += found.left_out + Counter({USED: len(found.pairs) - len(fresh)})
    return gathered


def collected_on(home: Path) -> list[str]:
    """The models of the closed `collect` studies' systems, the latest first."""
    if not has_database(home):
        return []
    query = select(System.provenance).join(Study).order_by(col(Study.id).desc())
    with Store(home) as store, store.read() as session:
        closed = query.where(Study.purpose == "collect", col(Study.closed_at).is_not(None))
        return [found["model"] for found in session.exec(closed) if found and "model" in found]


def export_preferences(store: Store, name: str | None, folder: Path, judges: bool = False) -> int:
    """Write the study's preferences into an export, if it has any. Returns how many."""
    with store.read() as session:
        study = find_study(session, name)
        pairs = study_preferences(session, study, judges, blind=not study.unblinded_at).pairs
    if lines := [pair.to_json() for pair in pairs]:
        write_rows(folder / FILE, list({key: None for line in lines for key in line}), lines)
    return len(lines)


def study_preferences(
    session: Session, study: Study, judges: bool = False, blind: bool = False
) -> PreferenceSet:
    """With `blind`, only what raters saw is read: stored tokens and segments tell the system."""
    records = study_records(session, study)
    gathered, numbers = PreferenceSet(), Counter[str]()
    exercises = count_rows(session, Pair, Pair.study_id == study.id) - len(records.pairs)
    gathered.left_out["a practice pair or a check"] = exercises
    for pair, outcome, labelled_by in _outcomes(records, judges):
        if outcome not in votes.SIDES:
            gathered.left_out[_NO_PREFERENCE.get(outcome, outcome)] += 1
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
        notes = tokenizer, labelled_by, study.name, split
        gathered.pairs.append(
            PreferencePair(key, item.prompt, item.canvas, chosen, rejected, *notes)
        )
    if study.purpose == "collect" and all(pair.split == "dev" for pair in gathered.pairs):
        # DPO holds every dev pair out, which would leave nothing of what was collected to train on.
        gathered.pairs = [replace(pair, split=None) for pair in gathered.pairs]
    return PreferenceSet(gathered.pairs, +gathered.left_out)


def _outcomes(records: StudyRecords, judges: bool) -> Iterable[tuple[PairRecord, str, str]]:
    """Each pair, its side or the reason that it has none, and who said so.

    Judges speak only for the pairs that no person has rated, and never outvote people.
    """
    people, models = counted(records, "person"), counted(records, "judge")
    of_people, of_judges = votes.preferences(people), votes.preferences(models)
    flagged = {rating.pair.item for rating in people if rating.flagged}
    rated = {rating.pair.id for rating in records.ratings}
    judged_by: dict[int, set[str]] = {}
    for rating in models:
        judged_by.setdefault(rating.pair.id, set()).add(rating.rater.label)
    for pair in records.pairs:
        if pair.id in of_people:
            yield pair, of_people[pair.id], PEOPLE
        elif pair.id not in of_judges:
            yield pair, "rated by excluded raters only" if pair.id in rated else "not rated", ""
        elif not judges:
            yield pair, JUDGES_ONLY, ""
        else:
            outcome = "flagged" if pair.item in flagged else of_judges[pair.id]
            yield pair, outcome, f"model-labelled ({', '.join(sorted(judged_by[pair.id]))})"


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
