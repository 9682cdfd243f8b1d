"""Have a model rate a study: blind, one output at a time, and each output once a run."""

import hashlib
import logging
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from filelock import FileLock, Timeout
from sqlalchemy import delete
from sqlmodel import Session, col, select
from tqdm import tqdm

from ...engine.common.errors import InputError
from ...engine.remote.budget import Budget, Tokens
from ...engine.remote.client import Client, Outcome
from ...engine.remote.endpoint import Endpoint
from ...engine.remote.reply_cache import CACHE_FILE
from ..rubric import OVERALL_SCORE
from ..storage.schema import Judgement, Output, Pair, Rater, Study, StudyItem
from ..storage.store import Store
from ..study.answers import storable
from ..study.lifecycle import MAX_NAME, check_name, find_study, log_event, study_rubric
from . import prompts
from .judgelm import judgelm_question

JudgeFormat = Literal["rubric", "judgelm"]
MAX_RUNS = 25

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judge:
    """`label` is its name among the study's raters, and by default its model's."""

    endpoint: Endpoint
    format: JudgeFormat = "rubric"
    runs: int = 3
    label: str | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "judge")
        if self.format not in get_args(JudgeFormat):
            raise InputError(f"A judge's format is rubric or judgelm, not {self.format!r}.")
        if type(self.runs) is not int or not 1 <= self.runs <= MAX_RUNS:
            raise InputError(f"A judge makes 1 to {MAX_RUNS} runs.")

    @property
    def name(self) -> str:
        return self.endpoint.model[-MAX_NAME:] if self.label is None else self.label

    @property
    def identity(self) -> dict[str, Any]:
        """What must not change between the scores of one judge. Its address may."""
        return {
            "model": self.endpoint.model,
            "format": self.format,
            "reasoning_effort": self.endpoint.reasoning_effort,
            "prompt_version": prompts.PROMPT_VERSION,
        }


@dataclass(frozen=True)
class Tally:
    """All of a judge's work on a study. `held` counts the outputs that it may not see yet."""

    scored: int
    missing: Counter[str]
    held: int
    spent: Tokens


@dataclass(frozen=True)
class _Task:
    item_id: int
    output_id: int | None
    run: int
    question: prompts.Question


def estimate(store: Store, name: str | None, judge: Judge) -> tuple[int, Tokens]:
    """The calls still to be paid for, and about what they take. Nothing is sent."""
    with store.read() as session:
        tasks = list(_due(session, find_study(session, name), judge))
    with Client(judge.endpoint, store.home / CACHE_FILE) as client:
        return client.estimate([task.question.query for task in tasks])


def judge_study(
    store: Store, name: str | None, judge: Judge, budget: Budget | None = None
) -> Tally:
    """Score what the judge has not yet scored. The budget covers its earlier runs here too."""
    with store.read() as session:
        study = find_study(session, name)
    if judge.format == "judgelm" and not study_rubric(study).by_level:
        log.warning("JudgeLM gives one score by its own standards, and does not read your rubric.")
    account = f"{study.created_at.isoformat()} {judge.name.casefold()}"
    budget = replace(budget or Budget(), account=account)
    with (
        _alone(store.home, account),
        Client(judge.endpoint, store.home / CACHE_FILE, budget) as client,
    ):
        with store.read() as session:
            tasks = list(_due(session, study, judge))
        queries = [task.question.query for task in tasks]
        calls, tokens = client.estimate(queries)
        log.info("%d calls to %s: about %s.", calls, judge.endpoint.url, budget.describe(tokens))
        outcomes = client.ask_all(queries, lambda index, text: tasks[index].question.read(text))
        with closing(outcomes), tqdm(total=len(tasks), unit="score", disable=None) as bar:
            for index, outcome in outcomes:
                with store.write() as session:
                    _save(session, study, judge, tasks[index], outcome)
                bar.update()
        with store.read() as session:
            reasons = Counter(row.missing for row in _judgements(session, study, judge))
            held = sum(not free for _, free in _outputs(session, study))
        return Tally(reasons.pop("", 0), reasons, held, client.spent())


