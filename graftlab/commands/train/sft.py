"""`graftlab train sft`."""

import argparse
from pathlib import Path

from graftlab.commands.train.flags import SUFFIX_SHARE, TrainingParser, add_settings, read_settings
from graftlab.engine.common.plurals import plural
from graftlab.engine.common.processes import is_main_process
from graftlab.train.trainers.settings import SftSettings


def register(methods: "argparse._SubParsersAction[TrainingParser]") -> None:
    parser = methods.add_parser(
        "sft",
        help="Graft-SFT: a LoRA with the anchor-aware loss",
        description="Train a LoRA on the items' train split. Run it again to resume.",
    )
    parser.add_argument("--items", type=Path, required=True, help="a file from `bench build`")
    parser.add_argument("--output", type=Path, required=True, help="the adapter's folder")
    parser.add_argument(
        "--control",
        action="store_true",
        help="train on the same answers without their anchors, as a baseline for Graft",
    )
    parser.add_argument(
        "--parent",
        metavar="ADAPTER",
        help="what to go on from: starter-sft, starter-control or a folder (default: a new LoRA)",
    )
    add_settings(parser, SftSettings, SUFFIX_SHARE)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    settings, output = read_settings(SftSettings, arguments), arguments.output.expanduser()

    from graftlab.train.trainers.runs import with_model_of_run
    from graftlab.train.trainers.supervised import train_sft

    settings = with_model_of_run(settings, output)
    items = arguments.items.expanduser()
    record = train_sft(items, output, settings, arguments.save_steps, arguments.parent)
    if is_main_process():
        print(f"Saved the adapter in {output} after {plural(record['result']['steps'], 'step')}.")
