"""`graftlab study` and its subcommands."""

from graftlab.commands.options import Commands
from graftlab.commands.study import copies, create, judge, lifecycle, plan, raters


def register(commands: Commands) -> None:
    summary = "make a blind study, invite raters, and take out its results"
    parser = commands.add_parser("study", help=summary, description=summary)
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for module in (plan, create, raters, judge, lifecycle, copies):
        module.register(actions)
