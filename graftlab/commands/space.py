"""`graftlab space`."""

import argparse
import logging
from pathlib import Path

from graftlab.commands.options import Commands, add_command, add_dtype, add_quantization

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    summary = "write a folder that is ready to push as a Hugging Face Space, on any hardware"
    parser = add_command(commands, "space", run, summary)
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a new folder")
    add("--model", help="a hub id (default: the adapter's, else ModernBERT-large)")
    add("--adapter", help="Graft's adapter: a round or folder to copy in, or a Hub id")
    add_quantization(parser)
    add_dtype(parser)
    add("--rating-only", action="store_true", help="no model, and no torch to install")


def run(arguments: argparse.Namespace) -> None:
    from graftlab.webapp.space.export import SpacePlan, write_space

    chosen = arguments.model, arguments.adapter, arguments.quantization, arguments.dtype
    write_space(arguments.folder, SpacePlan(*chosen, arguments.rating_only), arguments.home)
    print(arguments.folder)
    log.info("Its README.md says how to push it, and which two settings the Space needs.")
