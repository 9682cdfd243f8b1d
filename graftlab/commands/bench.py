"""`graftlab bench`."""

import argparse
import json
import sys
from pathlib import Path

from graftlab.commands.options import Commands, add_model, positive_int
from graftlab.engine.textfiles import write_text


def register(commands: Commands) -> None:
    parser = commands.add_parser("bench", help="build benchmark and training items")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    build = actions.add_parser("build", help="cut real answers into anchored items")
    build.add_argument(
        "corpora",
        nargs="+",
        type=Path,
        metavar="CORPUS",
        help="JSON Lines or a JSON array, with an instruction and a response in each record",
    )
    build.add_argument("--output", type=Path, help="the item file (default: standard output)")
    build.add_argument("--count", type=positive_int, default=5000, help="items at most (5000)")
    build.add_argument(
        "--max-words", type=positive_int, default=56, help="words in an item's answer at most (56)"
    )
    build.add_argument("--position", choices=["early", "middle", "late"], help="of the anchor")
    build.add_argument("--seed", type=int, default=0)
    add_model(build)
    build.set_defaults(run=run_build)


def run_build(arguments: argparse.Namespace) -> None:
    from graftlab.train.corpora import read_corpora

    sources = read_corpora(arguments.corpora)

    from graftlab.engine.checkpoint import find_checkpoint
    from graftlab.engine.vocabulary import Vocabulary
    from graftlab.train.builder import build_items, summarise

    items = build_items(
        sources,
        Vocabulary(find_checkpoint(arguments.model, weights=False)),
        count=arguments.count,
        max_words=arguments.max_words,
        position=arguments.position,
        seed=arguments.seed,
    )
    text = "".join(json.dumps(item.to_json(), ensure_ascii=False) + "\n" for item in items)
    if arguments.output:
        write_text(arguments.output, text)
    else:
        sys.stdout.write(text)
    print(f"{len(items)} items from {len(sources)} answers\n{summarise(items)}", file=sys.stderr)
