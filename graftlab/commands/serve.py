"""`graftlab serve`."""

import argparse
import os
from functools import partial

from graftlab.commands.options import Commands, add_command, add_engine, engine_spec

DEFAULT_ADDRESS = "127.0.0.1"
DEFAULT_PORT = 7860


def register(commands: Commands) -> None:
    summary = "run the app: compare systems, rate their outputs and manage studies"
    parser = add_command(commands, "serve", run, summary)
    parser.add_argument(
        "--host",
        default=DEFAULT_ADDRESS,
        help="the address to listen on (default: %(default)s, this machine only)",
    )
    parser.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help="0 takes a free one (default: %(default)s)"
    )
    add_engine(parser)
    parser.add_argument(
        "--adapter",
        help="Graft's adapter: starter, the home's round-N or adapters/NAME, a folder or a Hub id "
        "(default: the one from `train graft`, else starter, else the home's latest for the model)",
    )
    parser.add_argument(
        "--rating-only", action="store_true", help="load no model, and leave out Compare and Probe"
    )
    parser.add_argument(
        "--snapshots",
        default=os.environ.get("GRAFTLAB_SNAPSHOTS", "").strip(),
        metavar="PLACE",
        help="a folder, or hf://datasets/OWNER/NAME, to restore from and to keep copies of the "
        "database and the rounds in (default: $GRAFTLAB_SNAPSHOTS)",
    )
    parser.add_argument(
        "--snapshot-minutes",
        type=_minutes,
        default=os.environ.get("GRAFTLAB_SNAPSHOT_MINUTES") or "5",
        metavar="N",
        help="between snapshots (default: $GRAFTLAB_SNAPSHOT_MINUTES, else 5)",
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def run(arguments: argparse.Namespace) -> None:
    from graftlab.webapp.runtime.model_choice import choose_host
    from graftlab.webapp.server import serve

    host = None
    if not arguments.rating_only:
        host = partial(choose_host, arguments.home, engine_spec(arguments), arguments.adapter)
    where, snapshots = (arguments.host, arguments.port), arguments.snapshots
    browse = not arguments.no_browser
    serve(arguments.home, *where, host, browse, snapshots, arguments.snapshot_minutes)


def _minutes(text: str) -> float:
    try:
        if 0.01 <= (minutes := float(text.replace(",", "."))) <= 1440:
            return minutes
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes from 0.01 to 1440")
