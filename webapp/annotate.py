"""The calls of the Annotate tab and of an invite link's page."""

from typing import Any

from fastapi import FastAPI

from graftlab.annotation.rating import desk, raters
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.lifecycle import find_study, study_names
from graftlab.annotation.study.planning import plan_study
from graftlab.engine.errors import InputError
from graftlab.webapp.api import Action, add_actions
from graftlab.webapp.jobs import GenerationJobs

FIRST_STUDY = "first-study"
FIRST_STUDY_ITEMS = 12
MAX_BYTES = 2**16


def add_annotate_calls(app: FastAPI, jobs: GenerationJobs) -> None:
    rating: dict[str, Action] = {
        "current": desk.current,
        "draft": desk.save_draft,
        "conflict": desk.lock_conflict,
        "submit": desk.submit,
        "skip": desk.skip,
        "history": desk.history,
        "revisit": desk.revisit,
        "join": raters.join,
    }
    add_actions(app, "rate", rating, lambda token: (jobs.store, token), MAX_BYTES)
    first_run: dict[str, Action] = {"offer": _offer, "start": _start}
    add_actions(app, "first-study", first_run, lambda _: (jobs,), MAX_BYTES)
    # Other studies are resumed from the Admin tab, which this one's rater may never have opened.
    with jobs.store.read() as session:
        exists = FIRST_STUDY in study_names(session)
        if jobs.available and exists and not find_study(session, FIRST_STUDY).closed_at:
            jobs.start(FIRST_STUDY)


def _offer(jobs: GenerationJobs) -> dict[str, Any]:
    """Anyone may ask, so a job's error stays out: it can name a system."""
    with jobs.store.read() as session:
        empty = not study_names(session)
    state = jobs.state(FIRST_STUDY)
    return {
        "can_start": empty and jobs.available,
        "model": state.get("model"),
        "failed": bool(state.get("error")),
    }


def _start(jobs: GenerationJobs) -> str:
    """An empty home has nothing to protect, so this one study needs no secret."""
    if not _offer(jobs)["can_start"]:
        raise InputError("Studies are made in the Admin tab.")
    plan = plan_study(FIRST_STUDY, limit=FIRST_STUDY_ITEMS, adapter=jobs.host.adapter)
    create_study(jobs.store, plan)
    jobs.start(FIRST_STUDY)
    [token] = raters.invite(jobs.store, FIRST_STUDY, unnamed=1).values()
    return token
