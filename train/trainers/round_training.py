"""Graft-DPO: train a round from its plan. It joins the home's rounds only once it is whole."""

import logging
import math
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from trl import DPOConfig

from ...annotation import rounds
from ...annotation.bootstrap import share_of, wilson
from ...engine.common.errors import InputError
from ...engine.common.hashing import content_hash
from ...engine.common.textfiles import write_text
from ...engine.model.adapter_names import AdapterName, rounds_folder
from ...engine.model.checkpoint import find_checkpoint
from ...engine.model.vocabulary import Vocabulary
from . import runs
from .cards import round_card
from .preference_examples import PairSet, TokenPair, prepare_pairs
from .preference_trainer import GraftDPOTrainer
from .round_plan import RoundPlan, left_out_lines, nothing_to_train
from .settings import DpoSettings
from .trainer_base import diverged, load_for_training, with_lora
from .trainer_config import trainer_config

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
    ]
    return "\n".join(lines + left_out_lines(pairs.left_out))


def train_round(
    plan: RoundPlan, settings: DpoSettings, home: Path, output: Path | None, save_steps: int = 50
) -> tuple[Path, dict[str, Any]]:
    """Train, or go on from the same run's last checkpoint. Returns the folder and its record."""
    pairs = tokenize_plan(plan, settings)
    if not pairs.train:
        raise InputError(nothing_to_train(pairs.left_out))
    record = runs.new_record("graft-dpo", replace(settings, model=plan.model))
    record |= _describe_data(plan.parent, pairs)
    if plan.parent.folder:
        del record["rank"]  # the parent's holds
    folder = output or rounds_folder(home) / f"unfinished-{content_hash(record)[:12]}"
    if output and (finished := runs.finished_record(output, record)):
        return output, finished
    log.info("%s", summary(plan, pairs))
    backbone = load_for_training(plan.model, settings)
    logs = {"logging_steps": 1, "save_steps": save_steps}
    config = trainer_config(
        DPOConfig, settings, backbone.precision, folder, beta=settings.dpo_beta, **logs
    )
    model = with_lora(backbone, settings, plan.parent)
    trainer = GraftDPOTrainer(backbone, model, config, pairs, settings.draws)
    trainer.run(record)
    margins = trainer.held_out_margins()
    if not all(map(math.isfinite, margins)):
        raise diverged(trainer.state.global_step)
    record["result"] = runs.describe_result(
        backbone,
        trainer.state.global_step,
        left_out=dict(+pairs.left_out),
        held_out=_accuracy(pairs.held_out, margins),
        **_curves(trainer.state.log_history),
    )
    if trainer.is_world_process_zero():
        write_text(folder / "README.md", round_card(record))
        runs.write_record(folder, record)
        folder = folder if output else _join_rounds(folder, home)
    return folder, record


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
    return {
        "pairs_hash": content_hash(tokens),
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
    wins = [
        (rounds.prompt_hash(pair.source.prompt), (margin > 0) + (margin == 0) / 2)
        for pair, margin in zip(pairs, margins, strict=True)
    ]
    if not wins:
        return None
    share = share_of(wins)
    if share["low"] is not None:
        # Near 0 or 1, resamples of a few pairs spread too little.
        low, high = wilson(share["value"], len(wins))
        share |= {"low": min(low, share["low"]), "high": max(high, share["high"])}
    return {**share, "pairs": len(wins), "margin": sum(margins) / len(margins)}


def _curves(history: list[dict[str, Any]]) -> dict[str, list[float]]:
    rows = [row for row in history if "loss" in row]
    columns = {"logged_steps": "step", "losses": "loss", "margins": "rewards/margins"}
    return {name: [round(row[key], 6) for row in rows] for name, key in columns.items()}
