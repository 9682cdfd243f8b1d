"""`graftlab push`."""

import argparse

from graftlab.commands.options import Commands, add_command


def register(commands: Commands) -> None:
    summary = "put an adapter or a round on the Hugging Face Hub, for --adapter OWNER/NAME"
    add = add_command(commands, "push", run, summary).add_argument
    add("adapter", metavar="ADAPTER", help="the home's round-N or adapters/NAME, or a folder")
    add("repository", metavar="OWNER/NAME", help="a model repository; it is made if it is new")
    add("--public", action="store_true", help="let anyone load it (default: private)")


def run(arguments: argparse.Namespace) -> None:
    from graftlab.annotation.copies.pushing import push_adapter
    from graftlab.engine.model.adapter_names import choose_adapter

    _, adapter = choose_adapter(arguments.adapter, None, arguments.home)
    print(push_adapter(adapter, arguments.repository, arguments.public))
