"""What every `graftlab study` subcommand needs. Slow imports wait for one to run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from graftlab.commands.options import Commands, add_command

if TYPE_CHECKING:
    from graftlab.annotation.storage.store import Store


def add_action(
    actions: Commands, name: str, run: Callable[[Namespace], None], summary: str
) -> ArgumentParser:
    """A subcommand that acts on one study."""
    parser = add_command(actions, name, run, summary)
    parser.add_argument("name", nargs="?", help="the study, where the home has several")
    return parser


def open_store(arguments: Namespace, create: bool = False) -> "Store":
    from graftlab.annotation.storage.store import Store

    return Store(arguments.home, create)
