"""`graftlab study create`, and the subcommands that go on generating: `resume` and `add`."""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tqdm import tqdm

from graftlab.commands.options import (
    Commands,
    add_columns,
    add_command,
    add_engine,
    engine_spec,
    positive_int,
    study_command,
)
from graftlab.commands.spending import add_spending_cap, spending_cap
from graftlab.commands.study import changes
from graftlab.commands.study.shared import add_action, open_store
from graftlab.engine.canvas.items import STUDY_COLUMNS, Item, read_items
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.plurals import plural
from graftlab.engine.common.processes import is_main_process, process_count
from graftlab.engine.common.textfiles import read_text
from graftlab.engine.system_specs import EngineSpec, Opener
from graftlab.engine.systems import load_engine, opener

if TYPE_CHECKING:
    from graftlab.annotation.storage.store import Store
    from graftlab.annotation.study.planning import StudyPlan

log = logging.getLogger(__name__)

# The flags that `plan_study` takes under their own names.
_PASSED_ON = (
    *("purpose", "limit", "sample", "sample_seed", "home", "model", "outputs", "columns"),
    *("design", "pairs_per_item", "meetings", "candidates"),
    *("practice", "checks", "practice_pass", "check_pass"),
)


def register(actions: Commands) -> None:
    create, resume, add = (partial(_in_main_process, r) for r in (run_create, run_resume, run_add))
    parser = add_command(actions, "create", create, "make a study, and generate its outputs")
    parser.add_argument("name", help="a name for the new study")
    _add_parts(parser)
    _add_design(parser)
    _add_for_raters(parser)
    summary = "go on generating a study's outputs, as it began"
    _add_generation(add_action(actions, "resume", resume, summary))
    summary = "give a running study more items, systems or raters for each pair"
    _add_parts(add_action(actions, "add", add, summary), adding=True)
    changes.register(actions)


def _add_parts(parser: ArgumentParser, adding: bool = False) -> None:
    add, source = parser.add_argument, parser.add_mutually_exclusive_group()
    built_in = "with --limit alone" if adding else "default"
    source.add_argument(
        "--items", type=Path, metavar="FILE", help=f"{built_in}: the built-in items"
    )
    source.add_argument("--saved", action="store_true", help="the items saved in the Compare tab")
    add("--limit", type=positive_int, metavar="N", help=f"only the first N {'new ' * adding}items")
    default = (
        " (default: vanilla and graft; on the default model, vanilla is starter-control, and a "
        "system named none is the bare backbone)"
    )
    add(
        "--system",
        action="append",
        default=[],
        metavar="NAME[:KEY=VALUE,...]",
        help="a system to generate with, such as cool:temperature=0.2, mine:adapter=DIR, "
        f"big:model=ID or graft:seeds=3; give it once for each{'' if adding else default}",
    )
    add(
        "--outputs",
        action="append",
        default=[],
        type=_named_file,
        metavar="NAME=FILE",
        help="a system whose outputs were made elsewhere; give it once for each",
    )
    about = "for each pair, in all" if adding else "for each pair (default: 3)"
    add("--raters", type=positive_int, default=None if adding else 3, metavar="N", help=about)
    add("--dry-run", action="store_true", help="show what would be made, and store nothing")
    add_columns(parser, STUDY_COLUMNS)
    _add_generation(parser)


def _add_generation(parser: ArgumentParser) -> None:
    add_engine(parser)
    add_spending_cap(parser, "the chat systems' tokens in this run")


