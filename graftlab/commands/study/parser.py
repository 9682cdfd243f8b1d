"""`graftlab study`: its subcommands and their flags."""

import argparse
from importlib import import_module
from pathlib import Path

from graftlab.commands.options import (
    Commands,
    add_dtype,
    add_home,
    add_model,
    add_quantization,
    positive_int,
)
from graftlab.commands.serve import DEFAULT_ADDRESS, DEFAULT_PORT
from graftlab.commands.study import judge as study_judge

# Imported on use, so that --help is quick. The others are in `study_actions`.
_RUN_IN = {
    "study.making": ("create", "resume"),
    "study.raters": ("invite", "crowd", "raters", "erase"),
    "study.copies": ("export", "import", "backup", "restore", "move"),
}


def register(commands: Commands) -> None:
    summary = "make a blind study, invite raters, and take out its results"
    parser = commands.add_parser("study", help=summary, description=summary)
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(action: str, summary: str, of_a_study: bool = True) -> argparse.ArgumentParser:
        def run(arguments: argparse.Namespace) -> None:
            module = next((m for m, held in _RUN_IN.items() if action in held), "study.actions")
            getattr(import_module(f"graftlab.commands.{module}"), f"run_{action}")(arguments)

        parser = actions.add_parser(action, help=summary, description=summary)
        if of_a_study:
            parser.add_argument("name", nargs="?", help="the study, where the home has several")
        add_home(parser)
        parser.set_defaults(run=run)
        return parser

    _add_create(add("create", "make a study, and generate its outputs", of_a_study=False))
    resume = add("resume", "go on generating a study's outputs")
    add_model(resume)
    add_quantization(resume)
    add_dtype(resume)
    add("list", "show each study's progress", of_a_study=False)
    _add_invite(add("invite", "make, renew or revoke raters' links"))
    _add_crowd(add("crowd", "set or show the consent text, completion code and each rater's share"))
    raters = add("raters", "show who each pseudonym is, and how much they rated")
    raters.add_argument("--output", type=Path, metavar="FILE", help="write it as CSV, to pay by")
    erase = add("erase", "delete who a rater is and all that they entered, for good")
    erase.add_argument("--rater", required=True, help="a pseudonym, name or participant id")
    release = add("release", "let raters see an item that was held because it may name a model")
    release.add_argument("--item", required=True, metavar="ID", help="the item's id")
    study_judge.register(actions)
    add("close", "stop the rating")
    add("reopen", "let the rating go on, unless the study is unblinded")
    add("unblind", "reveal a closed study's systems, for good")
    report = add("report", "print an unblinded study's results")
    report.add_argument("--format", choices=["table", "json", "markdown", "latex"], default="table")
    report.add_argument(
        "--no-scorers",
        action="store_true",
        help="skip the automatic checks that need a model, unless they are stored",
    )
    export = add("export", "write a study's ratings and tables to a folder")
    export.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new folder")
    export.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    export.add_argument(
        "--judges", action="store_true", help="put judges' preferences in preferences.jsonl too"
    )
    import_ = add("import", "read an exported study back in", of_a_study=False)
    import_.add_argument("folder", type=Path, metavar="DIR")
    import_.add_argument("--name", help="a new name for the study")
    add("delete", "delete a study that has no ratings")
    backup = add("backup", "copy the whole database", of_a_study=False)
    backup.add_argument("file", nargs="?", type=Path, help="default: a new file in HOME/backups")
    restore = add("restore", "put a backup back, keeping a copy of the present", of_a_study=False)
    restore.add_argument("file", type=Path)
    move = add("move", "move a study, with its links, to or from $GRAFTLAB_DATABASE_URL")
    move.add_argument("--to", choices=["postgresql", "sqlite"], default="postgresql")


def _add_create(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--items", type=Path, metavar="FILE", help="default: the built-in items")
    source.add_argument("--saved", action="store_true", help="the items saved in the Compare tab")
    parser.add_argument("--limit", type=positive_int, metavar="N", help="only the first N items")
    parser.add_argument(
        "--system",
        action="append",
        default=[],
        metavar="NAME[:KEY=VALUE,...]",
        help="a system to generate with, such as cool:temperature=0.2 or mine:adapter=DIR; "
        "give it once for each (default: vanilla and graft)",
    )
    parser.add_argument(
        "--round",
        nargs="?",
        type=_round_number,
        default=False,
        metavar="N",
        help="evaluate round N (default: the latest) against its parent",
    )
    parser.add_argument(
        "--outputs",
        action="append",
        default=[],
        type=_named_file,
        metavar="NAME=FILE",
        help="a system whose outputs were made elsewhere; give it once for each",
    )
    parser.add_argument("--kind", choices=["rubric", "preference"], default="rubric")
    parser.add_argument(
        "--purpose",
        choices=["evaluate", "collect"],
        default="evaluate",
        help="evaluate on test items (the default), or collect preferences on training items",
    )
    parser.add_argument(
        "--raters", type=positive_int, default=3, metavar="N", help="for each pair (default: 3)"
    )
    parser.add_argument("--instructions", type=Path, metavar="FILE", help="your text for raters")
    parser.add_argument("--practice", type=Path, metavar="FILE", help="practice pairs")
    parser.add_argument("--checks", type=Path, metavar="FILE", help="attention checks")
    add_model(parser)
    add_quantization(parser)
    add_dtype(parser)


def _add_invite(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--count", type=positive_int, default=1, metavar="N", help="numbered raters (default: 1)"
    )
    what.add_argument("--rater", action="append", metavar="NAME", help="give it once for each")
    what.add_argument("--open", action="store_true", help="one link that anyone can join by")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--renew", action="store_true", help="replace the --rater's link")
    change.add_argument("--revoke", action="store_true", help="end the --rater's or --open link")
    parser.add_argument(
        "--url",
        default=f"http://{DEFAULT_ADDRESS}:{DEFAULT_PORT}",
        help="where raters reach the server (default: %(default)s)",
    )


def _add_crowd(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--consent", type=Path, metavar="FILE", help="the text that raters must agree to first")
    add("--completion-code", metavar="CODE", help="or an https:// address; '' removes it")
    add("--pairs", type=int, metavar="N", help="for each rater, checks included; 0 for no limit")


def _round_number(text: str) -> int:
    return positive_int(text.removeprefix("round-"))


def _named_file(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=FILE, such as mine=outputs.jsonl")
    return name, Path(path).expanduser()
