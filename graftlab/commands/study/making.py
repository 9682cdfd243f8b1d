"""`graftlab study create` and `resume`."""

import logging
from argparse import Namespace
from collections.abc import Callable

from tqdm import tqdm

from graftlab.annotation.rounds import model_of_rounds
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.generating import generate_outputs, study_adapters
from graftlab.annotation.study.overview import held_outputs, progress
from graftlab.annotation.study.planning import against_parent, plan_study
from graftlab.annotation.study.saved_items import saved_items
from graftlab.annotation.study.system_notation import GeneratorFactory
from graftlab.commands.options import study_command
from graftlab.engine.canvas.items import read_items
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.interrupts import stoppable
from graftlab.engine.common.processes import is_main_process, process_count
from graftlab.engine.common.textfiles import read_text
from graftlab.engine.systems import engine_on_demand, opener

log = logging.getLogger(__name__)


def run_create(arguments: Namespace) -> None:
    _in_main_process(_create, arguments)


def run_resume(arguments: Namespace) -> None:
    _in_main_process(_resume, arguments)


def _create(arguments: Namespace) -> None:
    systems = arguments.system
    if arguments.round is not False:
        if arguments.purpose != "evaluate":
            raise InputError("--round evaluates. To collect on a round, use --system round-N.")
        systems = [*against_parent(arguments.home, arguments.round), *systems]
    items = read_items(arguments.items) if arguments.items else None
    if arguments.saved:
        with Store(arguments.home) as store, store.read() as session:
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
    make_generator = _factory(arguments, plan.adapters)
    with Store(arguments.home, create=True) as store:
        create_study(store, plan, make_generator)
        _generate(store, plan.name, make_generator)


def _resume(arguments: Namespace) -> None:
    with Store(arguments.home) as store:
        adapters = study_adapters(store, arguments.name)
        _generate(store, arguments.name, _factory(arguments, adapters))


def _in_main_process(action: Callable[[Namespace], None], arguments: Namespace) -> None:
    """Under a launcher, the other processes only generate for it."""
    if process_count() == 1:
        return action(arguments)
    from graftlab.engine.distributed import assist, joined

    with joined():
        return action(arguments) if is_main_process() else assist()


def _factory(arguments: Namespace, adapters: list[str]) -> GeneratorFactory:
    model = arguments.model or model_of_rounds(arguments.home, adapters)
    loading = (model, arguments.quantization, arguments.dtype)
    open_system = opener(engine_on_demand(*loading), arguments.home)
    if process_count() == 1:
        return open_system
    from graftlab.engine.distributed import spread

    return spread(open_system, loading)


@stoppable()
def _generate(store: Store, name: str | None, make_generator: GeneratorFactory) -> None:
    batches = generate_outputs(store, name, make_generator)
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
    print(f"{made.name} is ready. Pairs: {made.pairs}. Raters needed: {made.raters_needed}.")
    if made.outputs_unmarked:
        log.warning(
            "Outputs without one [[ANCHOR]] for each anchor: %d. Their pairs will mark no anchor.",
            made.outputs_unmarked,
        )
    for output in held:
        log.warning("Held: item %r may name its model (%r).", output["item"], output["words"])
    if held:
        log.warning("No rater sees those pairs until `graftlab study release --item ID`.")
    log.info("Next: %s, then `graftlab serve`.", study_command("invite", name))
