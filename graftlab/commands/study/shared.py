"""What every `graftlab study` subcommand needs. Slow imports wait for one to run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from graftlab.commands.options import Commands, add_home

if TYPE_CHECKING:
    from graftlab.annotation.storage.store import Store


def add_action(
    actions: Commands,
    name: str,
    run: Callable[[Namespace], None],
    summary: str,
    of_a_study: bool = True,
) -> ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=summary)
    if of_a_study:
        parser.add_argument("name", nargs="?", help="the study, where the home has several")
    add_home(parser)
    parser.set_defaults(run=run)
    return parser


def open_store(arguments: Namespace, create: bool = False) -> "Store":
    from graftlab.annotation.storage.store import Store

    return Store(arguments.home, create)
