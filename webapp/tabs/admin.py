"""The calls of the Admin tab. Every one of them needs the secret."""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from starlette.requests import Request
from starlette.routing import Route

from ...annotation.copies.backups import back_up
from ...annotation.copies.snapshots import Snapshots
from ...annotation.feedback.round_studies import rounds_overview
from ...annotation.oversight.changes import home_version, working_links
from ...annotation.oversight.item_view import item_view
from ...annotation.oversight.next_step import Host
from ...annotation.oversight.previews import HOURLY_PAY
from ...annotation.oversight.status import study_setup, study_status
from ...annotation.rating import crowd, raters
from ...annotation.storage.store import Store
from ...annotation.study import lifecycle
from ...annotation.study.overview import overview
from ...annotation.study.running.adjudicating import adjudicate
from ...annotation.study.saved_items import remove_saved_item, saved_items
from ...annotation.study.system_notation import DEFAULT_SYSTEMS
from ...engine.common.datafiles import FILE_KINDS
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import round_folders
from ..routing.api import Action, bearer, route_to
from ..routing.rates import WRONG_SECRETS, Rates, visitor_of
from ..routing.secret import admin_secret
from ..runtime.durability import durability
from ..runtime.hosting import on_space
from ..runtime.jobs import GenerationJobs
from ..runtime.training import TrainingJob, commands_elsewhere, why_not_here
from .admin_files import FILE_ACTIONS, UPLOADS
from .admin_results import RESULT_ACTIONS
from .study_form import AddForm, StudyForm, add_from_form, create_from_form, preview_form

MAX_BYTES = 64 * 2**20


def admin_route(jobs: GenerationJobs, rates: Rates, snapshots: Snapshots | None) -> Route:
    secret = admin_secret(jobs.store.home)[0].encode()

    def admit(request: Request) -> tuple[Store]:
        rates.check(WRONG_SECRETS, visitor_of(request))
        if not secrets.compare_digest(bearer(request).encode(), secret):
            rates.spend(WRONG_SECRETS, visitor_of(request))
            raise raters.AccessError("That is not this server's admin secret.")
        return (jobs.store,)

    server = _Server(jobs, TrainingJob(jobs.store.home), snapshots)
    actions: dict[str, Action] = {
        "version": server.version,
        "home": server.home,
        "studies": server.studies,
        "status": server.status,
        "preview": server.preview,
        "create": server.create,
        "add": server.add,
        "resume": server.resume,
        "rename": server.rename,
        "train": server.train,
        "training": lambda store: server.training.state(),
        "stop-training": lambda store: server.training.stop(),
        "storage": lambda store: durability(store, snapshots),
        "backup": server.backup,
        "rounds": _rounds,
        "setup": _setup,
        "overview": _overview,
        "item": _item,
        "links": _links,
        "crowd": _crowd,
        "erase": raters.erase,
        "invite": _invite,
        "link": raters.set_link,
        "exclude": raters.set_excluded,
        "stop": _stop,
        "close": _close,
        "archive": _archive,
        "adjudicate": adjudicate,
        "unblind": lifecycle.unblind,
        "release": lifecycle.release,
        "drop": lifecycle.drop_held,
        "delete": lifecycle.delete_study,
        "forget": remove_saved_item,
    }
    return route_to("admin", actions | RESULT_ACTIONS | FILE_ACTIONS, admit, MAX_BYTES, UPLOADS)


