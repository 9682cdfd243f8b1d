"""Measure systems on items whose real answers are known, keeping every output."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from graftlab.engine.adapter import adapters_by_row
from graftlab.engine.answering import answer_items
from graftlab.engine.backbone import Backbone
from graftlab.engine.canvas import parse_canvas
from graftlab.engine.engine import LocalSystem
from graftlab.engine.generation import Segment
from graftlab.engine.items import Item
from graftlab.engine.textfiles import read_records
from graftlab.train import measures
from graftlab.train.examples import to_example
from graftlab.train.masking import draw_random, masked_loss

SCORER = "HuggingFaceTB/SmolLM2-360M"
_DRAWS = 4


class Evaluation:
    """Slow results are kept in `folder` under a hash of all that they depend on."""

    def __init__(self, backbone: Backbone, folder: Path) -> None:
        self._backbone, self._folder = backbone, folder
        folder.mkdir(parents=True, exist_ok=True)
        files = [path for path in folder.glob("*.jsonl") if path.stat().st_size]
        self._kept = {row["key"]: row["value"] for path in files for _, row in read_records(path)}

    def answers(self, system: LocalSystem, items: Sequence[Item], seed: int) -> list[Any]:
        described = system.provenance()
        keys = {}
        for item in items:
            settings = described["settings"] | {"tags": _shows_tags(system, item)}
            keys[item.id] = _key(described | {"settings": settings}, item.prompt, item.canvas, seed)
        missing = [item for item in items if keys[item.id] not in self._kept]
        for item, generation in answer_items(system, missing, seed) if missing else ():
            self._keep("answers", keys[item.id], {"id": item.id, **generation.to_json()})
        return [self._kept[keys[item.id]] for item in items]

    def measure(self, item: Item, answer: dict[str, Any]) -> dict[str, float | None]:
        canvas, segments = parse_canvas(item.canvas), [Segment(**s) for s in answer["segments"]]
        edges = [self._text_loss("", sentence) for sentence in measures.edge_sentences(segments)]
        return {
            "one answer": measures.stays_one_answer(canvas, segments),
            "phrases held": measures.holds_phrases(canvas, segments),
            "repeated trigrams": measures.repeated_trigrams(answer["text"]),
            "edge loss": fmean(edges) if edges else None,
            "text loss": self._text_loss(f"Question: {item.prompt}\nAnswer:", " " + answer["text"]),
            "steps": answer["steps"],
            "rows": answer["forwards"],
            "triggers": answer["triggers"],
        }

    @torch.inference_mode()
    def span_loss(self, system: LocalSystem, item: Item) -> float:
        """The ELBO of the real answer, per generated token, with the same masks for all.

        The gaps are not padded: vanilla has never seen the filler, and would lose on that alone.
        """
        tags = _shows_tags(system, item)
        key = _key(system.engine.describe(system.adapter), tags, item.to_json())
        if key not in self._kept:
            example = to_example(item, self._backbone.vocabulary, tags=tags, pad=False)
            generator = torch.Generator().manual_seed(int(_key(item.id)[:8], 16))
            draws = [draw_random(example, generator) for _ in range(_DRAWS)]
            with adapters_by_row([system.engine._adapter(system.adapter)] * _DRAWS):
                losses = masked_loss(self._backbone, [example] * _DRAWS, draws)
            self._keep("losses", key, float(losses.mean()))
        return self._kept[key]

    @torch.inference_mode()
    def _text_loss(self, context: str, text: str) -> float:
        """Nats per token under an independent model."""
        if (key := _key(SCORER, context, text)) not in self._kept:
            tokenizer, model = self._scorer
            before = [tokenizer.bos_token_id, *tokenizer.encode(context, add_special_tokens=False)]
            scored = tokenizer.encode(text, add_special_tokens=False)
            logits = model(torch.tensor([before + scored[:-1]]), logits_to_keep=len(scored)).logits
            loss = torch.nn.functional.cross_entropy(logits[0], torch.tensor(scored))
            self._keep("losses", key, float(loss))
        return self._kept[key]

    @cached_property
    def _scorer(self) -> tuple[Any, Any]:
        model = AutoModelForCausalLM.from_pretrained(SCORER, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(SCORER), model.eval()

    def _keep(self, kind: str, key: str, value: Any) -> None:
        self._kept[key] = value
        with (self._folder / f"{kind}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"key": key, "value": value}) + "\n")


def paired_difference(
    ours: Sequence[float | None], theirs: Sequence[float | None]
) -> tuple[float, float, float] | None:
    """The mean difference and its 95% percentile interval, resampling items."""
    pairs = zip(ours, theirs, strict=True)
    differences = np.array([a - b for a, b in pairs if a is not None and b is not None], float)
    if len(differences) < 2:
        return None
    means = np.random.default_rng(0).choice(differences, (10_000, len(differences))).mean(1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(differences.mean()), float(low), float(high)


def _shows_tags(system: LocalSystem, item: Item) -> bool:
    """Hidden anchors always keep their tags, so such an item need not be run both ways."""
    return system.sampler.tags or all(anchor.hidden for anchor in parse_canvas(item.canvas).anchors)


def _key(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
