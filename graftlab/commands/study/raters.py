"""The `graftlab study` subcommands about raters."""

import logging
from argparse import Namespace

from graftlab.annotation.exports.table_files import write_rows
from graftlab.annotation.formats import Section, format_sections
from graftlab.annotation.rating import crowd, raters
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.commands.options import study_command
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.textfiles import read_text

log = logging.getLogger(__name__)


def run_invite(arguments: Namespace) -> None:
    changing = arguments.open or arguments.renew or arguments.revoke
    if changing and not arguments.open and len(arguments.rater or ()) != 1:
        raise InputError("Say whose link to change, with one --rater NAME or with --open.")
    if not arguments.url.startswith(("http://", "https://")):
        raise InputError(
            f"--url must start with http:// or https://, as in https://{arguments.url}."
        )
    with Store(arguments.home) as store:
        if changing:
            label = None if arguments.open else arguments.rater[0]
            token = raters.set_link(store, arguments.name, label, active=not arguments.revoke)
            tokens = {label or "anyone": token} if token else {}
        else:
            unnamed = 0 if arguments.rater else arguments.count
            tokens = raters.invite(store, arguments.name, arguments.rater or (), unnamed)
    for label, token in tokens.items():
        print(f"{label}\t{raters.link_to(arguments.url, token)}")
    shown = f"A link is shown only once. If raters do not reach the app at {arguments.url}, "
    log.info("%s", f"{shown}change that part." if tokens else "The link no longer works.")


def run_crowd(arguments: Namespace) -> None:
    consent = read_text(arguments.consent) if arguments.consent else None
    with Store(arguments.home) as store:
        changes = consent, arguments.completion_code, arguments.pairs
        study = crowd.set_crowd(store, arguments.name, *changes)
    print(f"Consent text: {f'{len(study.consent):,} characters' if study.consent else 'none'}")
    print(f"Completion code: {study.completion_code or 'none'}")
    print(f"Pairs for each rater: {study.pairs_per_rater or 'no limit'}")
    log.info("Give the platform the link from %s with --open.", study_command("invite", study.name))


def run_raters(arguments: Namespace) -> None:
    with Store(arguments.home) as store, store.read() as session:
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


def run_erase(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        label = raters.erase(store, arguments.name, arguments.rater)
    log.info("Erased %s. Earlier backups, snapshots and exports still hold their work.", label)
