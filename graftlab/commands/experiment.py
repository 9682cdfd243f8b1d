"""`graftlab experiment`."""

from graftlab.commands.options import Commands


def register(commands: Commands) -> None:
    pass
