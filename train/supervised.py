"""Graft-SFT: train a LoRA with the anchor-aware loss, on trl's trainer."""

import hashlib
import json
import logging
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from peft.helpers import disable_input_dtype_casting
from transformers import GenerationConfig
from trl import SFTConfig, SFTTrainer

from graftlab.annotation.rounds import prompt_hashes
from graftlab.engine.backbone import Backbone, load_backbone
from graftlab.engine.checkpoint import read_config
from graftlab.engine.errors import InputError
from graftlab.engine.items import Item, read_items
from graftlab.engine.textfiles import write_text
from graftlab.train.examples import Example, to_example
from graftlab.train.masking import draw_for_training, masked_loss
from graftlab.train.recipe import Recipe

RECORD = "training.json"
log = logging.getLogger(__name__)


class AnchorAwareTrainer(SFTTrainer):
    def __init__(self, backbone: Backbone, recipe: Recipe, **options: Any) -> None:
        # trl reads a generation config, which an encoder lacks.
        if getattr(backbone.model, "generation_config", None) is None:
            backbone.model.generation_config = GenerationConfig()
        super().__init__(
            model=backbone.model,
            processing_class=backbone.vocabulary.tokenizer,
            data_collator=lambda rows: {"examples": [Example(**row) for row in rows]},
            **options,
        )
        self.backbone, self.recipe = backbone, recipe
        # The loss is a mean over examples, so the trainer must divide it when accumulating.
        self.loss_is_scaled_for_ga = False

    def compute_loss(self, model: Any, inputs: dict[str, Any], **_options: Any) -> torch.Tensor:
        examples = inputs["examples"]
        draws = [draw_for_training(example, self.recipe.suffix_share) for example in examples]
        return masked_loss(self.backbone, examples, draws, model).mean()


def train_sft(items_path: Path, output: Path, recipe: Recipe, save_steps: int) -> dict[str, Any]:
    """Train, or go on from the last checkpoint in `output`. Returns the training record."""
    items = [item for item in read_items(items_path) if item.extra.get("split", "train") == "train"]
    if not items:
        raise InputError(f'{items_path} has no item whose split is "train". Build more items.')
    record = {"format": 1, "method": "graft-sft", **asdict(recipe), **_describe(items)}
    resume = _find_resume_point(output, record)
    backbone = _load_for_training(recipe)
    examples = [asdict(to_example(item, backbone.vocabulary)) for item in items]
    _write_record(output, record)
    log.info("Training on %d items in %s.", len(items), backbone.precision)
    if resume:
        log.info("Resuming from %s.", resume)
    trainer = AnchorAwareTrainer(
        backbone,
        recipe,
        args=_trainer_config(backbone, recipe, output, save_steps),
        train_dataset=Dataset.from_list(examples),
        peft_config=LoraConfig(
            r=recipe.rank,
            lora_alpha=2 * recipe.rank,
            target_modules=list(backbone.checkpoint.family.lora_targets),
        ),
    )
    # Under mixed precision, peft's cast of each input up to float32 is undone at once.
    with redirect_stdout(sys.stderr), disable_input_dtype_casting(trainer.model, trainer.args.bf16):
        trainer.train(resume_from_checkpoint=resume and str(resume))
    trainer.model.save_pretrained(output, save_embedding_layers=False)
    record["result"] = {
        "base_model": backbone.checkpoint.name,
        "base_revision": backbone.checkpoint.revision,
        "precision": str(backbone.precision),
        "steps": trainer.state.global_step,
        "losses": [round(row["loss"], 4) for row in trainer.state.log_history if "loss" in row],
    }
    _write_record(output, record)
    return record


def _load_for_training(recipe: Recipe) -> Backbone:
    fast_cpu = not torch.cuda.is_available() and _cpu_has_bfloat16()
    backbone = load_backbone(recipe.model, recipe.quantization, "bfloat16" if fast_cpu else "auto")
    if fast_cpu:
        # There, the fused attention's backward pass takes a fifth of a step.
        backbone.model.set_attn_implementation("eager")
    return backbone


def _trainer_config(backbone: Backbone, recipe: Recipe, output: Path, save_steps: int) -> SFTConfig:
    on_cpu = backbone.precision.device == "cpu"
    return SFTConfig(
        output_dir=str(output),
        num_train_epochs=recipe.epochs,
        max_steps=recipe.max_steps or -1,
        per_device_train_batch_size=recipe.batch_size,
        learning_rate=recipe.learning_rate,
        warmup_steps=0.03,
        adam_beta2=0.98,
        seed=recipe.seed,
        train_sampling_strategy="group_by_length",
        logging_steps=min(20, save_steps),
        save_steps=save_steps,
        save_total_limit=2,
        use_cpu=on_cpu,
        bf16=backbone.precision.dtype == "bfloat16",
        fp16=backbone.precision.dtype == "float16",
        activation_checkpointing=not on_cpu,
        dataloader_pin_memory=False,
        remove_unused_columns=False,
        dataset_kwargs={"skip_prepare_dataset": True},
        report_to="none",
    )


def _cpu_has_bfloat16() -> bool:
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _describe(items: list[Item]) -> dict[str, Any]:
    content = json.dumps([item.to_json() for item in items], sort_keys=True).encode()
    return {
        "items_hash": hashlib.sha256(content).hexdigest(),
        "item_ids": [item.id for item in items],
        "prompt_hashes": prompt_hashes(items),
    }


def _find_resume_point(output: Path, record: dict[str, Any]) -> Path | None:
    """The last whole checkpoint of this same run. Another run's folder is never written to."""
    if not (output / RECORD).exists():
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise InputError(f"{output} already holds other files. Choose another --output.")
        return None
    earlier = read_config(output / RECORD, str(output))
    if changed := [key for key in record if earlier.get(key) != record[key]]:
        raise InputError(
            f"{output} holds a run that differs in {changed[0]}. Use the same items and "
            "settings to resume it, or choose another --output."
        )
    whole = filter(_is_whole, output.glob("checkpoint-*"))
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def _is_whole(checkpoint: Path) -> bool:
    """The trainer writes its state last, so a checkpoint that was cut short has no whole one."""
    try:
        return bool(read_config(checkpoint / "trainer_state.json", checkpoint.name))
    except InputError:
        return False


def _write_record(output: Path, record: dict[str, Any]) -> None:
    output.mkdir(parents=True, exist_ok=True)
    write_text(output / RECORD, json.dumps(record) + "\n")
