"""The `graftlab study` subcommands that follow a study, end it and report on it."""

import logging
from argparse import Namespace

from graftlab.annotation.formats import Section, format_sections
from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.reporting.report_tables import render_report
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.overview import progress
from graftlab.commands.checks import load_checks
from graftlab.commands.options import study_command

log = logging.getLogger(__name__)


def run_list(arguments: Namespace) -> None:
    with Store(arguments.home) as store, store.read() as session:
        names = lifecycle.study_names(session)
        found = [progress(session, lifecycle.find_study(session, name)) for name in names]
    header = ["Name", "State", "Kind", "Items generated", "Pairs done", "Ratings", "Pairs held"]
    rows = [
        [
            *(study.name, study.state, study.kind),
            f"{study.generated} of {study.items}",
            f"{study.pairs_done} of {study.pairs}",
            f"{study.ratings} of {study.ratings_wanted}",
            str(study.pairs_held),
        ]
        for study in found
    ]
    print(
        format_sections([Section("Studies", header, rows)], "table") or "There are no studies yet."
    )


def run_release(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        lifecycle.release(store, arguments.name, arguments.item)
    log.info("Released.")


def run_close(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        lifecycle.set_closed(store, arguments.name, closed=True)
        with store.read() as session:
            collects = lifecycle.find_study(session, arguments.name).purpose == "collect"
    if collects:
        log.info("Closed. To train on its preferences, run `graftlab train dpo`.")
    else:
        log.info("Closed. For results by system, run %s.", study_command("unblind", arguments.name))


def run_reopen(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        lifecycle.set_closed(store, arguments.name, closed=False)
    log.info("Open for rating.")


def run_unblind(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        lifecycle.unblind(store, arguments.name)
    log.info("Unblinded. For the results, run %s.", study_command("report", arguments.name))


def run_delete(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        lifecycle.delete_study(store, arguments.name)
    log.info("Deleted.")


def run_report(arguments: Namespace) -> None:
    checks = None if arguments.no_scorers else load_checks
    print(render_report(study_report(arguments.home, arguments.name, checks), arguments.format))
