"""The `graftlab study` subcommands about raters."""

import logging
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from graftlab.annotation.formats import Section, format_sections
from graftlab.commands.options import Commands, positive_int, study_command
from graftlab.commands.serve import DEFAULT_ADDRESS, DEFAULT_PORT
from graftlab.commands.study.shared import add_action, open_store
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.textfiles import read_text

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    add = partial(add_action, actions)
    _add_invite(add("invite", run_invite, "make, renew or revoke raters' links"))
    summary = "set or show the consent text, completion code and each rater's share"
    _add_crowd(add("crowd", run_crowd, summary))
    roster = add("raters", run_raters, "show who each pseudonym is, and how much they rated")
    roster.add_argument("--output", type=Path, metavar="FILE", help="write it as CSV, to pay by")
    mark = add("mark-scripted", run_mark_scripted, "record that a rater was a program, for good")
    mark.add_argument("--rater", required=True, action="append", help="give it once for each")
    erase = add("erase", run_erase, "delete who a rater is and all that they entered, for good")
    erase.add_argument("--rater", required=True, help="a pseudonym, name or participant id")


def _add_invite(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--count", type=positive_int, default=1, metavar="N", help="numbered raters (default: 1)"
    )
    what.add_argument("--rater", action="append", metavar="NAME", help="give it once for each")
    what.add_argument("--open", action="store_true", help="one link that anyone can join by")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--renew", action="store_true", help="replace the --rater's link")
    change.add_argument("--revoke", action="store_true", help="end the --rater's or --open link")
    change.add_argument(
        "--scripted",
        action="store_true",
        help="the new raters are programs, which no report counts as people",
    )
    parser.add_argument(
        "--url",
        default=f"http://{DEFAULT_ADDRESS}:{DEFAULT_PORT}",
        help="where raters reach the server (default: %(default)s)",
    )


def _add_crowd(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--consent", type=Path, metavar="FILE", help="the text that raters must agree to first")
    add("--completion-code", metavar="CODE", help="or an https:// address; '' removes it")
    add("--screen-out-code", metavar="CODE", help="the same, for a rater who misses a pass mark")
    add("--pairs", type=int, metavar="N", help="for each rater, checks included; 0 for no limit")


def run_invite(arguments: Namespace) -> None:
    from graftlab.annotation.rating import raters

    changing = arguments.open or arguments.renew or arguments.revoke
    if changing and not arguments.open and len(arguments.rater or ()) != 1:
        raise InputError("Say whose link to change, with one --rater NAME or with --open.")
    if arguments.open and arguments.scripted:
        raise InputError(
            "Anyone can join by an open link. Use `graftlab study mark-scripted` later."
        )
    if not arguments.url.startswith(("http://", "https://")):
        raise InputError(
            f"--url must start with http:// or https://, as in https://{arguments.url}."
        )
    with open_store(arguments) as store:
        if changing:
            label = None if arguments.open else arguments.rater[0]
            token = raters.set_link(store, arguments.name, label, active=not arguments.revoke)
            tokens = {label or "anyone": token} if token else {}
        else:
            unnamed = 0 if arguments.rater else arguments.count
            tokens = raters.invite(
                store, arguments.name, arguments.rater or (), unnamed, arguments.scripted
            )
    for label, token in tokens.items():
        print(f"{label}\t{raters.link_to(arguments.url, token)}")
    shown = f"A link is shown only once. If raters do not reach the app at {arguments.url}, "
    log.info("%s", f"{shown}change that part." if tokens else "The link no longer works.")


def run_crowd(arguments: Namespace) -> None:
    from graftlab.annotation.rating import crowd

    consent = read_text(arguments.consent) if arguments.consent else None
    with open_store(arguments) as store:
        changes = consent, arguments.completion_code, arguments.pairs, arguments.screen_out_code
        study = crowd.set_crowd(store, arguments.name, *changes)
    print(f"Consent text: {f'{len(study.consent):,} characters' if study.consent else 'none'}")
    print(f"Completion code: {study.completion_code or 'none'}")
    if study.screen_out_code or study.practice_pass or study.check_pass:
        print(f"Screen-out code: {study.screen_out_code or 'none'}")
    print(f"Pairs for each rater: {study.pairs_per_rater or 'no limit'}")
    log.info("Give the platform the link from %s with --open.", study_command("invite", study.name))


def run_raters(arguments: Namespace) -> None:
    from graftlab.annotation.exports.table_files import write_rows
    from graftlab.annotation.rating import crowd
    from graftlab.annotation.study import lifecycle

    with open_store(arguments) as store, store.read() as session:
        roster = crowd.roster(session, lifecycle.find_study(session, arguments.name))
    if path := arguments.output:
        if path.exists() or path.suffix != ".csv":
            raise InputError(f"Name a new file that ends in .csv, in place of {path}.")
        write_rows(path, crowd.ROSTER_COLUMNS, roster)
        print(path)
        return
    header = ["Rater", "Name or participant id", "Pairs", "Minutes", "Checks passed", "Excluded"]
    rows = [
        [
            *(row["rater"], row["name"] or row["participant"] or ""),
            *(str(row["pairs"]), str(row["minutes"])),
            f"{row['checks_passed']} of {row['checks_seen']}",
            "yes" if row["excluded"] else "",
        ]
        for row in roster
    ]
    print(format_sections([Section("Raters", header, rows)], "table") or "There are no raters yet.")


def run_mark_scripted(arguments: Namespace) -> None:
    from graftlab.annotation.rating import raters

    with open_store(arguments) as store:
        for rater in arguments.rater:
            raters.mark_scripted(store, arguments.name, rater)
            log.info("%s is now reported among the scripted raters.", rater)


def run_erase(arguments: Namespace) -> None:
    from graftlab.annotation.rating import raters

    with open_store(arguments) as store:
        label = raters.erase(store, arguments.name, arguments.rater)
    log.info("Erased %s. Earlier backups, snapshots and exports still hold their work.", label)
