"""Graft-DPO: train a round from its plan. It joins the home's rounds only once it is whole."""

import logging
import math
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback
from trl import DPOConfig

from ...annotation import rounds
from ...annotation.bootstrap import share_of
from ...annotation.feedback.preferences import advice_on_pairs
from ...annotation.feedback.progress import Progress
from ...engine.common.errors import InputError
from ...engine.common.hashing import content_hash
from ...engine.common.processes import is_main_process
from ...engine.common.textfiles import write_text
from ...engine.model.adapter_names import AdapterName, adapter_at, rounds_folder
from ...engine.model.checkpoint import find_checkpoint
from ...engine.model.vocabulary import Vocabulary
from ...engine.system_specs import EngineSpec
from . import runs
from .cards import round_card
from .output_check import check_items, check_outputs
from .preference_examples import PairSet, TokenPair, prepare_pairs
from .preference_trainer import GraftDPOTrainer
from .room import Workload
from .round_plan import RoundPlan, left_out_lines, nothing_to_train
from .settings import DpoSettings
from .trainer_base import diverged, load_for_training, release_memory, with_lora
from .trainer_config import trainer_config

_SIGN_FLIPS = 4000

log = logging.getLogger(__name__)


def tokenize_plan(plan: RoundPlan, settings: DpoSettings) -> PairSet:
    vocabulary = Vocabulary(find_checkpoint(plan.model, weights=False))
    history = rounds.history_of(plan.parent)
    return prepare_pairs(plan.gathered, vocabulary, history, settings.held_out)


def summary(plan: RoundPlan, pairs: PairSet) -> str:
    lines = [
        f"Parent: {plan.parent.short_name}, on {plan.model}",
        f"Pairs to train on: {len(pairs.train)}",
        f"Pairs held out: {len(pairs.held_out)}",
        f"Pairs tokenized again, without stored tokens that fit: {pairs.retokenized}",
        *left_out_lines(pairs.left_out),
        advice_on_pairs(len(pairs.train) + len(pairs.held_out)),
    ]
    return "\n".join(filter(None, lines))


def train_round(
    plan: RoundPlan,
    settings: DpoSettings,
    home: Path,
    output: Path | None,
    save_steps: int = 50,
    check_count: int = 0,
    progress: Progress | None = None,
) -> tuple[Path, dict[str, Any]]:
    """Train, or go on from the same run's last checkpoint. Returns the folder and its record.

    The round and its parent then answer `check_count` new prompts.
    """
    pairs, progress = tokenize_plan(plan, settings), progress or Progress()
    if not pairs.train:
        raise InputError(nothing_to_train(plan.source, pairs.left_out))
    settings = settings.sized_for(len(pairs.train))
    record = runs.new_record("graft-dpo", replace(settings, model=plan.model))
    record |= _describe_data(plan.parent, pairs)
    if plan.parent.folder:
        runs.drop_lora_settings(record, plan.parent)
    folder = output or rounds_folder(home) / f"unfinished-{content_hash(record)[:12]}"
    if finished := output and runs.finished_record(output, record):
        record = finished
    else:
        log.info("%s", summary(plan, pairs))
        record["result"] = _train(plan, settings, pairs, folder, record, save_steps, progress)
        if is_main_process():
            write_round(folder, record)
            folder = folder if output else _join_rounds(folder, home)
    # The round is whole by now, so a check that is stopped or fails loses nothing.
    if is_main_process() and record["result"].get("check") == {}:
        progress.update(stage="checking", round=None if output else folder.name)
        release_memory()
        history = rounds.history_of(adapter_at(folder))
        items = check_items([pair.item for pair in pairs.held_out], history, check_count)
        engine = EngineSpec(plan.model, settings.quantization, settings.dtype)
        record["result"]["check"] = check_outputs(engine, plan.parent.name, str(folder), items)
        write_round(folder, record)
    return folder, record


