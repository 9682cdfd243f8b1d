"""`graftlab train` and its subcommands."""

from graftlab.commands.options import Commands
from graftlab.commands.train import dpo, graft, sft
from graftlab.commands.train.flags import TrainingParser


def register(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a Graft adapter")
    methods = parser.add_subparsers(metavar="METHOD", required=True, parser_class=TrainingParser)
    graft.register(methods)
    sft.register(methods)
    dpo.register(methods)
