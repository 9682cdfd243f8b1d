"""The `graftlab study` subcommands that change a study without generating anything."""

import logging
from argparse import Namespace
from functools import partial

from graftlab.commands.options import Commands, study_command
from graftlab.commands.study.shared import add_action, open_store
from graftlab.engine.common.plurals import plural

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    add = partial(add_action, actions)
    add("stop", run_stop, "stop generating a study's outputs, in whichever process")
    add("adjudicate", run_adjudicate, "send the pairs that have no majority to one more rater")
    drop = add("drop", run_drop, "leave an item's held pairs out of the study, for good")
    drop.add_argument("--item", required=True, metavar="ID", help="the item's id")
    rename = add("rename", run_rename, "give a study another name; links keep working")
    rename.add_argument("--to", required=True, metavar="NAME", help="the new name")
    archive = add("archive", run_archive, "close a study and hide it; nothing is deleted")
    archive.add_argument("--undo", action="store_true", help="show it again")


def run_stop(arguments: Namespace) -> None:
    from graftlab.annotation.study.lifecycle import set_generating

    with open_store(arguments) as store:
        study = set_generating(store, arguments.name, False)
    if study.generation_stopped:
        resume = study_command("resume", arguments.name)
        log.info("Generation stops after the batch under way. To go on, run %s.", resume)
    else:
        log.info("%s has all its outputs, so there is nothing to stop.", study.name)


def run_adjudicate(arguments: Namespace) -> None:
    from graftlab.annotation.study.running.adjudicating import adjudicate

    with open_store(arguments) as store:
        sent = adjudicate(store, arguments.name)
    if not sent:
        print("No pair that has all its ratings is undecided.")
        return
    print(f"Sent to one more rater: {plural(sent, 'undecided pair')}.")
    invite = study_command("invite", arguments.name)
    log.info("They go to anyone who has not met them. For a new rater, run %s.", invite)


def run_drop(arguments: Namespace) -> None:
    from graftlab.annotation.study.lifecycle import drop_held

    with open_store(arguments) as store:
        drop_held(store, arguments.name, arguments.item)
    log.info("Dropped.")


def run_rename(arguments: Namespace) -> None:
    from graftlab.annotation.study.lifecycle import rename_study

    with open_store(arguments) as store:
        rename_study(store, arguments.name, arguments.to)
    log.info("Renamed.")


def run_archive(arguments: Namespace) -> None:
    from graftlab.annotation.study.lifecycle import set_archived

    with open_store(arguments) as store:
        study = set_archived(store, arguments.name, not arguments.undo)
    log.info("%s is %s.", study.name, "out of the archive" if arguments.undo else "archived")
