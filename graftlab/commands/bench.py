"""`graftlab bench`."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graftlab.commands.options import Commands, add_columns, add_home, add_model, positive_int
from graftlab.commands.spending import add_spending_cap, spending_cap
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.plurals import plural
from graftlab.engine.common.textfiles import write_text
from graftlab.engine.model.sampler import check_seed
from graftlab.train.items.plan import PAPER_COUNTS, POSITIONS, Plan, parse_counts

if TYPE_CHECKING:
    from graftlab.engine.remote.client import Client


def register(commands: Commands) -> None:
    parser = commands.add_parser("bench", help="build benchmark and training items")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    build = actions.add_parser(
        "build",
        help="rebuild anchored items from real answers",
        description="Rebuild items by the Graft paper's recipe. They are not its IIF-Bench. "
        "Without --rewriter or --examples, styles and moves are mined by their wording.",
    )
    add_sources(build)
    build.add_argument("--output", type=Path, help="the item file (default: standard output)")
    build.add_argument("--pairs", type=Path, help="also write this preference file, for DPO")
    build.add_argument("--anchors", type=int, choices=[1, 2, 3], default=1, help="in an item (1)")
    build.add_argument(
        "--spans", action="store_true", help="one gap inside fixed text, as in rewriting a span"
    )
    build.add_argument("--position", choices=list(POSITIONS), help="of the first anchor")
    build.add_argument(
        "--max-words",
        type=positive_int,
        default=Plan.max_words,
        help="words cut from an answer at most (%(default)s)",
    )
    build.add_argument("--seed", type=int, default=0, help="draws other items (0)")
    add_model(build)
    origin = build.add_mutually_exclusive_group()
    origin.add_argument(
        "--examples",
        action="store_true",
        help="take L2 and L3 from the model-written examples, and L1 too if no corpus is named",
    )
    add_rewriter(build, origin)
    add_home(build)
    build.set_defaults(run=run_build)


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpora",
        nargs="*",
        metavar="CORPUS",
        help="a file of prompts and answers, a dataset's folder, or a hub id",
    )
    add_columns(parser, ("id", "instruction", "context", "response"))
    parser.add_argument(
        "--count",
        default=str(sum(PAPER_COUNTS.values())),
        help="items at most (%(default)s, as in the paper), or by level: L1-include=50,L3=100",
    )


def add_rewriter(parser: argparse.ArgumentParser, group: Any) -> None:
    """--rewriter itself goes in `group`."""
    group.add_argument("--rewriter", metavar="MODEL", help="the chat model that writes L2 and L3")
    add = parser.add_argument
    add("--endpoint", metavar="URL", help="the rewriter's OpenAI-compatible server")
    add("--concurrency", type=positive_int, default=4, help="calls at once (4)")
    add("--timeout", type=float, default=180, metavar="SECONDS", help="for one call (180)")
    add("--reasoning-effort", metavar="LEVEL", help="for a reasoning model, such as low")
    add_spending_cap(parser, "the rewriter's tokens in this run")


def open_rewriter(arguments: argparse.Namespace) -> AbstractContextManager["Client | None"]:
    """Its flags are checked at once. Nothing is opened until the context is entered."""
    from graftlab.engine.remote.client import Client
    from graftlab.engine.remote.endpoint import Endpoint
    from graftlab.engine.remote.reply_cache import CACHE_FILE

    if arguments.endpoint and not arguments.rewriter:
        raise InputError("--endpoint needs --rewriter, the name of the model that it serves.")
    if not arguments.rewriter:
        return nullcontext()
    endpoint = Endpoint(
        *(arguments.rewriter, arguments.endpoint, arguments.concurrency, arguments.timeout),
        reasoning_effort=arguments.reasoning_effort,
    )
    cap = spending_cap(arguments)

    @contextmanager
    def opened() -> Iterator[Client]:
        with Client(endpoint, arguments.home / CACHE_FILE, cap) as client:
            yield client

    return opened()


@stoppable()
def run_build(arguments: argparse.Namespace) -> None:
    from graftlab.train.items.corpora import read_corpora

    _check(arguments)
    plan = Plan(
        parse_counts(arguments.count),
        arguments.examples,
        arguments.spans,
        arguments.anchors,
        arguments.position,
        arguments.max_words,
        arguments.seed,
    )
    rewriter = open_rewriter(arguments)
    sources = read_corpora(arguments.corpora, arguments.columns)

    from graftlab.engine.model.checkpoint import find_checkpoint
    from graftlab.engine.model.vocabulary import Vocabulary
    from graftlab.train.items.builder import build_items, summarise
    from graftlab.train.items.item_pairs import build_pairs

    vocabulary = Vocabulary(find_checkpoint(arguments.model, weights=False))
    with rewriter as client:
        items = build_items(sources, vocabulary, plan, client)
    _write(arguments.output, (item.to_json() for item in items))
    built, read = plural(len(items), "item"), plural(len(sources), "answer")
    heading = f"A rebuild of {built}, from corpora of {read}"
    print(heading, summarise(items, plan), sep="\n", file=sys.stderr)
    if arguments.pairs:
        _write(arguments.pairs, build_pairs(items, vocabulary, arguments.model, plan.seed))


def _check(arguments: argparse.Namespace) -> None:
    """Before any call is paid for."""
    check_seed(arguments.seed)
    if not (arguments.corpora or arguments.examples):
        raise InputError("Name a corpus, or give --examples.")
    if arguments.spans and (arguments.pairs or arguments.anchors > 1):
        raise InputError("--spans makes items of one gap. Leave out --pairs and --anchors.")
    taken = {Path(corpus).expanduser().resolve() for corpus in arguments.corpora}
    for path in filter(None, (arguments.output, arguments.pairs)):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be overwritten. Choose another.")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        taken.add(path.resolve())


def _write(path: Path | None, records: Iterable[dict[str, Any]]) -> None:
    text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    if path:
        write_text(path, text)
    else:
        sys.stdout.write(text)