def _alone(home: Path, account: str) -> AbstractContextManager[object]:
    """Two runs of one judge would each pay for the same calls."""
    digest = hashlib.sha256(account.encode()).hexdigest()[:16]
    try:
        return FileLock(home / f".judge-{digest}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError("This judge is already rating this study. Wait for it to end.") from None


def _due(session: Session, study: Study, judge: Judge) -> Iterator[_Task]:
    """Item by item, so that a run that is stopped leaves whole items."""
    scored = [row for row in _judgements(session, study, judge) if not row.missing]
    # An item's runs are averaged, so they stay on the scale that an earlier release began with.
    overall = {row.item_id for row in scored if OVERALL_SCORE in (row.scores or {})}
    done = {(row.item_id, row.output_id, row.run) for row in scored}
    by_item: dict[int, list[Output]] = {}
    for output, free in _outputs(session, study):
        if free:
            by_item.setdefault(output.item_id, []).append(output)
    if not by_item:
        raise InputError(
            f"{study.name} has no pairs to judge yet. Generate them with `graftlab study resume`, "
            "or release those that are held."
        )
    for item_id, outputs in by_item.items():
        item = session.get_one(StudyItem, item_id)
        questions = _questions(study, judge, item, outputs, item_id in overall)
        for run in range(1, judge.runs + 1):
            for output_id, question in questions.items():
                if (item_id, output_id, run) not in done:
                    yield _Task(item_id, output_id, run, _seeded(question, run))


def _seeded(question: prompts.Question, run: int) -> prompts.Question:
    """With one seed for a whole run, all its scores would share their luck."""
    seed = zlib.crc32(question.query.prompt.encode(errors="replace")) + run
    return replace(question, query=replace(question.query, seed=seed))


def _questions(
    study: Study, judge: Judge, item: StudyItem, outputs: list[Output], overall: bool
) -> dict[int | None, prompts.Question]:
    if judge.format == "judgelm":
        return {output.id: judgelm_question(item, output) for output in outputs}
    questions: dict[int | None, prompts.Question] = {}
    if (sheet := study_rubric(study).sheet_for(item.canvas)).conflict:
        questions[None] = prompts.conflict_question(item, sheet)
    for output in outputs:
        questions[output.id] = prompts.output_question(study, item, output, overall)
    return questions


def _outputs(session: Session, study: Study) -> list[tuple[Output, bool]]:
    """Each output of a study pair, and whether any pair of it is free to be seen."""
    pairs = select(Pair.first_id, Pair.second_id, Pair.held).where(Pair.study_id == study.id)
    free: dict[int, bool] = {}
    for *both, held in session.exec(pairs.where(Pair.matchup != "", ~col(Pair.dropped))):
        free |= {output: free.get(output, False) or not held for output in both}
    outputs = select(Output).join(StudyItem).where(StudyItem.study_id == study.id)
    ordered = session.exec(outputs.order_by(col(Output.item_id), col(Output.text)))
    return [(output, free[output.id]) for output in ordered if output.id in free]


def _judgements(session: Session, study: Study, judge: Judge) -> list[Judgement]:
    rater = _find_rater(session, study, judge)
    rows = session.exec(select(Judgement).where(Judgement.rater_id == rater.id)) if rater else ()
    return list(rows)


def _find_rater(session: Session, study: Study, judge: Judge) -> Rater | None:
    raters = select(Rater.id, Rater.label).where(Rater.study_id == study.id)
    for rater_id, label in session.exec(raters):
        if label.casefold() == judge.name.casefold():
            rater = session.get_one(Rater, rater_id)
            if rater.kind == "judge" and judge.identity.items() <= (rater.details or {}).items():
                return rater
            raise InputError(
                f"{study.name} already has a rater named {label!r}, who is a person or a judge "
                "with other settings. Use those settings, or give this judge another label."
            )
    return None


def _save(session: Session, study: Study, judge: Judge, task: _Task, outcome: Outcome) -> None:
    current, item = session.get(Study, study.id), session.get(StudyItem, task.item_id)
    if not current or current.created_at != study.created_at or not item:
        raise InputError(f"{study.name} was removed while it was being judged.")
    if not (rater := _find_rater(session, study, judge)):
        details = judge.identity | {"endpoint": judge.endpoint.url}
        rater = Rater(study_id=study.id, label=judge.name, kind="judge", details=details)
        rater.excluded_at_unblinding = False if current.unblinded_at else None
        session.add(rater)
        session.flush()
        log_event(session, study, "added_judge", judge.name)
    if outcome.changes:
        details = rater.details or {}
        rater.details = details | {"changes": {**details.get("changes", {}), **outcome.changes}}
    which: dict[str, Any] = {"rater_id": rater.id, "item_id": item.id}
    which |= {"output_id": task.output_id, "run": task.run}
    session.execute(delete(Judgement).filter_by(**which))  # one that was missing
    scores, comment = outcome.value or (None, "")
    session.add(
        Judgement(**which, scores=scores, missing=outcome.missing, comment=storable(comment))
    )
