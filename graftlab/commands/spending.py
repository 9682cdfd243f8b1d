"""The flags that cap what calls to an endpoint may spend."""

import argparse

from graftlab.commands.options import positive_int
from graftlab.engine.remote.budget import Budget


def add_spending_cap(parser: argparse.ArgumentParser, capped: str) -> None:
    """`capped` says whose tokens count, as in "the rewriter's tokens in this run"."""
    add = parser.add_argument
    add("--max-tokens", type=positive_int, metavar="N", help=f"cap {capped}")
    add("--max-cost", type=float, metavar="AMOUNT", help="cap their cost; needs --prices")
    add("--prices", type=float, nargs=2, metavar=("IN", "OUT"), help="of a million tokens")


def spending_cap(arguments: argparse.Namespace) -> Budget:
    return Budget(
        max_tokens=arguments.max_tokens, max_cost=arguments.max_cost, prices=arguments.prices
    )
