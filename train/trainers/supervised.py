"""Graft-SFT: train a LoRA with the anchor-aware loss, on trl's trainer."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers.trainer_pt_utils import LengthGroupedSampler
from trl import SFTConfig, SFTTrainer

from ...annotation.rounds import prompt_hashes
from ...engine.canvas.items import Item, read_items
from ...engine.common.errors import InputError
from ...engine.common.hashing import content_hash
from ...engine.common.textfiles import write_text
from ...engine.model.adapter_names import NONE, choose_adapter, full_model_name
from ...engine.model.checkpoint import find_checkpoint
from ...engine.model.vocabulary import Vocabulary
from ..losses.elbo import generator_for
from ..losses.examples import to_example, without_anchors
from ..losses.masking import draw_for_training, masked_loss
from . import runs
from .cards import sft_card
from .room import Workload
from .settings import SftSettings
from .trainer_base import MaskedTraining, load_for_training, with_lora
from .trainer_config import read_trainer_flags, trainer_config

log = logging.getLogger(__name__)


class AnchorAwareTrainer(MaskedTraining, SFTTrainer):
    suffix_share = 0.0

    def batch_loss(self, model: Any, indices: list[int]) -> torch.Tensor:
        examples = [self.rows[index] for index in indices]
        draws = [
            draw_for_training(example, self.suffix_share, self.generator(index))
            for example, index in zip(examples, indices, strict=True)
        ]
        return masked_loss(self.backbone, examples, draws, model).mean()

    def _get_train_sampler(self, *_: Any) -> Any:
        args = self.args
        step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        lengths = [len(example.input_ids) for example in self.rows[: self.training]]
        return _ByLength(step, lengths, args.seed)


class _ByLength(LengthGroupedSampler):
    """Steps of like lengths, which pad less, in an order that only the seed and epoch decide."""

    def __init__(self, step: int, lengths: list[int], seed: int) -> None:
        super().__init__(step, lengths=lengths)
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Any:
        self.generator = generator_for(self.seed, "order", self.epoch)
        return super().__iter__()


def train_sft(
    items_path: Path,
    output: Path,
    settings: SftSettings,
    save_steps: int,
    parent: str | None = None,
) -> dict[str, Any]:
    """Train, or go on from the last checkpoint in `output`. Returns the training record."""
    every = read_items(items_path, nested=["fills"])
    if not (items := _of_split(every, "train")):
        raise InputError(f'{items_path} has no item whose split is "train". Build more items.')
    model, start = choose_adapter(parent or NONE, settings.model)
    settings = replace(settings, model=model)
    record: dict[str, Any] = runs.new_record("graft-sft", settings) | {
        "items_hash": content_hash([item.to_json() for item in items]),
        "item_ids": [item.id for item in items],
        "prompt_hashes": prompt_hashes(items),
    }
    if start.folder:
        runs.drop_lora_settings(record, start)
        record |= runs.describe_ancestry(start, record["prompt_hashes"])
    if finished := runs.finished_record(output, record):
        return finished
    vocabulary = Vocabulary(find_checkpoint(model, weights=False))
    evaluates = read_trainer_flags(settings.trainer_flags).get("eval_strategy", "no") != "no"
    dev = _of_split(every, "dev") if evaluates else []
    if settings.control:
        items, dev = ([without_anchors(i, vocabulary) for i in part] for part in (items, dev))
    train, apart = ([to_example(i, vocabulary) for i in part] for part in (items, dev))
    workload = Workload([len(example.input_ids) for example in train + apart])
    backbone, at_once = load_for_training(full_model_name(model), settings, workload)
    steps = settings.max_steps or (settings.epochs or 1) * len(train) / record["batch_size"]
    config = trainer_config(
        SFTConfig,
        settings,
        backbone.precision,
        output,
        at_once,
        warmup_steps=0.03 if steps > 1 else 0,  # A warm-up's first step changes nothing.
        logging_steps=min(20, save_steps),
        save_steps=save_steps,
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    log.info("Training on %d items in %s.", len(items), backbone.precision)
    trainer = AnchorAwareTrainer(
        backbone, with_lora(backbone, settings, start), config, train, apart
    )
    trainer.suffix_share = settings.suffix_share
    trainer.run(record)
    losses = [round(row["loss"], 4) for row in trainer.state.log_history if "loss" in row]
    record["result"] = runs.describe_result(backbone, trainer.state.global_step, losses=losses)
    if trainer.is_world_process_zero():
        write_text(output / "README.md", sft_card(record))
        runs.write_record(output, record)
    return record


def _of_split(items: Sequence[Item], split: str) -> list[Item]:
    return [i for i in items if str(i.extra.get("split") or "train").strip().lower() == split]
