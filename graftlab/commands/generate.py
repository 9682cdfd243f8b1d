"""`graftlab generate`."""

import argparse
import json
import sys
from pathlib import Path

from graftlab.commands.options import Commands, add_model, add_quantization, parse_setting
from graftlab.engine.errors import InputError
from graftlab.engine.items import Item, read_items
from graftlab.engine.sampler import DECODERS, Sampler, check_seed


def register(commands: Commands) -> None:
    parser = commands.add_parser("generate", help="answer a prompt around its anchors")
    parser.add_argument("--prompt")
    parser.add_argument("--canvas", help="such as '{24}<literal>Bees dance.</literal>{24}'")
    parser.add_argument("--items", type=Path, help="an item file; prints one JSON line each")
    add_model(parser)
    parser.add_argument(
        "--adapter",
        metavar="starter|none|PATH",
        help="default: starter on the default model, none on any other",
    )
    parser.add_argument("--decoder", choices=DECODERS, help="default: focore-a")
    add_quantization(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=parse_setting,
        metavar="NAME=VALUE",
        help="change a sampler setting, such as temperature=0 or tags=false; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print segments, steps and time too")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    items = _items(arguments)
    settings = dict(arguments.set) | ({"decoder": arguments.decoder} if arguments.decoder else {})
    # Refuse bad input before the slow imports.
    Sampler().but(**settings)
    check_seed(arguments.seed)

    from graftlab.engine.answering import answer_items, load_system

    system = load_system(arguments.model, arguments.quantization, arguments.adapter, settings)
    for item, generation in answer_items(system, items, arguments.seed):
        for notice in generation.notices:
            print(f"{item.id}: {notice}" if arguments.items else notice, file=sys.stderr)
        record = ({"id": item.id} if arguments.items else {}) | generation.to_json()
        as_json = arguments.items or arguments.json
        print(json.dumps(record, ensure_ascii=False) if as_json else generation.text, flush=True)


def _items(arguments: argparse.Namespace) -> list[Item]:
    typed = [arguments.prompt, arguments.canvas]
    if arguments.items and typed == [None, None]:
        return read_items(arguments.items)
    if arguments.items or None in typed:
        raise InputError("Give both --prompt and --canvas, or --items alone.")
    return [Item("", arguments.prompt, arguments.canvas)]
