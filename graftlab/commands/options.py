"""Flags that several commands share."""

import argparse
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeAlias

from graftlab.annotation.storage.homes import default_home
from graftlab.engine.common.column_names import parse_columns
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.sampler import read_value
from graftlab.engine.system_specs import EngineSpec

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], None], summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    add_home(parser)
    return parser


def add_home(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--home",
        type=lambda text: Path(text).expanduser(),
        default=default_home(),
        help="the folder that holds all state (default: $GRAFTLAB_HOME, else ./graftlab-home)",
    )


def add_format(parser: argparse.ArgumentParser) -> None:
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--format",
        choices=["table", "json", "markdown", "latex"],
        default="table",
        help="how to print it (default: table)",
    )
    output.add_argument(
        "--json", dest="format", action="store_const", const="json", help="as --format json"
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    """The flags that `engine_spec` reads."""
    add_model(parser)
    add_quantization(parser)
    add_dtype(parser)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="a hub id or a folder (default: the adapter's, else ModernBERT-large)"
    )


def add_quantization(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--quantization",
        choices=["auto", "none", "int8", "nf4"],
        default="auto",
        help="how to compress the weights (default: auto, by the device and the model's size)",
    )


def add_dtype(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dtype",
        choices=["auto", "float32", "bfloat16", "float16"],
        default="auto",
        help="the number format; on a CPU, naming one turns off automatic int8 (default: auto)",
    )


def add_set(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], type=_parse_setting, metavar="NAME=VALUE", help=help
    )


def add_columns(parser: argparse.ArgumentParser, names: Collection[str], help: str = "") -> None:
    """`arguments.columns` is then a `Columns`. With no `names`, any name is allowed."""

    class Gather(argparse.Action):
        def __call__(self, _: Any, arguments: Any, text: Any, flag: Any = None) -> None:
            try:
                more = parse_columns(text, names)
            except InputError as error:
                raise argparse.ArgumentError(self, str(error)) from error
            given = arguments.columns
            arguments.columns = given | {n: [*given.get(n, ()), *c] for n, c in more.items()}

    help = help or f"where a file has its own names for columns. NAME is one of {', '.join(names)}"
    parser.add_argument(
        "--columns", action=Gather, default={}, metavar="NAME=COLUMN,...", help=help
    )


def engine_spec(arguments: argparse.Namespace) -> EngineSpec:
    return EngineSpec(arguments.model, arguments.quantization, arguments.dtype)


def study_command(action: str, name: str | None) -> str:
    """For a hint. It repeats the name, which a home with several studies needs."""
    return f"`{shlex.join(['graftlab', 'study', action, *filter(None, [name])])}`"


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=VALUE, such as temperature=0")
    return name.strip().replace("-", "_"), read_value(value)
