"""The `graftlab study` subcommands that copy or move what is stored."""

import logging
from argparse import Namespace

from graftlab.annotation.copies.backups import back_up, restore
from graftlab.annotation.copies.moving import move_study
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.feedback.preferences import export_preferences
from graftlab.annotation.storage.store import Store

log = logging.getLogger(__name__)


def run_export(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        study = export_study(store, arguments.name, arguments.output, arguments.format)
        pairs = export_preferences(store, study.name, arguments.output, arguments.judges)
    print(arguments.output)
    log.info("Preferences, in preferences.jsonl: %d." if pairs else "Preferences: %d.", pairs)
    if not study.unblinded_at:
        log.info("The study is blind, so systems are codes, with no settings or seeds.")


def run_import(arguments: Namespace) -> None:
    with Store(arguments.home, create=True) as store:
        print(import_study(store, arguments.folder, arguments.name))
    log.info("An export holds no links. Use `graftlab study invite --rater rater-1 --renew`.")


def run_backup(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        print(back_up(store, arguments.file))


def run_restore(arguments: Namespace) -> None:
    kept = restore(arguments.home, arguments.file)
    log.info("Restored.%s", f" What it replaced is kept in {kept}" if kept else "")


def run_move(arguments: Namespace) -> None:
    name, kept = move_study(arguments.home, arguments.name, to_sqlite=arguments.to == "sqlite")
    print(name)
    log.info("Moved. Restart the app on that database. The one that it left is kept in %s", kept)
