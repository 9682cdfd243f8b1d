"""The `graftlab study` subcommands that copy or move what is stored."""

import logging
from argparse import Namespace
from functools import partial
from pathlib import Path

from graftlab.commands.options import Commands, add_command
from graftlab.commands.study.shared import add_action, open_store

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    add = partial(add_action, actions)
    export = add("export", run_export, "write a study's ratings and tables to a folder")
    export.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new folder")
    export.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    export.add_argument(
        "--judges", action="store_true", help="put judges' preferences in preferences.jsonl too"
    )
    import_ = add_command(actions, "import", run_import, "read an exported study back in")
    import_.add_argument("folder", type=Path, metavar="DIR")
    import_.add_argument("--name", help="a new name for the study")
    backup = add_command(actions, "backup", run_backup, "copy the database, rounds and adapters")
    backup.add_argument("file", nargs="?", type=Path, help="default: a new file in HOME/backups")
    summary = "put a backup back, keeping a copy of the present"
    restore = add_command(actions, "restore", run_restore, summary)
    restore.add_argument("file", type=Path)
    move = add("move", run_move, "move a study, with its links, to or from $GRAFTLAB_DATABASE_URL")
    move.add_argument("--to", choices=["postgresql", "sqlite"], default="postgresql")


def run_export(arguments: Namespace) -> None:
    from graftlab.annotation.exports.exporting import export_study, staged
    from graftlab.annotation.feedback.preferences import export_preferences

    with open_store(arguments) as store, staged(arguments.output) as folder:
        study = export_study(store, arguments.name, folder, arguments.format)
        pairs = export_preferences(store, study.name, folder, arguments.judges)
    print(arguments.output)
    log.info("Preferences, in preferences.jsonl: %d." if pairs else "Preferences: %d.", pairs)
    if not study.unblinded_at:
        log.info("The study is blind, so systems are codes, with no settings or seeds.")


def run_import(arguments: Namespace) -> None:
    from graftlab.annotation.exports.importing import import_study

    with open_store(arguments, create=True) as store:
        print(import_study(store, arguments.folder, arguments.name))
    log.info("An export holds no links. Use `graftlab study invite --rater rater-1 --renew`.")


def run_backup(arguments: Namespace) -> None:
    from graftlab.annotation.copies.backups import back_up

    with open_store(arguments) as store:
        print(back_up(store, arguments.file))


def run_restore(arguments: Namespace) -> None:
    from graftlab.annotation.copies.backups import restore

    kept = restore(arguments.home, arguments.file)
    log.info("Restored.%s", f" What it replaced is kept in {kept}" if kept else "")


def run_move(arguments: Namespace) -> None:
    from graftlab.annotation.copies.moving import move_study

    name, kept = move_study(arguments.home, arguments.name, to_sqlite=arguments.to == "sqlite")
    print(name)
    log.info("Moved. Restart the app on that database. The one that it left is kept in %s", kept)
