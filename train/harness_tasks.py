"""Run an experiment's tasks through lm-evaluation-harness, and gather what it scored."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..annotation.checks.measures import column_means
from ..annotation.experiments.cells import ExperimentCell, contrasts
from ..annotation.experiments.config import ExperimentConfig
from ..annotation.experiments.results import ResultPoint, Results, point_table
from ..annotation.experiments.running import FOLDER, Backend
from ..engine.common.errors import InputError
from ..engine.common.hashing import content_hash
from ..engine.system_specs import ChatSpec

# A metric's name, then the harness's figure for it and each document's value, if it is their mean.
Scored = dict[str, tuple[float, dict[str, np.ndarray]]]

_RUNS_CODE = (
    "The task {} runs code that the model wrote, on this machine and with your rights. "
    "To allow that, use a sandbox and give --run-generated-code."
)
_NOTE = (
    "Scored by lm-evaluation-harness. Brackets hold 95% intervals over the documents, "
    "and differences are paired."
)
log = logging.getLogger(__name__)


def task_results(
    config: ExperimentConfig,
    cells: Sequence[ExperimentCell],
    home: Path,
    backend: Backend,
    run_code: bool,
) -> Results:
    if not find_spec("lm_eval"):
        raise InputError("This needs lm-evaluation-harness: pip install 'lm-eval>=0.4.13,<0.5'.")
    if chat := [cell.family for cell in cells if isinstance(cell.system, ChatSpec)]:
        raise InputError(f"{chat[0]} is a chat model. Score it with the harness's own client.")
    if run_code:
        os.environ["HF_ALLOW_CODE_EVAL"] = "1"  # the harness's code metric asks for this too
    for task in config.tasks:
        _check_task(task, run_code)
    scored = {c.system.name: _score(config, backend.open(c.system), home, run_code) for c in cells}
    means = [point for cell, tasks in scored.items() for point in _points(cell, tasks)]
    leads = [
        point
        for cell, base in contrasts(config, cells)
        for point in _points(cell, scored[cell], base, scored[base])
    ]
    counts = ", ".join(dict.fromkeys(f"{p.level} {p.items}" for p in means if p.items))
    table = point_table(config.title or config.name, means + leads, f"{_NOTE} Documents: {counts}.")
    return Results([table], means + leads, list(dict.fromkeys((p.level, p.measure) for p in means)))


@cache
def _manager(with_built_in: bool) -> Any:
    from lm_eval.tasks import TaskManager

    return TaskManager(include_defaults=with_built_in)


def _check_task(task: str, run_code: bool) -> None:
    """Before any model runs. The harness checks again, and also each task of a group."""
    from lm_eval.tasks._index import TaskIndex

    try:
        is_file = Path(task).is_file()
        entry = (
            TaskIndex.entry_from_path(Path(task))
            if is_file
            else _manager(True).task_index.get(task)
        )
    except Exception as error:  # whatever its YAML reader raises
        raise InputError(f"{task} cannot be read as a task: {error}") from error
    if entry is None:
        raise InputError(f"{task} is no task of the harness, and no task's YAML file. Check it.")
    if (entry.cfg or {}).get("unsafe_code") and not run_code:
        raise InputError(_RUNS_CODE.format(task))


def _score(config: ExperimentConfig, system: Any, home: Path, run_code: bool) -> dict[str, Scored]:
    from lm_eval import simple_evaluate

    from .harness import GraftlabLM

    model = GraftlabLM(system, chat=config.chat, draws=config.draws)
    key = content_hash([system.provenance(), config.chat, config.draws])[:16]
    scored: dict[str, Scored] = {}
    for task in config.tasks:
        try:
            found = simple_evaluate(
                model,
                tasks=[task],
                limit=config.limit,
                gen_kwargs={"max_gen_toks": config.tokens} if config.tokens else None,
                use_cache=str(home / FOLDER / "harness" / key),
                task_manager=_manager(not Path(task).is_file()),
                bootstrap_iters=0,
                random_seed=config.seed,
                confirm_run_unsafe_code=run_code,
            )
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            if "confirm_run_unsafe_code" in str(error) or "HF_ALLOW_CODE_EVAL" in str(error):
                raise InputError(_RUNS_CODE.format(task)) from error
            raise InputError(f"The harness could not run {task}: {error}") from error
        scored |= _gather(found, task)
    if model.cut_contexts:
        log.warning("%d contexts lost their start. Raise max_length.", model.cut_contexts)
    return scored


def _gather(found: dict[str, Any], task: str) -> dict[str, Scored]:
    """A group is given whole, where the harness gives a figure for it."""
    figures = {
        name: {key: v for key, v in result.items() if "," in key and "_stderr," not in key}
        for name, result in found["results"].items()
    }
    whole = {task: list(found["samples"])} if figures.get(task) else None
    scored: dict[str, Scored] = defaultdict(dict)
    for name, leaves in (whole or {leaf: [leaf] for leaf in found["samples"]}).items():
        for key, value in figures[name].items():
            metric, _, extraction = key.partition(",")
            rows = {
                f"{leaf} {sample['doc_id']}": np.array([sample[metric]], float)
                for leaf in leaves
                for sample in found["samples"][leaf]
                if sample["filter"] == extraction and np.isscalar(sample.get(metric))
            }
            is_mean = rows and np.isclose(np.mean(list(rows.values())), value)
            scored[name][key.removesuffix(",none")] = float(value), rows if is_mean else {}
    return scored


def _points(
    cell: str, tasks: dict[str, Scored], less: str = "", base: dict[str, Scored] | None = None
) -> Iterator[ResultPoint]:
    for task, metrics in tasks.items():
        for metric, (value, rows) in metrics.items():
            rate = metric.startswith(("acc", "exact_match", "pass"))
            name, scale = (f"{metric} %", 100) if rate else (metric, 1)
            if base:
                theirs, their_rows = base[task][metric]
                value, rows = (
                    value - theirs,
                    {d: rows[d] - their_rows[d] for d in rows if their_rows},
                )
            figure = next(column_means(rows, [name], [name] if rate else [], bool(base)), {})
            low, high = (figure.get(end) and figure[end] * scale for end in ("low", "high"))
            yield ResultPoint(cell, less, task, name, value * scale, low, high, len(rows))
