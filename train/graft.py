"""From a stock backbone to a Graft adapter in the home: items, SFT, DPO and a check."""

import json
import logging
import math
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from ..annotation import rounds
from ..engine.canvas.items import Item
from ..engine.common.errors import InputError
from ..engine.common.hashing import content_hash
from ..engine.common.plurals import plural
from ..engine.common.textfiles import write_text
from ..engine.model.adapter_names import CONFIG, RECORD, WEIGHTS, adapter_at, vanilla_adapter
from ..engine.model.checkpoint import find_checkpoint
from ..engine.model.vocabulary import Vocabulary
from ..engine.remote.client import Client
from ..engine.system_specs import EngineSpec
from .items.builder import build_items
from .items.corpora import Source
from .items.item_pairs import build_pairs
from .items.joining import lengthen
from .items.plan import Plan
from .losses.examples import to_example
from .trainers.output_check import check_items, check_outputs
from .trainers.room import Workload, fitting_batch, operations_a_second
from .trainers.round_plan import plan_round
from .trainers.round_training import train_round, write_round
from .trainers.settings import DpoSettings, SftSettings
from .trainers.supervised import train_sft
from .trainers.trainer_base import release_memory
from .trainers.trainer_config import read_trainer_flags, weight_settings

_PAIRS = {"train": 600, "dev": 40}
# With its prompt and anchor, an answer of this many words for each token of the cap mostly fits.
_WORDS_A_TOKEN = 0.55
_SHARED_WITH_DPO = ("model", "quantization", "dtype", "max_steps", "batch_size", "seed")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GraftData:
    """What the two stages train on, with the lengths in tokens of its train split."""

    items: list[Item]
    pairs: list[dict[str, Any]]
    item_lengths: list[int]
    pair_lengths: list[int]


def build_data(
    settings: SftSettings,
    sources: Sequence[Source],
    counts: dict[str, int],
    max_length: int,
    client: Client | None = None,
) -> GraftData:
    """It needs the model's tokenizer and none of its weights."""
    checkpoint = find_checkpoint(settings.model, weights=False)
    # RoBERTa spends two of its positions on padding.
    cap = min(max_length, checkpoint.config.get("max_position_embeddings", math.inf) - 2)
    vocabulary, words = Vocabulary(checkpoint), int(cap * _WORDS_A_TOKEN)
    plan = Plan(counts, examples=not client, max_words=words, seed=settings.seed)
    built = _fitting(build_items(sources, vocabulary, plan, client), vocabulary, cap)
    # A pair's sides differ only after the anchor, so joined text would add nothing but time.
    rewritten = [(item, length) for item, length in built if "plain_fills" in item.extra]
    paired = [row for split, most in _PAIRS.items() for row in _of_split(rewritten, split)[:most]]
    longer = lengthen([item for item, _ in built], vocabulary, cap, settings.seed)
    items = _fitting(longer, vocabulary, cap)
    if not _of_split(paired, "train"):
        raise InputError(
            f"No style or move of the train split fits in {cap} tokens, and DPO needs some. "
            "Raise --count or --max-length."
        )
    return GraftData(
        [item for item, _ in items],
        build_pairs([item for item, _ in paired], vocabulary, settings.model, settings.seed),
        *([length for _, length in _of_split(rows, "train")] for rows in (items, paired)),
    )


