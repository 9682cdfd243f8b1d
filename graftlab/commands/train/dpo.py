"""`graftlab train dpo`."""

import argparse
import logging
from pathlib import Path

from graftlab.commands.options import add_home, positive_int
from graftlab.commands.train.flags import TrainingParser, add_settings, read_settings
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.plurals import plural
from graftlab.engine.common.processes import is_main_process
from graftlab.train.trainers.settings import DpoSettings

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
    parser.add_argument(
        "--parent",
        metavar="ADAPTER",
        help="what to go on from: round-N, adapters/NAME, starter, starter-sft, none or a folder "
        "(default: the latest round, else starter)",
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="save the adapter here, not as the home's round"
    )
    parser.add_argument("--dry-run", action="store_true", help="count the pairs, and train nothing")
    add_settings(
        parser,
        DpoSettings,
        ("dpo-beta", float, "how closely the round keeps to its parent"),
        ("draws", positive_int, "masks drawn for each ELBO"),
        ("held-out", float, "the share of prompts kept back to measure accuracy"),
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from graftlab.train.trainers.round_plan import nothing_to_train, plan_round

    settings = read_settings(DpoSettings, arguments)
    plan = plan_round(
        arguments.home, arguments.preferences, settings.model, arguments.parent, arguments.judges
    )
    if not plan.gathered.pairs:
        if not arguments.dry_run:
            raise InputError(nothing_to_train(plan.gathered.left_out))
        print(f"Pairs to train on: 0\n{nothing_to_train(plan.gathered.left_out)}")
        return

    from graftlab.train.trainers.cards import held_out_accuracy
    from graftlab.train.trainers.round_training import summary, tokenize_plan, train_round

    if arguments.dry_run:
        print(summary(plan, tokenize_plan(plan, settings)))
        return
    output = arguments.output and arguments.output.expanduser()
    folder, record = train_round(plan, settings, arguments.home, output, arguments.save_steps)
    if is_main_process():
        print(f"Saved the adapter in {folder} after {plural(record['result']['steps'], 'step')}.")
        print(f"Held-out preference accuracy: {held_out_accuracy(record)}.")
        if not output:
            log.info("To test it blind against its parent: `graftlab study create NAME --round`.")
