"""`graftlab generate`."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graftlab.commands.options import (
    Commands,
    add_columns,
    add_command,
    add_engine,
    add_set,
    engine_spec,
)
from graftlab.engine.canvas.items import ITEM_COLUMNS, Item, read_items
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.sampler import DECODERS, Sampler, check_seed
from graftlab.engine.systems import answer_items, load_system

if TYPE_CHECKING:
    from graftlab.engine.engine import LocalSystem


def register(commands: Commands) -> None:
    parser = add_command(commands, "generate", run, "answer a prompt around its anchors")
    add_request(parser, "an item file; prints one JSON line each")
    parser.add_argument("--decoder", choices=DECODERS, help="default: focore-a")
    parser.add_argument("--json", action="store_true", help="print segments, steps and time too")


def add_request(parser: argparse.ArgumentParser, items_help: str) -> None:
    """The flags that say what is asked, and of which model."""
    parser.add_argument("--prompt", help="the question or request to answer")
    parser.add_argument("--canvas", help="such as '{24}<literal>Bees dance.</literal>{24}'")
    parser.add_argument("--items", type=Path, help=items_help)
    add_columns(parser, ITEM_COLUMNS)
    add_engine(parser)
    parser.add_argument(
        "--adapter",
        metavar="ADAPTER",
        help="starter, starter-sft, starter-control, none, the home's round-N or adapters/NAME, or "
        "a folder (default: starter on ModernBERT-large and -base, none on any other)",
    )
    parser.add_argument("--seed", type=int, default=0, help="the same for every item (default: 0)")
    add_set(
        parser, "change a sampler setting, such as temperature=0 or tags=false; may be repeated"
    )


def read_request(arguments: argparse.Namespace) -> tuple[list[Item], dict[str, Any]]:
    """The items and the settings. Bad input is refused here, before the slow imports."""
    settings = dict(arguments.set)
    Sampler().but(**settings)
    check_seed(arguments.seed)
    typed = [arguments.prompt, arguments.canvas]
    if arguments.items and typed == [None, None]:
        return read_items(arguments.items, arguments.columns), settings
    if arguments.items or None in typed:
        raise InputError("Give both --prompt and --canvas, or --items alone.")
    return [Item("", arguments.prompt, arguments.canvas)], settings


def load_requested(arguments: argparse.Namespace, settings: dict[str, Any]) -> "LocalSystem":
    return load_system(engine_spec(arguments), arguments.adapter, settings, arguments.home)


def run(arguments: argparse.Namespace) -> None:
    items, settings = read_request(arguments)
    if arguments.decoder:
        settings["decoder"] = arguments.decoder
    system = load_requested(arguments, settings)
    for item, generation in answer_items(system, items, arguments.seed):
        for notice in generation.notices:
            print(f"{item.id}: {notice}" if arguments.items else notice, file=sys.stderr)
        record = ({"id": item.id} if arguments.items else {}) | generation.to_json()
        as_json = arguments.items or arguments.json
        print(json.dumps(record, ensure_ascii=False) if as_json else generation.text, flush=True)
