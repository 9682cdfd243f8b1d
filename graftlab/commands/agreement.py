"""`graftlab agreement`."""

import argparse
from pathlib import Path

from graftlab.commands.options import Commands, add_columns, add_command, add_format
from graftlab.engine.common.datafiles import FILE_KINDS
from graftlab.engine.common.errors import InputError

COLUMNS = ("item", "annotator", "dimension", "score", "system", "level", "group", "task")


def register(commands: Commands) -> None:
    summary = "measure how far raters agree, in a study or in a table of scores"
    parser = add_command(commands, "agreement", run, summary)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help=f"a table in {FILE_KINDS}, with item, annotator, dimension and score, or with item "
        "and one column for each rater; or an export of MTurk, Label Studio, Potato or Qualtrics "
        "(default: the study in the home folder)",
    )
    add_columns(parser, COLUMNS)
    parser.add_argument("--study", help="the study's name, where the home has several")
    parser.add_argument(
        "--metric",
        type=str.lower,
        choices=["nominal", "ordinal", "interval", "ratio"],
        default="interval",
        help="the scale of the scores (default: interval); the winner is always nominal",
    )
    add_format(parser)


def run(arguments: argparse.Namespace) -> None:
    from graftlab.annotation.agreement.agreement_tables import render_agreement

    if arguments.file and arguments.study:
        raise InputError("Both a file and --study were given. Leave one of them out.")
    if arguments.columns and not arguments.file:
        raise InputError("--columns names the columns of a file. Give the file too.")
    if arguments.file:
        from graftlab.annotation.agreement.figures import measure
        from graftlab.annotation.tables.scores import read_scores

        rows = list(map(measure, read_scores(arguments.file, arguments.metric, arguments.columns)))
    else:
        from graftlab.annotation.agreement.of_study import study_agreement
        from graftlab.annotation.study.loading import load_records

        rows = study_agreement(load_records(arguments.home, arguments.study), arguments.metric)
    print(render_agreement(rows, arguments.format))
