"""`graftlab train graft`."""

import argparse
import shlex
from dataclasses import replace

from graftlab.commands.bench import add_rewriter, add_sources, open_rewriter
from graftlab.commands.options import add_home, positive_int
from graftlab.commands.train.flags import (
    SUFFIX_SHARE,
    TrainingParser,
    add_check_items,
    add_settings,
    read_settings,
)
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.processes import process_count
from graftlab.engine.model.adapter_names import full_model_name
from graftlab.train.items.plan import parse_counts
from graftlab.train.trainers.settings import SftSettings

_LONGEST = 1024


def register(methods: "argparse._SubParsersAction[TrainingParser]") -> None:
    parser = methods.add_parser(
        "graft",
        help="all of it: from a stock backbone to a Graft adapter in the home",
        description="Build items, run SFT and then DPO, check the result against vanilla, and save "
        "it where `graftlab serve` finds it. It needs no corpus and no endpoint. Run it again to "
        "resume. --epochs, --learning-rate and --suffix-share are SFT's; --max-steps is for each.",
    )
    add_home(parser)
    add_sources(parser)
    parser.add_argument(
        "--max-length",
        type=positive_int,
        default=_LONGEST,
        metavar="TOKENS",
        help="of an item, with its prompt (%(default)s, as in the paper)",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="tell the memory and time, and download no weights"
    )
    add_check_items(parser, 40)
    add_rewriter(parser, parser)
    add_settings(parser, SftSettings, SUFFIX_SHARE)
    parser.set_defaults(run=run)


@stoppable()
def run(arguments: argparse.Namespace) -> None:
    from graftlab.train.items.corpora import read_corpora

    if process_count() > 1:
        raise InputError(
            "`train graft` uses one GPU. For several, run `train sft` and `train dpo`."
        )
    if arguments.max_length > _LONGEST:
        raise InputError(f"--max-length can be {_LONGEST} at most.")
    if arguments.rewriter and not arguments.corpora:
        raise InputError("--rewriter rewrites the answers of a corpus. Name one.")
    settings, counts = read_settings(SftSettings, arguments), parse_counts(arguments.count)
    settings = replace(settings, model=full_model_name(settings.model))
    rewriter = open_rewriter(arguments)
    sources = read_corpora(arguments.corpora, arguments.columns)

    from graftlab.annotation.feedback.verdict import graft_verdict
    from graftlab.train.graft import build_data, forecast, train_graft
    from graftlab.train.trainers.cards import side_by_side

    # Without the rewriter first, so that no call is paid for a run that cannot fit.
    data = build_data(settings, sources, counts, arguments.max_length)
    print(forecast(settings, data), flush=True)
    if arguments.dry_run:
        return
    with rewriter as client:
        if client:
            data = build_data(settings, sources, counts, arguments.max_length, client)
    folder, record = train_graft(
        settings, data, arguments.home, arguments.save_steps, arguments.check_items
    )
    check = record["result"]["vanilla_check"]
    print("", *side_by_side(check, "Vanilla"), *graft_verdict(check), sep="\n")
    serve = [
        "graftlab",
        "serve",
        "--home",
        str(arguments.home),
        "--adapter",
        f"adapters/{folder.name}",
    ]
    serve += [f"--quantization={settings.quantization}"] * (settings.quantization != "auto")
    print(f"Saved the adapter in {folder}. To compare it with vanilla: `{shlex.join(serve)}`.")