@dataclass
class _Server:
    """The calls that need more of the server than its store."""

    jobs: GenerationJobs
    training: TrainingJob
    snapshots: Snapshots | None

    def version(self, store: Store) -> str:
        """The page asks for this every few seconds, and for the rest only once it has changed."""
        with store.read() as session:
            stored = home_version(session)
        running = self.jobs.states(), self.training.running_on(), round_folders(store.home)
        return hashlib.sha256(repr([stored, running]).encode()).hexdigest()[:16]

    def home(self, store: Store) -> dict[str, Any]:
        with store.read() as session:
            return {
                "studies": lifecycle.study_names(session),
                "saved": [item.to_json() for item in saved_items(session)],
                "default_systems": DEFAULT_SYSTEMS if self.jobs.available else None,
                "file_kinds": FILE_KINDS,
                "hourly_pay": HOURLY_PAY,
            }

    def studies(self, store: Store) -> list[dict[str, Any]]:
        return [self.status(store, name) for name in self.home(store)["studies"]]

    def status(self, store: Store, name: str) -> dict[str, Any]:
        job, busy = self.jobs.state(name), self.training.running_on()
        elsewhere = why_not_here(self.jobs.available)
        host = Host(self.jobs.available, job["running"], not (elsewhere or busy), busy == name)
        with store.read() as session:
            found = study_status(session, lifecycle.find_study(session, name), store.home, host)
        commands = commands_elsewhere(store.home, name) if elsewhere else []
        return found | {"job": job, "training": {"elsewhere": elsewhere, "commands": commands}}

    def preview(
        self, store: Store, form: StudyForm, hourly_pay: NonNegativeFloat | None = None
    ) -> dict[str, Any]:
        return preview_form(self.jobs, form, hourly_pay)

    def create(self, store: Store, form: StudyForm) -> list[str]:
        return create_from_form(self.jobs, form)

    def add(self, store: Store, name: str, form: AddForm, dry_run: bool = False) -> list[str]:
        return add_from_form(self.jobs, name, form, dry_run)

    def resume(self, store: Store, name: str) -> None:
        self.jobs.host.start()  # which refuses on a server without a model
        lifecycle.set_generating(store, name, True)
        self.jobs.start(name)

    def rename(self, store: Store, name: str, new_name: str) -> None:
        if self.jobs.state(name)["running"] or self.training.running_on() == name:
            raise InputError(f"{name} is generating or training. Stop that, or wait, to rename it.")
        lifecycle.rename_study(store, name, new_name)

    def train(
        self,
        store: Store,
        name: str,
        max_steps: PositiveInt | None = None,
        check_items: NonNegativeInt | None = None,
    ) -> None:
        if reason := why_not_here(self.jobs.available):
            raise InputError(reason)
        flags = {"max-steps": max_steps, "check-items": check_items}
        self.training.start(name, self.jobs.host, flags)

    def backup(self, store: Store) -> str:
        if not self.snapshots:
            if on_space():
                raise InputError("A backup would be wiped with this Space's disk. Download one.")
            return str(back_up(store))
        self.snapshots.attempt()
        if self.snapshots.problem:
            raise InputError(self.snapshots.problem)
        return str(self.snapshots.destination)


def _read(store: Store, name: str, view: Callable[..., Any], *more: Any) -> Any:
    with store.read() as session:
        return view(session, lifecycle.find_study(session, name), *more)


def _setup(store: Store, name: str) -> dict[str, Any]:
    return _read(store, name, study_setup)


def _overview(store: Store, name: str) -> dict[str, Any]:
    return _read(store, name, overview)


def _item(store: Store, name: str, item_key: str) -> dict[str, Any]:
    return _read(store, name, item_view, item_key)


def _links(store: Store, name: str, tokens: list[str]) -> list[dict[str, Any]]:
    return _read(store, name, working_links, tokens)


def _rounds(store: Store) -> list[dict[str, Any]]:
    with store.read() as session:
        return rounds_overview(session, store.home)


def _invite(
    store: Store, name: str, labels: list[str], unnamed: NonNegativeInt, scripted: bool = False
) -> list[Any]:
    return list(raters.invite(store, name, labels, unnamed, scripted).items())


def _stop(store: Store, name: str) -> None:
    lifecycle.set_generating(store, name, False)


def _close(store: Store, name: str, closed: bool) -> None:
    lifecycle.set_closed(store, name, closed)


def _archive(store: Store, name: str, archived: bool) -> None:
    lifecycle.set_archived(store, name, archived)


def _crowd(
    store: Store,
    name: str,
    consent: str | None = None,
    code: str | None = None,
    pairs: NonNegativeInt | None = None,
    screen_out_code: str | None = None,
) -> None:
    crowd.set_crowd(store, name, consent, code, pairs, screen_out_code)
