"""`graftlab train`."""

import argparse
from pathlib import Path

from graftlab.commands.options import Commands
from graftlab.commands.train import dpo as train_dpo
from graftlab.commands.train.flags import EPILOG, TrainingParser, add_settings, read_settings
from graftlab.engine.common.plurals import plural
from graftlab.engine.common.processes import is_main_process
from graftlab.train.trainers.settings import Recipe


def register(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a Graft adapter")
    methods = parser.add_subparsers(metavar="METHOD", required=True, parser_class=TrainingParser)
    sft = methods.add_parser(
        "sft",
        help="Graft-SFT: a LoRA with the anchor-aware loss",
        description="Train a LoRA on the items' train split. Run it again to resume.",
        epilog=EPILOG,
        allow_abbrev=False,
    )
    sft.add_argument("--items", type=Path, required=True, help="a file from `bench build`")
    sft.add_argument("--output", type=Path, required=True, help="the adapter's folder")
    sft.add_argument(
        "--control",
        action="store_true",
        help="train on the same answers without their anchors, as a baseline for Graft",
    )
    add_settings(
        sft,
        Recipe,
        ("suffix-share", float, "the share of masks drawn as block-wise decoding meets them"),
    )
    sft.set_defaults(run=run_sft)
    train_dpo.register(methods)


def run_sft(arguments: argparse.Namespace) -> None:
    recipe, output = read_settings(Recipe, arguments), arguments.output.expanduser()

    from graftlab.train.trainers.supervised import train_sft

    record = train_sft(arguments.items.expanduser(), output, recipe, arguments.save_steps)
    if is_main_process():
        print(f"Saved the adapter in {output} after {plural(record['result']['steps'], 'step')}.")