def forecast(settings: SftSettings, data: GraftData) -> str:
    """The memory and time of each stage. It refuses what cannot fit."""
    dpo, model = _dpo_settings(settings).sized_for(len(data.pair_lengths)), str(settings.model)
    stages = {
        "SFT": ("item", settings, Workload(data.item_lengths)),
        "DPO": ("pair", dpo, Workload.of_pairs(data.pair_lengths, dpo)),
    }
    lines, speed = [], 0.0
    for name, (unit, own, work) in stages.items():
        fit = fitting_batch(model, own, work)
        speed = speed or operations_a_second(fit.precision)
        seen = (
            own.max_steps * own.batch_size
            if own.max_steps
            else (own.epochs or 1) * len(work.lengths)
        )
        minutes = seen * fit.shape.operations(fit.precision, own, work) / speed / 60
        lines.append(
            f"{name}: {plural(len(work.lengths), unit)} of up to {max(work.lengths):,} tokens "
            f"(median {median(work.lengths):.0f}), {fit.at_once} at a time, in about "
            f"{fit.needed / 1e9:.1f} GB and roughly {plural(math.ceil(minutes), 'minute')}."
        )
    place = "memory" if fit.precision.device == "cpu" else "GPU memory"
    opening = (
        f"{model} has {fit.shape.size.parameters / 1e6:,.1f} million parameters, and will train in "
        f"{fit.precision}. {fit.free / 1e9:.1f} GB of {place} is free."
    )
    return "\n".join([opening, *lines])


def train_graft(
    settings: SftSettings, data: GraftData, home: Path, save_steps: int, check_count: int
) -> tuple[Path, dict[str, Any]]:
    """Each stage goes on from where the same run left it. Returns the folder and its record."""
    model, target = str(settings.model), rounds.graft_folder(home, str(settings.model))
    items = [item.to_json() for item in data.items]
    flags = weight_settings(read_trainer_flags(settings.trainer_flags))
    run = content_hash([asdict(settings) | {"trainer_flags": str(flags)}, items])[:12]
    work = home.resolve() / "training" / f"{target.name}-{run}"
    work.mkdir(parents=True, exist_ok=True)
    log.info("Working in %s. If this stops, run the same command again.", work)
    train_sft(_write_lines(work / "items.jsonl", items), work / "sft", settings, save_steps)
    release_memory()
    pairs = _write_lines(work / "pairs.jsonl", data.pairs)
    plan = plan_round(home, pairs, model, str(work / "sft"), judges=False)
    folder, record = train_round(plan, _dpo_settings(settings), home, work / "dpo", save_steps)
    if not record["result"].get("vanilla_check", {}).get("items"):
        asked = check_items([], rounds.history_of(adapter_at(folder)), check_count)
        engine = EngineSpec(model, settings.quantization, settings.dtype)
        check = check_outputs(engine, vanilla_adapter(model), str(folder), asked)
        record["result"]["vanilla_check"] = check
        write_round(folder, record)
    _install(folder, target)
    for checkpoint in work.glob("*/checkpoint-*"):
        shutil.rmtree(checkpoint)
    return target, record


def _dpo_settings(settings: SftSettings) -> DpoSettings:
    shared = {name: getattr(settings, name) for name in _SHARED_WITH_DPO}
    return DpoSettings(**shared, trainer_flags=settings.trainer_flags)


def _fitting(items: Iterable[Item], vocabulary: Vocabulary, cap: int) -> list[tuple[Item, int]]:
    """The items that fit under the cap, each with its length."""
    kept = []
    for item in items:
        try:
            length = len(to_example(item, vocabulary).input_ids)
        except InputError:
            continue
        if length <= cap:
            kept.append((item, length))
    return kept


def _of_split(rows: Iterable[tuple[Item, int]], split: str) -> list[tuple[Item, int]]:
    return [(item, length) for item, length in rows if item.extra["split"] == split]


def _write_lines(path: Path, records: Iterable[dict[str, Any]]) -> Path:
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))
    return path


def _install(folder: Path, target: Path) -> None:
    """An earlier Graft of that name is kept beside it, since studies and rounds may rest on it."""
    earlier = adapter_at(target).hash
    if earlier and earlier != adapter_at(folder).hash:
        kept = target.replace(target.with_name(f"{target.name}-{earlier[:8]}"))
        log.info("The earlier adapter of that name is now %s.", kept)
    target.mkdir(parents=True, exist_ok=True)
    # The weights go last and by a rename, because a folder that has them counts as an adapter.
    for name in (CONFIG, RECORD, "README.md", WEIGHTS):
        shutil.copyfile(folder / name, target / ".partial").replace(target / name)
