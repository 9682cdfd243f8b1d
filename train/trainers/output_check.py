"""Answer new prompts with an adapter and with its baseline, and measure what changed."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ...annotation.bootstrap import SHARE, mean_interval
from ...annotation.checks import prose
from ...annotation.checks.model_checks import ModelChecks
from ...annotation.checks.text_checks import Values, text_checks
from ...annotation.rounds import History
from ...engine.canvas.generation import Generation, Request
from ...engine.canvas.items import Item, read_items
from ...engine.canvas.notation import parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.text_distance import nearly_identical
from ...engine.engine import Engine
from ...engine.scorers import Scorers
from ...engine.system_specs import EngineSpec
from ...engine.systems import load_engine

_SAMPLES = 3
_BUILT_IN = Path(__file__).parents[1] / "data" / "check.jsonl"

log = logging.getLogger(__name__)


def check_items(held_out: Sequence[Item], history: History, count: int) -> list[Item]:
    """The held-out prompts, then built-in ones. None is a study's test item, or was trained on."""
    unseen = [item for item in (*held_out, *read_items(_BUILT_IN)) if not history.trained_on(item)]
    return list({(item.prompt, item.canvas): item for item in unseen}.values())[:count]


def check_outputs(
    spec: EngineSpec, parent: str, trained: str, items: Sequence[Item]
) -> dict[str, Any]:
    """A fault here is only logged, since the adapter is whole without its check."""
    if not items:
        return {}
    log.info("Answering %d new prompts, with the adapter and without its training.", len(items))
    try:
        answers = answer_with(load_engine(spec), [parent, trained], items)
    except InputError as error:
        log.warning("The new prompts could not be answered: %s", error)
        return {}
    try:
        checks, notes = ModelChecks(Scorers()), []
    except InputError as error:
        log.warning("%s", error)
        checks, notes = (
            None,
            ["Styles, moves and fluency were not checked: the scorers are absent."],
        )
    return {**compare_answers(items, answers[0], answers[1], checks), "notes": notes}


def answer_with(
    engine: Engine, adapters: Sequence[str], items: Sequence[Item]
) -> list[list[Generation]]:
    """A list for each adapter. An item has the same seed in each."""
    requests = [Request(item.prompt, item.canvas, seed) for seed, item in enumerate(items)]
    return [engine.system(name, name).generate(requests) for name in adapters]


def compare_answers(
    items: Sequence[Item],
    parents: Sequence[Generation],
    trained: Sequence[Generation],
    checks: ModelChecks | None,
) -> dict[str, Any]:
    """`low` and `high` bound a measure's difference, trained less parent."""
    both: dict[str, list[tuple[float, float]]] = defaultdict(list)
    rows = list(zip(items, parents, trained, strict=True))
    for item, *answers in rows:
        before, after = (_measure(item, answer, checks) for answer in answers)
        for name in before.keys() & after.keys():
            both[name].append((before[name], after[name]))
    return {
        "items": len(items),
        "changed": sum(not nearly_identical(before.text, after.text) for _, before, after in rows),
        "measures": {name: _difference(name, np.array(both[name])) for name in sorted(both)},
        "samples": [
            {"prompt": item.prompt, "canvas": item.canvas, "parent": b.text, "trained": a.text}
            for item, b, a in rows[:_SAMPLES]
        ],
    }


def _measure(item: Item, answer: Generation, checks: ModelChecks | None) -> Values:
    canvas = parse_canvas(item.canvas)
    found = text_checks(canvas, answer.segments)
    found |= checks(item.prompt, canvas, answer.segments) if checks else {}
    values: Values = {name: found[name] for name in ("text_loss", "repetition") if name in found}
    # Kept text is always in its place, so it would only water the share down.
    steered = any(anchor.hidden for anchor in canvas.anchors)
    if steered and (met := [found[name] for name in ("phrases", "style", "move") if name in found]):
        values["followed"] = fmean(met)
    return values | {"words": len(prose.words(answer.text))}


def _difference(name: str, values: np.ndarray) -> dict[str, Any]:
    scale = SHARE.of_differences() if name == "followed" else None
    low, high = mean_interval([values[:, 1] - values[:, 0]], scale)
    parent, trained = values.mean(0).tolist()
    return {"parent": parent, "trained": trained, "low": low, "high": high, "items": len(values)}
