"""`graftlab study judge`."""

from graftlab.commands.options import Commands


def register(actions: Commands) -> None:
    pass
