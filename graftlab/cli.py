"""The `graftlab` command."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from graftlab import __version__
from graftlab.commands import (
    agreement,
    bench,
    experiment,
    generate,
    probe,
    push,
    serve,
    space,
    study,
    train,
)
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.installed import needing_models


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="graftlab", description="Try, rate and train anchored masked diffusion models."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (serve, generate, probe, bench, train, study, agreement, experiment, push, space):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("graftlab").setLevel(logging.INFO)
    # It advises trusting remote code, for a CPU kernel that graftlab does not use.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with needing_models():
            arguments.run(arguments)
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Keep Python's last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"graftlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("graftlab: stopped.", file=sys.stderr)
        return 130
    return 0
