"""`graftlab study create` and `resume`."""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from graftlab.commands.options import (
    Commands,
    add_command,
    add_engine,
    engine_spec,
    positive_int,
    study_command,
)
from graftlab.commands.study.shared import add_action, open_store
from graftlab.engine.canvas.items import read_items
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.processes import is_main_process, process_count
from graftlab.engine.common.textfiles import read_text
from graftlab.engine.system_specs import EngineSpec, Opener
from graftlab.engine.systems import load_engine, opener

if TYPE_CHECKING:
    from graftlab.annotation.storage.store import Store

log = logging.getLogger(__name__)


def register(actions: Commands) -> None:
    summary = "make a study, and generate its outputs"
    create, resume = (partial(_in_main_process, run) for run in (run_create, run_resume))
    _add_create(add_command(actions, "create", create, summary))
    summary = "go on generating a study's outputs, as it began"
    add_engine(add_action(actions, "resume", resume, summary))


def _add_create(parser: ArgumentParser) -> None:
    parser.add_argument("name")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--items", type=Path, metavar="FILE", help="default: the built-in items")
    source.add_argument("--saved", action="store_true", help="the items saved in the Compare tab")
    parser.add_argument("--limit", type=positive_int, metavar="N", help="only the first N items")
    parser.add_argument(
        "--system",
        action="append",
        default=[],
        metavar="NAME[:KEY=VALUE,...]",
        help="a system to generate with, such as cool:temperature=0.2 or mine:adapter=DIR; "
        "give it once for each (default: vanilla and graft; on the default model, vanilla is "
        "starter-control, and a system named none is the bare backbone)",
    )
    parser.add_argument(
        "--round",
        nargs="?",
        type=_round_number,
        default=False,
        metavar="N",
        help="evaluate round N (default: the latest) against its parent",
    )
    parser.add_argument(
        "--outputs",
        action="append",
        default=[],
        type=_named_file,
        metavar="NAME=FILE",
        help="a system whose outputs were made elsewhere; give it once for each",
    )
    parser.add_argument("--kind", choices=["rubric", "preference"], default="rubric")
    parser.add_argument(
        "--purpose",
        choices=["evaluate", "collect"],
        default="evaluate",
        help="evaluate on test items (the default), or collect preferences on training items",
    )
    parser.add_argument(
        "--raters", type=positive_int, default=3, metavar="N", help="for each pair (default: 3)"
    )
    parser.add_argument("--instructions", type=Path, metavar="FILE", help="your text for raters")
    parser.add_argument("--practice", type=Path, metavar="FILE", help="practice pairs")
    parser.add_argument("--checks", type=Path, metavar="FILE", help="attention checks")
    add_engine(parser)


def run_create(arguments: Namespace) -> None:
    from graftlab.annotation.study.creation import create_study
    from graftlab.annotation.study.planning import against_parent, plan_study
    from graftlab.annotation.study.saved_items import saved_items

    systems = arguments.system
    if arguments.round is not False:
        if arguments.purpose != "evaluate":
            raise InputError("--round evaluates. To collect on a round, use --system round-N.")
        systems = [*against_parent(arguments.home, arguments.round), *systems]
    items = read_items(arguments.items) if arguments.items else None
    if arguments.saved:
        with open_store(arguments) as store, store.read() as session:
            items = saved_items(session)
    plan = plan_study(
        arguments.name,
        items,
        purpose=arguments.purpose,
        limit=arguments.limit,
        systems=systems,
        home=arguments.home,
        model=arguments.model,
        outputs=arguments.outputs,
        practice=arguments.practice,
        checks=arguments.checks,
        kind=arguments.kind,
        raters_per_pair=arguments.raters,
        instructions=read_text(arguments.instructions) if arguments.instructions else "",
    )
    for notice in plan.notices():
        log.info("%s", notice)
    open_system = _opener(arguments, EngineSpec(plan.model))
    with open_store(arguments, create=True) as store:
        create_study(store, plan, open_system)
        _generate(store, plan.name, open_system)


def run_resume(arguments: Namespace) -> None:
    from graftlab.annotation.study.generating import study_engine

    with open_store(arguments) as store:
        _generate(store, arguments.name, _opener(arguments, study_engine(store, arguments.name)))


def _in_main_process(action: Callable[[Namespace], None], arguments: Namespace) -> None:
    """Under a launcher, the other processes only generate for it."""
    if process_count() == 1:
        return action(arguments)
    from graftlab.engine.distributed import assist, joined

    with joined():
        return action(arguments) if is_main_process() else assist()


def _opener(arguments: Namespace, of_study: EngineSpec) -> Opener:
    engine = engine_spec(arguments).or_else(of_study)
    open_system = opener(lambda: load_engine(engine), arguments.home)
    if process_count() == 1:
        return open_system
    from graftlab.engine.distributed import spread

    return spread(open_system, engine)


@stoppable()
def _generate(store: "Store", name: str | None, open_system: Opener) -> None:
    from graftlab.annotation.study import lifecycle
    from graftlab.annotation.study.generating import generate_outputs
    from graftlab.annotation.study.overview import held_outputs, progress, unmarked_items
    from graftlab.annotation.study.shortfalls import unmarked_outputs

    batches = generate_outputs(store, name, open_system)
    done, total = next(batches)
    if done < total:
        log.info(
            "Rating can begin meanwhile. If this stops, run %s.", study_command("resume", name)
        )
        with tqdm(desc="Generating", initial=done, total=total, unit="item") as bar:
            for done, _ in batches:
                bar.update(done - bar.n)
    with store.read() as session:
        study = lifecycle.find_study(session, name)
        made, held = progress(session, study), held_outputs(session, study)
        unmarked = unmarked_items(session, study)
    print(f"{made.name} is ready. Pairs: {made.pairs}. Raters needed: {made.raters_needed}.")
    for warning in unmarked_outputs(unmarked, made.purpose == "collect"):
        log.warning("%s", warning)
    for output in held:
        log.warning("Held: item %r may name its model (%r).", output["item"], output["words"])
    if held:
        log.warning("No rater sees those pairs until `graftlab study release --item ID`.")
    log.info("Next: %s, then `graftlab serve`.", study_command("invite", name))


def _round_number(text: str) -> int:
    return positive_int(text.removeprefix("round-"))


def _named_file(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise ArgumentTypeError(f"write {text!r} as NAME=FILE, such as mine=outputs.jsonl")
    return name, Path(path).expanduser()
