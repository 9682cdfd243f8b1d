"""The calls of the Annotate tab and of an invite link's page."""

from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from ...annotation.rating import joining, rater_actions, raters
from ...annotation.study.creation import create_study
from ...annotation.study.lifecycle import find_study, study_names
from ...annotation.study.planning import plan_study
from ...engine.common.errors import InputError
from ..routing.api import Action, bearer, route_to
from ..routing.rates import JOINS, RATING_CALLS, Rates, visitor_of
from ..runtime.hosting import on_space
from ..runtime.jobs import GenerationJobs

FIRST_STUDY = "first-study"
FIRST_STUDY_ITEMS = 12
MAX_BYTES = 2**16

_RATING: dict[str, Action] = {
    "current": rater_actions.current,
    "draft": rater_actions.save_draft,
    "conflict": rater_actions.lock_conflict,
    "submit": rater_actions.submit,
    "skip": rater_actions.skip,
    "discard": rater_actions.discard,
    "history": rater_actions.history,
    "revisit": rater_actions.revisit,
    "join": joining.join,
}
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


def annotate_routes(jobs: GenerationJobs, rates: Rates) -> list[Route]:
    def admit(request: Request) -> tuple[Any, ...]:
        token, visitor = bearer(request), visitor_of(request)
        # With the address, since a whole crowd shares the open link.
        rates.spend(RATING_CALLS, f"{visitor} {raters.token_hash(token)}")
        if request.path_params["action"] == "join":
            rates.spend(JOINS, visitor)
        return jobs.store, token

    # Other studies are resumed from the Admin tab, which this one's rater may never have opened.
    with jobs.store.read() as session:
        exists = FIRST_STUDY in study_names(session)
        if jobs.available and exists and not find_study(session, FIRST_STUDY).closed_at:
            jobs.start(FIRST_STUDY)
    first_run: dict[str, Action] = {"offer": _offer, "start": _start}
    return [
        route_to("rate", _RATING, admit, MAX_BYTES),
        route_to("first-study", first_run, lambda request: (jobs, _is_local(request)), MAX_BYTES),
    ]


def _is_local(request: Request) -> bool:
    proxied = on_space() or {"x-forwarded-for", "forwarded", "x-real-ip"} & set(request.headers)
    return not proxied and {visitor_of(request), request.url.hostname} <= set(_THIS_MACHINE)


def _offer(jobs: GenerationJobs, local: bool) -> dict[str, Any]:
    """Anyone may ask, so a job's error stays out: it can name a system."""
    with jobs.store.read() as session:
        empty = not study_names(session)
    state = jobs.state(FIRST_STUDY)
    return {
        "can_start": local and empty and jobs.available,
        "model": state.get("model"),
        "failed": bool(state.get("error")),
    }


def _start(jobs: GenerationJobs, local: bool) -> str:
    """On an empty home, someone at the server's own machine needs no secret for this one study."""
    if not _offer(jobs, local)["can_start"]:
        raise InputError("Studies are made in the Admin tab.")
    plan = plan_study(
        FIRST_STUDY, limit=FIRST_STUDY_ITEMS, adapter=jobs.host.adapter, model=jobs.host.model
    )
    create_study(jobs.store, plan)
    jobs.start(FIRST_STUDY)
    [token] = raters.invite(jobs.store, FIRST_STUDY, unnamed=1).values()
    return token
