"""`graftlab serve`."""

import argparse

from graftlab.commands.options import Commands, add_home, add_model, add_quantization

DEFAULT_ADDRESS = "127.0.0.1"
DEFAULT_PORT = 7860


def register(commands: Commands) -> None:
    summary = "run the app: compare systems, rate their outputs and manage studies"
    parser = commands.add_parser("serve", help=summary, description=summary)
    parser.add_argument(
        "--host",
        default=DEFAULT_ADDRESS,
        help="the address to listen on (default: %(default)s, this machine only)",
    )
    parser.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help="0 takes a free one (default: %(default)s)"
    )
    add_home(parser)
    add_model(parser)
    add_quantization(parser)
    parser.add_argument(
        "--adapter", default="starter", help="Graft's adapter: starter (the default) or a folder"
    )
    parser.add_argument(
        "--rating-only", action="store_true", help="load no model, and leave out the Compare tab"
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from graftlab.engine.host import EngineHost
    from graftlab.webapp.server import serve

    host = None
    if not arguments.rating_only:
        host = EngineHost(arguments.model, arguments.quantization, arguments.adapter)
    serve(arguments.home, arguments.host, arguments.port, host, not arguments.no_browser)
