"""The `graftlab study` subcommands that copy or move what is stored."""

import logging
from argparse import Namespace
from functools import partial
from pathlib import Path

from graftlab.commands.options import Commands, add_columns, add_command
from graftlab.commands.study.shared import add_action, open_store
from graftlab.engine.common.datafiles import FILE_KINDS
from graftlab.engine.common.errors import InputError

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    add = partial(add_action, actions)
    export = add("export", run_export, "write a study's ratings and tables to a folder")
    export.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new folder")
    export.add_argument(
        "--format", choices=["csv", "jsonl"], default="csv", help="of the tables (default: csv)"
    )
    export.add_argument(
        "--judges", action="store_true", help="put judges' preferences in preferences.jsonl too"
    )
    export.add_argument(
        "--release",
        action="store_true",
        help="write a dataset to publish, with its card, the raters' instructions and a citation",
    )
    export.add_argument(
        "--author", action="append", default=[], help="for a release's citation; repeatable"
    )
    export.add_argument("--license", default="", help="a release's licence, such as cc-by-4.0")
    import_ = add_command(actions, "import", run_import, "read an exported study back in")
    source = import_.add_mutually_exclusive_group(required=True).add_argument
    source("folder", nargs="?", type=Path, metavar="DIR", help="an export, or a zip of it")
    source(
        "--example",
        action="store_true",
        help="the tutorial's study, whose outputs are model-written and whose raters are scripts",
    )
    import_.add_argument("--name", help="a new name for the study")
    _add_import_ratings(actions)
    backup = add_command(actions, "backup", run_backup, "copy the database, rounds and adapters")
    backup.add_argument("file", nargs="?", type=Path, help="default: a new file in HOME/backups")
    summary = "put a backup back, keeping a copy of the present"
    restore = add_command(actions, "restore", run_restore, summary)
    restore.add_argument("file", type=Path, help="a backup or a snapshot")
    move = add("move", run_move, "move a study, with its links, to or from $GRAFTLAB_DATABASE_URL")
    move.add_argument(
        "--to",
        choices=["postgresql", "sqlite"],
        default="postgresql",
        help="where the study goes (default: postgresql)",
    )


def _add_import_ratings(actions: Commands) -> None:
    summary = "add ratings that were made elsewhere to a study"
    parser = add_action(actions, "import-ratings", run_import_ratings, summary)
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help=f"a table in {FILE_KINDS}, or an export of MTurk, Label Studio, Potato or Qualtrics",
    )
    add_columns(
        parser,
        (),
        "where the file has its own names for columns. NAME is rater, item, system, system_a, "
        "system_b, choice, or a criterion's key, alone or after a_ or b_",
    )
    parser.add_argument(
        "--tasks",
        type=Path,
        metavar="FILE",
        help="what the platform was given, where its export has only the tasks' ids",
    )
    parser.add_argument("--scripted", action="store_true", help="these raters are not people")
    parser.add_argument("--dry-run", action="store_true", help="check the file and store nothing")


def run_export(arguments: Namespace) -> None:
    from graftlab.annotation.exports.exporting import export_study
    from graftlab.annotation.feedback.preferences import export_preferences

    def add_preferences(folder: Path) -> None:
        pairs = export_preferences(store, arguments.name, folder, arguments.judges)
        log.info("Preferences, in preferences.jsonl: %d." if pairs else "Preferences: %d.", pairs)

    export = export_study
    if arguments.release:
        from graftlab.annotation.exports.release import Credit, export_release

        export = partial(export_release, credit=Credit(arguments.author, arguments.license))
    elif arguments.author or arguments.license:
        raise InputError("--author and --license are for a release. Add --release.")
    with open_store(arguments) as store:
        study = export(store, arguments.name, arguments.output, arguments.format, add_preferences)
    print(arguments.output)
    if not study.unblinded_at:
        log.info("The study is blind, so systems are codes, with no settings or seeds.")


def run_import(arguments: Namespace) -> None:
    from graftlab.annotation.exports.importing import EXAMPLE, import_study

    with open_store(arguments, create=True) as store:
        print(import_study(store, arguments.folder or EXAMPLE, arguments.name))
    if arguments.example:
        log.info("Its items and outputs are model-written, and scripts made every rating.")
    else:
        log.info("An export holds no links. Use `graftlab study invite --rater rater-1 --renew`.")


def run_import_ratings(arguments: Namespace) -> None:
    from graftlab.annotation.tables.rating_import import import_ratings

    options = {name: getattr(arguments, name) for name in ("tasks", "scripted", "dry_run")}
    with open_store(arguments) as store:
        print(import_ratings(store, arguments.name, arguments.file, arguments.columns, **options))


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
