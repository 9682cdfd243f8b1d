"""`graftlab train dpo`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from graftlab.commands.options import add_columns, add_home, positive_int
from graftlab.commands.train.flags import (
    TrainingParser,
    add_check_items,
    add_settings,
    read_settings,
    true_or_false,
)
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.plurals import plural
from graftlab.engine.common.processes import is_main_process
from graftlab.train.trainers.settings import RECIPES, DpoSettings

if TYPE_CHECKING:
    from graftlab.annotation.feedback.progress import Progress

log = logging.getLogger(__name__)


def register(methods: "argparse._SubParsersAction[TrainingParser]") -> None:
    parser = methods.add_parser(
        "dpo",
        help="Graft-DPO: the next round, from collected preferences",
        description="Train the next round on the unused preferences of the home's closed collect "
        "studies. Run it again to resume.",
    )
    add_home(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--preferences", type=Path, metavar="FILE", help="train on this instead")
    source.add_argument(
        "--judges", action="store_true", help="also take judges' preferences, as model-labelled"
    )
    add_columns(parser, ("id", "prompt", "canvas", "chosen", "rejected", "split", "strength"))
    parser.add_argument("--study", metavar="NAME", help="only this study, which may still be open")
    parser.add_argument(
        "--parent",
        metavar="ADAPTER",
        help="what to go on from: round-N, adapters/NAME, starter, starter-sft, none or a folder "
        "(default: the latest round, else the model's Graft adapter)",
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="save the adapter here, not as the home's round"
    )
    parser.add_argument("--dry-run", action="store_true", help="count the pairs, and train nothing")
    parser.add_argument(
        "--progress",
        type=Path,
        metavar="FILE",
        help="keep the stage, step and losses here, as JSON",
    )
    add_check_items(parser, 24)
    parser.add_argument(
        "--recipe",
        choices=list(RECIPES),
        help="the defaults of the flags below: graftlab's, whose epochs and learning rate follow "
        "from the number of pairs, or the paper's loss alone",
    )
    add_settings(
        parser,
        DpoSettings,
        ("dpo-beta", float, "how closely the round keeps to its parent"),
        ("draws", positive_int, "masks for each ELBO; without --recipe, it implies the paper's"),
        ("drift-weight", float, "the penalty for moving both answers' scores together"),
        ("top-only", true_or_false, "train only the B matrices of the top third of the layers"),
        ("use-strength", true_or_false, "weigh pairs by how clearly raters preferred a side"),
        ("held-out", float, "the share of prompts kept back to measure accuracy"),
    )
    parser.set_defaults(run=run)


@stoppable()
def run(arguments: argparse.Namespace) -> None:
    from graftlab.annotation.feedback.progress import Progress

    progress = Progress(arguments.progress if is_main_process() else None)
    with progress.reporting():
        _run(arguments, progress)


def _run(arguments: argparse.Namespace, progress: "Progress") -> None:
    from graftlab.train.trainers.round_plan import nothing_to_train, plan_round, recipe_of_run

    if arguments.study is not None and arguments.preferences:
        raise InputError("Give --study or --preferences, not both.")
    output = arguments.output and arguments.output.expanduser()
    recipe = RECIPES[arguments.recipe or ("paper" if arguments.draws else recipe_of_run(output))]
    settings = read_settings(DpoSettings, arguments, **recipe)
    plan = plan_round(
        *(arguments.home, arguments.preferences, settings.model, arguments.parent),
        *(arguments.judges, arguments.study, arguments.columns),
    )
    if not plan.gathered.pairs:
        refusal = nothing_to_train(plan.source, plan.gathered.left_out)
        if not arguments.dry_run:
            raise InputError(refusal)
        print(f"Pairs to train on: 0\n{refusal}")
        return

    from graftlab.annotation.feedback.verdict import round_verdict
    from graftlab.train.trainers.cards import held_out_accuracy, side_by_side
    from graftlab.train.trainers.round_training import summary, tokenize_plan, train_round

    if arguments.dry_run:
        print(summary(plan, tokenize_plan(plan, settings)))
        return
    folder, record = train_round(
        plan,
        settings,
        arguments.home,
        output,
        arguments.save_steps,
        arguments.check_items,
        progress,
    )
    result, verdict = record["result"], round_verdict(record["result"])
    progress.update(stage="done", message=" ".join(verdict))
    if is_main_process():
        print(f"Saved the adapter in {folder} after {plural(result['steps'], 'step')}.")
        print(f"Held-out preference accuracy: {held_out_accuracy(record)}.\n")
        print(*side_by_side(result.get("check", {}), "Parent"), *verdict, sep="\n")
        if not output:
            log.info("To test it blind against its parent: `graftlab study create NAME --round`.")