def _train(
    plan: RoundPlan,
    settings: DpoSettings,
    pairs: PairSet,
    folder: Path,
    record: dict[str, Any],
    save_steps: int,
    progress: Progress,
) -> dict[str, Any]:
    """Saves the adapter, and returns the record's result."""
    sides = [side for pair in pairs.train for side in (pair.chosen, pair.rejected)]
    workload = Workload.of_pairs([len(side.input_ids) for side in sides], settings)
    backbone, at_once = load_for_training(plan.model, settings, workload)
    own = {"beta": settings.dpo_beta, "logging_steps": 1, "save_steps": save_steps}
    config = trainer_config(DPOConfig, settings, backbone.precision, folder, at_once, **own)
    model = with_lora(backbone, settings, plan.parent)
    trainer = GraftDPOTrainer(backbone, model, config, pairs, settings)
    trainer.add_callback(_Reporting(progress))
    trainer.run(record)
    margins = trainer.held_out_margins()
    if not all(map(math.isfinite, margins)):
        raise diverged(trainer.state.global_step)
    return runs.describe_result(
        backbone,
        trainer.state.global_step,
        left_out=dict(+pairs.left_out),
        held_out=_accuracy(pairs.held_out, margins),
        **_curves(trainer.state.log_history),
        check={},
    )


class _Reporting(TrainerCallback):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_log(self, _args: Any, state: Any, _control: Any, **_: Any) -> None:
        curves = _curves(state.log_history)
        steps = {"step": state.global_step, "steps": state.max_steps}
        shown = {name: curves[name] for name in ("logged_steps", "losses")}
        self.progress.update(stage="training", **steps, **shown)

    on_train_begin = on_log


def write_round(folder: Path, record: dict[str, Any]) -> None:
    write_text(folder / "README.md", round_card(record))
    runs.write_record(folder, record)


def _join_rounds(folder: Path, home: Path) -> Path:
    whole = folder.rename(rounds.next_round_folder(home))
    for checkpoint in whole.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)
    return whole


def _describe_data(parent: AdapterName, pairs: PairSet) -> dict[str, Any]:
    every = pairs.train + pairs.held_out
    tokens = [(pair.chosen.input_ids, pair.rejected.input_ids) for pair in every]
    sources = Counter((pair.source.study, pair.source.labelled_by) for pair in every)
    prompts = {rounds.prompt_hash(pair.source.prompt) for pair in pairs.train}
    strengths = [pair.source.strength for pair in every]
    return {
        "pairs_hash": content_hash(tokens),
        # Empty where all are alike, as they were before preferences had a strength.
        "strengths_hash": content_hash(strengths) if len(set(strengths)) > 1 else "",
        "sources": [
            {"study": study, "labelled_by": labelled_by, "pairs": count}
            for (study, labelled_by), count in sources.items()
        ],
        "pair_ids": [pair.source.id for pair in pairs.train],
        "held_out_ids": [pair.source.id for pair in pairs.held_out],
        **runs.describe_ancestry(parent, prompts, (pair.source.hash for pair in every)),
    }


def _accuracy(pairs: list[TokenPair], margins: list[float]) -> dict[str, Any] | None:
    """How often the round favours the chosen side more than its parent does. A tie is half."""
    if not pairs:
        return None
    prompts = [rounds.prompt_hash(pair.source.prompt) for pair in pairs]
    wins = [(margin > 0) + (margin == 0) / 2 for margin in margins]
    totals = np.bincount(np.unique(prompts, return_inverse=True)[1], margins)
    return {
        **share_of(list(zip(prompts, wins, strict=True))),
        "pairs": len(pairs),
        "margin": sum(margins) / len(margins),
        "beats_chance": _beats_chance(totals),
    }


def _beats_chance(margins: np.ndarray) -> bool:
    """Whether labels drawn by a coin would reach this sum of the prompts' margins once in 20."""
    signs = np.random.default_rng(0).choice([-1, 1], (_SIGN_FLIPS, len(margins)))
    return bool((signs @ margins >= margins.sum() - 1e-9).mean() <= 0.05)


def _curves(history: list[dict[str, Any]]) -> dict[str, list[float]]:
    """The losses are DPO's own, without the penalty on drift, so that each run starts at ln 2."""
    rows = [row for row in history if "loss" in row]
    # A checkpoint of an earlier release did not log DPO's loss apart.
    columns = {"logged_steps": "step", "losses": "dpo_loss", "margins": "rewards/margins"}
    curves = {name: [row.get(key, row["loss"]) for row in rows] for name, key in columns.items()}
    return {name: [round(value, 6) for value in values] for name, values in curves.items()}