def _add_design(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("design").add_argument
    add(
        "--design",
        choices=["all-pairs", "baseline", "sampled", "single"],
        default="all-pairs",
        help="every two systems (the default), each against the first, a balanced draw of pairs, "
        "or one output at a time",
    )
    count: dict[str, Any] = {"type": positive_int, "metavar": "N"}
    add("--pairs-per-item", **count, help="for sampled (default: half the number of systems)")
    add(
        "--meetings",
        type=_meetings,
        metavar="N|all",
        help="how often a rater may meet one item (default: 1, or all in the single design)",
    )
    add("--sample", **count, help="a random subset of N items")
    add(
        "--stratify",
        action="append",
        metavar="FIELD",
        help="a field whose shares the subset keeps; repeat it for more (default: level)",
    )
    add("--sample-seed", type=int, default=0, metavar="N", help="draws another subset")
    add(
        "--purpose",
        choices=["evaluate", "collect"],
        default="evaluate",
        help="evaluate on test items (the default), or collect preferences on training items",
    )
    add("--candidates", **count, help="to collect: answers a system, to keep the least alike (2)")
    add(
        "--round",
        nargs="?",
        type=_round_number,
        default=False,
        metavar="N",
        help="evaluate round N (default: the latest) against its parent",
    )


def _add_for_raters(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what raters get").add_argument
    add("--rubric", metavar="FILE", help="your own, or paper (the default) or likert")
    add("--kind", choices=["rubric", "preference"], help="preference asks for the choice alone")
    add("--instructions", type=Path, metavar="FILE", help="your text for raters")
    add("--practice", type=Path, metavar="FILE", help="practice pairs")
    add("--checks", type=Path, metavar="FILE", help="attention checks")
    about = "must be right, such as 3 or 80%%, or the rater is stopped (default: none)"
    add("--practice-pass", metavar="N", help=f"how many practice pairs {about}")
    add("--check-pass", metavar="N", help=f"how many checks {about}")


def run_create(arguments: Namespace) -> None:
    from graftlab.annotation.storage.store import has_database
    from graftlab.annotation.study.creation import create_study
    from graftlab.annotation.study.design.preview import preview
    from graftlab.annotation.study.lifecycle import check_name_is_free

    plan = _plan(arguments)
    if arguments.dry_run:
        if has_database(arguments.home):
            with open_store(arguments, create=True) as store, store.read() as session:
                check_name_is_free(session, plan.name)
        seen = preview(plan)
        print(*seen.lines(), *seen.warnings, "Nothing was stored.", sep="\n")
        return
    for notice in plan.notices():
        log.info("%s", notice)
    open_system = _opener(arguments, EngineSpec(plan.model))
    with open_store(arguments, create=True) as store:
        create_study(store, plan, open_system)
        _generate(store, plan.name, open_system)


def run_resume(arguments: Namespace) -> None:
    from graftlab.annotation.study.generating import study_engine
    from graftlab.annotation.study.lifecycle import set_generating

    with open_store(arguments) as store:
        set_generating(store, arguments.name, True)
        _generate(store, arguments.name, _opener(arguments, study_engine(store, arguments.name)))


def run_add(arguments: Namespace) -> None:
    from graftlab.annotation.study.generating import study_engine
    from graftlab.annotation.study.running.adding import add_to_study

    with open_store(arguments) as store:
        open_system = _opener(arguments, study_engine(store, arguments.name))
        notices = add_to_study(
            store,
            arguments.name,
            items=_saved(arguments) if arguments.saved else arguments.items or (),
            systems=arguments.system,
            raters_per_pair=arguments.raters,
            try_out=open_system,
            **{
                k: getattr(arguments, k)
                for k in ("limit", "outputs", "columns", "model", "dry_run")
            },
        )
        if arguments.dry_run:
            print(*notices, "Nothing was stored.", sep="\n")
            return
        for notice in notices:
            log.info("%s", notice)
        _generate(store, arguments.name, open_system)


def _plan(arguments: Namespace) -> "StudyPlan":
    from graftlab.annotation.study.design.rubric_files import read_rubric
    from graftlab.annotation.study.planning import against_parent, as_collected, plan_study

    systems, asked = arguments.system, {}
    if arguments.round is not False:
        if arguments.purpose != "evaluate":
            raise InputError("--round evaluates. To collect on a round, use --system round-N.")
        systems = [*against_parent(arguments.home, arguments.round), *systems]
        if not (arguments.kind or arguments.rubric or arguments.design == "single"):
            asked = as_collected(arguments.home, arguments.round)
    if arguments.stratify and not arguments.sample:
        raise InputError("--stratify belongs to --sample N. Add that, or drop it.")
    asked |= {"kind": arguments.kind} if arguments.kind else {}
    asked |= {"rubric": read_rubric(arguments.rubric)} if arguments.rubric else {}
    items = _saved(arguments) if arguments.saved else None
    if arguments.items:
        items = read_items(arguments.items, arguments.columns, strict=False)
    return plan_study(
        arguments.name,
        items,
        systems=systems,
        stratify=arguments.stratify or ["level"],
        precision=engine_spec(arguments),
        raters_per_pair=arguments.raters,
        instructions=read_text(arguments.instructions) if arguments.instructions else "",
        **asked,
        **{flag: getattr(arguments, flag) for flag in _PASSED_ON},
    )


def _saved(arguments: Namespace) -> list[Item]:
    from graftlab.annotation.study.saved_items import saved_items

    with open_store(arguments) as store, store.read() as session:
        return saved_items(session)


def _in_main_process(action: Callable[[Namespace], None], arguments: Namespace) -> None:
    """Under a launcher, the other processes only generate for it."""
    if process_count() == 1:
        return action(arguments)
    from graftlab.engine.distributed import assist, joined

    with joined():
        return action(arguments) if is_main_process() else assist()


def _opener(arguments: Namespace, of_study: EngineSpec) -> Opener:
    engine = engine_spec(arguments).or_else(of_study)
    open_system = opener(lambda: load_engine(engine), arguments.home, spending_cap(arguments))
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
    if made.generated < made.items:
        print(f"{made.name} stopped at {made.generated} of {plural(made.items, 'item')}.")
        log.info("To go on, run %s.", study_command("resume", name))
        return
    print(f"{made.name} is ready. Pairs: {made.pairs}. Raters needed: {made.raters_needed}.")
    if made.pairs_alike:
        log.info("Left out for nearly identical outputs: %s.", plural(made.pairs_alike, "pair"))
    for warning in unmarked_outputs(unmarked, made.purpose == "collect"):
        log.warning("%s", warning)
    for output in held:
        log.warning("Held: item %r may name its model (%r).", output["item"], output["words"])
    if held:
        log.warning(
            "No rater sees those pairs until `graftlab study release --item ID`. "
            "`graftlab study drop --item ID` leaves them out."
        )
    log.info("Next: %s, then `graftlab serve`.", study_command("invite", name))


def _meetings(text: str) -> int | Literal["all"]:
    return "all" if text.lower() == "all" else positive_int(text)


def _round_number(text: str) -> int:
    return positive_int(text.removeprefix("round-"))


def _named_file(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise ArgumentTypeError(f"write {text!r} as NAME=FILE, such as mine=outputs.jsonl")
    return name, Path(path).expanduser()
