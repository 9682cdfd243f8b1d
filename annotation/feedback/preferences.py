"""From a study's ratings to preferences, with a count of every pair that gives none."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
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
from ..study.loading import records_in_parts
from .outcomes import SINGLE, Outcome, outcomes
from .preference_files import FIELDS, TOKEN_FIELDS, Completion, PreferencePair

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
            if study.purpose != "collect":
                continue
            if study.design == "single" or not study.closed_at:
                reason = SINGLE if study.design == "single" else OPEN
                gathered.left_out[reason] += count_rows(session, Pair, Pair.study_id == study.id)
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


def advice_on_pairs(pairs: int) -> str:
    """Empty where there are enough."""
    if pairs >= ENOUGH_PAIRS:
        return ""
    return (
        f"With {plural(pairs, 'pair')}, a round is unlikely to learn anything that shows. "
        f"Collect {ENOUGH_PAIRS} or more."
    )


def why_no_preferences(study: Study) -> str:
    """Empty for a study that can train a round."""
    if study.purpose != "collect":
        return (
            f"{study.name} evaluates, and its ratings never train, so that its items stay unseen. "
            "Make a study with --purpose collect."
        )
    if study.design == "single":
        return (
            f"In {study.name}, raters score one output at a time and choose between none, so it "
            "gives no preferences. Make a collect study with another --design."
        )
    return ""


def collected_on(home: Path, name: str | None = None) -> list[str]:
    """The models of the named study's systems, or else the closed `collect` studies'."""
    if not has_database(home):
        return []
    closed = (col(Study.purpose) == "collect") & col(Study.closed_at).is_not(None)
    with Store(home) as store, store.read() as session:
        return _models(session, closed if name is None else Study.name == name)


def _models(session: Session, of_studies: Any) -> list[str]:
    """The backbones, the latest study's first. A chat model is none."""
    query = select(System.provenance).join(Study).where(of_studies).order_by(col(Study.id).desc())
    return [found["model"] for found in session.exec(query) if found and "precision" in found]


def _unused(
    session: Session, study: Study, used: frozenset[str], judges: bool = False
) -> PreferenceSet:
    left_out = Counter[str]()
    exercises = select(StudyItem.id).where(
        StudyItem.study_id == study.id, StudyItem.role != "study"
    )
    left_out["a practice pair or a check"] = count_rows(
        session, Pair, col(Pair.item_id).in_(exercises)
    )
    found = _outcomes(session, study, judges, settled=not study.closed_at)
    pairs = list(_preferences(session, study, found, left_out))
    if _all_of_dev(study, (pair.split for pair in pairs)):
        pairs = [replace(pair, split=None) for pair in pairs]
    fresh = [pair for pair in pairs if pair.hash not in used]
    return PreferenceSet(fresh, left_out + Counter({USED: len(pairs) - len(fresh)}))


def export_preferences(store: Store, name: str | None, folder: Path, judges: bool = False) -> int:
    """Write the study's preferences into an export, if it has any. Returns how many."""
    with store.read() as session:
        study = find_study(session, name)
        blind = not study.unblinded_at

        def read() -> Iterator[PreferencePair]:
            return _preferences(session, study, _outcomes(session, study, judges), Counter(), blind)

        pairs = read()
        if _all_of_dev(study, (pair.split for pair in read())):
            pairs = (replace(pair, split=None) for pair in pairs)
        if not (first := next(pairs, None)):
            return 0
        lines = (pair.to_json() for pair in chain([first], pairs))
        return write_rows(folder / FILE, FIELDS if blind else FIELDS + TOKEN_FIELDS, lines)


def _all_of_dev(study: Study, splits: Iterable[str | None]) -> bool:
    """DPO holds every dev pair out, which would leave nothing of such a study to train on."""
    return study.purpose == "collect" and all(split == "dev" for split in splits)


def _outcomes(
    session: Session, study: Study, judges: bool, settled: bool = False
) -> Iterator[tuple[Outcome, bool]]:
    """Each with whether it is its item's only pair. A large study is read in parts."""
    for records in records_in_parts(session, study):
        pairs_of = Counter(pair.item for pair in records.pairs)
        for found in outcomes(records, judges, settled):
            yield found, pairs_of[found.pair.item] == 1


def _preferences(
    session: Session,
    study: Study,
    found: Iterable[tuple[Outcome, bool]],
    left_out: Counter[str],
    blind: bool = False,
) -> Iterator[PreferencePair]:
    """It counts the pairs that give none in `left_out`.

    With `blind`, only what raters saw is read: stored tokens and segments tell the system.
    """
    numbers = Counter[str]()
    for (pair, outcome, labelled_by, strength), alone in found:
        if outcome not in votes.SIDES:
            left_out[outcome] += 1
            continue
        order = (pair.first, pair.second) if outcome == "first" else (pair.second, pair.first)
        outputs = [session.get_one(Output, output.id) for output in order]
        item = session.get_one(StudyItem, outputs[0].item_id)
        tokenizers = {_tokenizer_hash(session, o) for o in outputs if o.token_ids and not blind}
        tokenizer = tokenizers.pop() if len(tokenizers) == 1 else None
        canvas = parse_canvas(item.canvas)
        chosen, rejected = (_completion(o, canvas, blind, bool(tokenizer)) for o in outputs)
        if not (chosen and rejected):
            left_out["an output that does not follow its canvas"] += 1
            continue
        numbers[item.key] += 1
        key = item.key if alone else f"{item.key}#{numbers[item.key]}"
        split = str((item.extra or {}).get("split") or "").strip().lower() or None
        notes = tokenizer, labelled_by, study.name, split, strength
        yield PreferencePair(key, item.prompt, item.canvas, chosen, rejected, *notes)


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
