"""`graftlab experiment`."""

import argparse
import logging
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graftlab.commands.options import (
    Commands,
    add_columns,
    add_command,
    add_engine,
    add_set,
    engine_spec,
    positive_int,
)
from graftlab.engine.canvas.items import ITEM_COLUMNS, read_items
from graftlab.engine.common.errors import InputError
from graftlab.engine.system_specs import ChatSpec

if TYPE_CHECKING:
    from graftlab.annotation.experiments.running import Backend

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    summary = "run one of the papers' experiments, or your own; run it again to resume"
    parser = add_command(commands, "experiment", run, summary)
    add = parser.add_argument
    add("config", nargs="?", help="a built-in name or a TOML file (default: list the names)")
    add("--items", type=Path, metavar="FILE", help="default: the built-in items")
    add_columns(parser, ITEM_COLUMNS)
    add("--limit", type=positive_int, metavar="N", help="items of each level, or of each task")
    add("--output", type=Path, metavar="DIR", help="for the results (default: HOME/experiments)")
    add("--adapter", help="for each system that names none, but vanilla (default: starter)")
    add(
        "--system",
        action="append",
        default=[],
        metavar="NAME[:KEY=VALUE,...]",
        help="add a system, such as gpt:chat=gpt-4o, or replace the one of that name",
    )
    add("--only", action="append", default=[], metavar="NAME", help="keep just these systems")
    add_set(parser, "change a sampler setting of every system that does not set it itself")
    add("--judge", metavar="MODEL", help="have this model rate the outputs too")
    add("--endpoint", metavar="URL", help="the judge's, as for `graftlab study judge`")
    add(
        "--max-tokens",
        type=positive_int,
        metavar="N",
        help="cap the judge's tokens on each study, and the chat systems' in this run",
    )
    add("--task", action="append", help="a harness task or its YAML file, in place of the config's")
    add("--run-generated-code", action="store_true", help="let a task such as HumanEval do so")
    add_engine(parser)


def run(arguments: argparse.Namespace) -> None:
    from graftlab.annotation.experiments.cells import keep_only, make_cells
    from graftlab.annotation.experiments.config import built_in_names, read_experiment
    from graftlab.annotation.experiments.result_files import write_results
    from graftlab.annotation.experiments.results import study_results
    from graftlab.annotation.experiments.running import FOLDER, judge_studies, run_studies
    from graftlab.annotation.formats import Section, format_sections
    from graftlab.annotation.study.starter_items import starter_items
    from graftlab.commands.checks import load_checks
    from graftlab.engine.common.interrupts import stoppable
    from graftlab.engine.remote.endpoint import Endpoint
    from graftlab.train.harness_tasks import task_results

    if not arguments.config:
        rows = [[name, read_experiment(name).title] for name in built_in_names()]
        print(format_sections([Section("Built-in experiments", ["Name", "Title"], rows)], "table"))
        return
    config, home = read_experiment(arguments.config), arguments.home
    config.limit = arguments.limit or config.limit
    chosen = arguments.model, arguments.adapter, arguments.system, dict(arguments.set)
    cells = keep_only(make_cells(config, *chosen, home), arguments.only)
    has_chat = any(isinstance(cell.system, ChatSpec) for cell in cells)
    _check_flags(arguments, bool(config.tasks), has_chat)
    config.tasks = arguments.task or config.tasks
    if config.tasks:
        results = task_results(
            config, cells, home, _backend(arguments), arguments.run_generated_code
        )
    else:
        judge = arguments.judge and Endpoint(arguments.judge, arguments.endpoint)
        items = (
            read_items(arguments.items, arguments.columns)
            if arguments.items
            else starter_items("evaluate")
        )
        with stoppable():
            names = run_studies(config, cells, items, home, _backend(arguments))
            if judge:
                judge_studies(home, names, judge, arguments.max_tokens)
        results = study_results(config, cells, home, names, load_checks)
    print(format_sections(results.sections, "table"))
    folder = arguments.output or home / FOLDER
    write_results(config, cells, results, folder)
    log.info("Wrote %s.md, .tex, .csv, .png and .pdf.", folder / config.name)


def _check_flags(arguments: argparse.Namespace, has_tasks: bool, has_chat: bool) -> None:
    of_judge = ["endpoint"] if has_chat else ["endpoint", "max_tokens"]
    idle = ["items", "judge", *of_judge] if has_tasks else ["task", "run_generated_code"]
    for name in idle + ([] if arguments.judge else of_judge):
        if getattr(arguments, name):
            why = "in this experiment" if name in idle else "without --judge"
            raise InputError(f"--{name.replace('_', '-')} does nothing {why}. Leave it out.")


def _backend(arguments: argparse.Namespace) -> "Backend":
    from graftlab.annotation.experiments.running import Backend
    from graftlab.engine.remote.budget import Budget
    from graftlab.engine.systems import load_engine, opener

    def span_loss(system: Any, item: Any) -> float | None:
        from graftlab.train.losses.span_loss import span_loss

        return span_loss(system, item)

    budget = Budget(max_tokens=arguments.max_tokens)
    # An engine loads on first use, by which time the last one has been dropped.
    opener_for = lru_cache(1)(
        lambda engine: opener(lambda: load_engine(engine), arguments.home, budget)
    )
    return Backend(opener_for, span_loss, engine_spec(arguments))
