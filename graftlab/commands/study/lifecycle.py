"""The `graftlab study` subcommands that follow a study, end it and report on it."""

import logging
from argparse import Namespace
from functools import partial

from graftlab.annotation.formats import Section, format_sections
from graftlab.commands.options import Commands, add_command, add_format, study_command
from graftlab.commands.study.shared import add_action, open_store

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    add = partial(add_action, actions)
    listing = add_command(actions, "list", run_list, "show each study's progress")
    listing.add_argument("--all", action="store_true", help="also list the archived studies")
    release = add(
        "release", run_release, "let raters see an item that was held because it may name a model"
    )
    release.add_argument("--item", required=True, metavar="ID", help="the item's id")
    add("close", run_close, "stop the rating")
    add("reopen", run_reopen, "let the rating go on, unless the study is unblinded")
    add("unblind", run_unblind, "reveal a closed study's systems, for good")
    report = add("report", run_report, "print an unblinded study's results")
    add_format(report)
    report.add_argument(
        "--no-scorers",
        action="store_true",
        help="skip the automatic checks that need a model, unless they are stored",
    )
    instead = report.add_mutually_exclusive_group()
    instead.add_argument(
        "--by", metavar="FIELD", help="also rank the systems for each value of an item's field"
    )
    instead.add_argument(
        "--methods", action="store_true", help="print only a paragraph for a paper's methods"
    )
    instead.add_argument(
        "--cases",
        nargs="?",
        const="",
        metavar="SYSTEM",
        help="print only a system's largest wins and losses (default: the best system's)",
    )
    add("delete", run_delete, "delete a study that has no ratings")


def run_list(arguments: Namespace) -> None:
    from graftlab.annotation.study.lifecycle import all_studies
    from graftlab.annotation.study.overview import progress

    with open_store(arguments) as store, store.read() as session:
        studies = all_studies(session)
        found = [progress(session, s) for s in studies if arguments.all or not s.archived_at]
    if hidden := len(studies) - len(found):
        log.info("Archived and not shown: %d. To list them, add --all.", hidden)
    header = ["Name", "State", "Kind", "Items generated", "Pairs done", "Ratings", "Pairs held"]
    rows = [
        [
            *(study.name, "archived" if study.archived else study.state, study.kind),
            f"{study.generated} of {study.items}",
            f"{study.pairs_done} of {study.pairs}",
            f"{study.ratings} of {study.ratings_wanted}",
            str(study.pairs_held),
        ]
        for study in found
    ]
    table = format_sections([Section("Studies", header, rows)], "table")
    print(table or ("All studies are archived." if studies else "There are no studies yet."))


def run_release(arguments: Namespace) -> None:
    from graftlab.annotation.study import lifecycle

    with open_store(arguments) as store:
        lifecycle.release(store, arguments.name, arguments.item)
    log.info("Released.")


def run_close(arguments: Namespace) -> None:
    from graftlab.annotation.study import lifecycle

    with open_store(arguments) as store:
        study = lifecycle.set_closed(store, arguments.name, closed=True)
    if study.purpose == "collect":
        log.info("Closed. To train on its preferences, run `graftlab train dpo`.")
    else:
        log.info("Closed. For results by system, run %s.", study_command("unblind", arguments.name))


def run_reopen(arguments: Namespace) -> None:
    from graftlab.annotation.study import lifecycle

    with open_store(arguments) as store:
        lifecycle.set_closed(store, arguments.name, closed=False)
    log.info("Open for rating.")


def run_unblind(arguments: Namespace) -> None:
    from graftlab.annotation.study import lifecycle

    with open_store(arguments) as store:
        lifecycle.unblind(store, arguments.name)
    log.info("Unblinded. For the results, run %s.", study_command("report", arguments.name))


def run_delete(arguments: Namespace) -> None:
    from graftlab.annotation.study import lifecycle

    with open_store(arguments) as store:
        lifecycle.delete_study(store, arguments.name)
    log.info("Deleted.")


def run_report(arguments: Namespace) -> None:
    from graftlab.annotation.reporting.cases import render_cases, study_cases
    from graftlab.annotation.reporting.methods import render_methods, study_methods
    from graftlab.annotation.reporting.report import study_report
    from graftlab.annotation.reporting.report_tables import render_report
    from graftlab.commands.checks import load_checks

    study, format = (arguments.home, arguments.name), arguments.format
    if arguments.methods:
        print(render_methods(study_methods(*study), format))
    elif arguments.cases is not None:
        print(render_cases(study_cases(*study, arguments.cases or None), format))
    else:
        checks = None if arguments.no_scorers else load_checks
        print(render_report(study_report(*study, checks, arguments.by), format))
