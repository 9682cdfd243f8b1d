"""`graftlab train`."""

import argparse
from dataclasses import fields
from pathlib import Path

from graftlab.commands.options import Commands, add_model, add_quantization, positive_int
from graftlab.train.recipe import Recipe


def register(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a Graft adapter")
    methods = parser.add_subparsers(metavar="METHOD", required=True)
    sft = methods.add_parser(
        "sft",
        help="Graft-SFT: a LoRA with the anchor-aware loss",
        description="Train a LoRA on the items' train split. Run it again to resume.",
    )
    sft.add_argument("--items", type=Path, required=True, help="a file from `bench build`")
    sft.add_argument("--output", type=Path, required=True, help="the adapter's folder")
    add_model(sft)
    add_quantization(sft)
    sft.add_argument("--max-steps", type=positive_int, help="train this many steps, not --epochs")
    for flag, kind, meaning in (
        ("epochs", positive_int, "passes over the items"),
        ("batch-size", positive_int, "items in a step"),
        ("learning-rate", float, "the peak learning rate"),
        ("rank", positive_int, "the LoRA's rank"),
        ("suffix-share", float, "the share of masks drawn as block-wise decoding meets them"),
        ("seed", int, "seeds the order and the masks"),
    ):
        default = getattr(Recipe, flag.replace("-", "_"))
        sft.add_argument(f"--{flag}", type=kind, default=default, help=f"{meaning} ({default})")
    sft.add_argument(
        "--save-steps", type=positive_int, default=50, help="steps between checkpoints (50)"
    )
    sft.set_defaults(run=run_sft)


def run_sft(arguments: argparse.Namespace) -> None:
    recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})

    from graftlab.train.supervised import train_sft

    record = train_sft(arguments.items, arguments.output, recipe, arguments.save_steps)
    print(f"Saved the adapter in {arguments.output} after {record['result']['steps']} steps.")
