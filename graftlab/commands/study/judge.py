"""`graftlab study judge` and `graftlab study prioritize`."""

import argparse
import logging

from graftlab.commands.options import Commands, positive_int
from graftlab.commands.spending import add_spending_cap, spending_cap
from graftlab.commands.study.shared import add_action, open_store
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.plurals import plural

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    summary = "have a model rate the outputs; run it again to resume"
    _add_judge(add_action(actions, "judge", run_judge, summary))
    summary = "send to people first the pairs that the judges could not settle"
    first = add_action(actions, "prioritize", run_prioritize, summary)
    first.add_argument("--pairs", type=positive_int, metavar="N", help="at most (default: all)")


def _add_judge(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, help="the judge, as the endpoint names it, such as gpt-5")
    add(
        "--endpoint",
        metavar="URL",
        help="an OpenAI-compatible server; not needed if OPENAI_API_KEY or OPENAI_BASE_URL is set",
    )
    add("--format", choices=["rubric", "judgelm"], default="rubric", help="the prompt and reply")
    add("--runs", type=positive_int, default=3, metavar="N", help="for each output (default: 3)")
    add("--label", help="the judge's name in reports (default: the model's)")
    add("--reasoning-effort", metavar="LEVEL", help="for a reasoning model, such as low")
    add("--concurrency", type=positive_int, default=4, metavar="N", help="calls at once (4)")
    add("--timeout", type=float, default=180, metavar="SECONDS", help="for one call (180)")
    add("--dry-run", action="store_true", help="print the estimate, and send nothing")
    add_spending_cap(parser, "this judge's tokens on the study")


@stoppable()
def run_judge(arguments: argparse.Namespace) -> None:
    from graftlab.annotation.judging.judge import Judge, estimate, judge_study
    from graftlab.engine.remote.endpoint import Endpoint

    endpoint = Endpoint(
        arguments.model,
        arguments.endpoint,
        arguments.concurrency,
        arguments.timeout,
        arguments.reasoning_effort,
    )
    judge = Judge(endpoint, arguments.format, arguments.runs, arguments.label)
    budget = spending_cap(arguments)
    with open_store(arguments) as store:
        if arguments.dry_run:
            calls, tokens = estimate(store, arguments.name, judge)
            print(f"{plural(calls, 'call')} to {endpoint.url}: about {budget.describe(tokens)}.")
            return
        tally = judge_study(store, arguments.name, judge, budget)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.missing.most_common())
    print(f"Scored: {tally.scored:,}. Missing: {reasons or 'none'}.")
    print(f"Spent so far: {budget.describe(tally.spent)}.")
    if tally.held:
        log.info("%d outputs are held and unjudged. See `graftlab study release`.", tally.held)
    if not tally.scored:
        raise InputError("The judge gave no valid score. Check --format, or try another model.")


def run_prioritize(arguments: argparse.Namespace) -> None:
    from graftlab.annotation.judging.priority import prioritize

    with open_store(arguments) as store:
        samples = prioritize(store, arguments.name, arguments.pairs)
    print(
        f"People now get {plural(samples.priority, 'prioritised pair')}, then the "
        f"{samples.random:,} of the random sample, then the other {samples.rest:,}."
    )
