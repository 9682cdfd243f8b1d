"""Compare files from `graftlab generate --items`, of any release, by the automatic checks.

The first system is set against each of the others, on the items that both answered.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from graftlab.annotation.bootstrap import interval, resample
from graftlab.annotation.checks.check_tables import table
from graftlab.annotation.checks.measures import OTHER_LEVEL, Measured, summarise_checks
from graftlab.annotation.checks.model_checks import ModelChecks
from graftlab.annotation.checks.text_checks import text_checks
from graftlab.annotation.formats import format_sections
from graftlab.annotation.report_data import ALL_LEVELS
from graftlab.engine.canvas.generation import Segment, visible_text
from graftlab.engine.canvas.items import Item, read_items
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.common.datafiles import read_records
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.int8 import Int8Product, has_int8
from graftlab.engine.scorers import Scorers

SCORER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_MEASURES = (
    *("phrases", "style", "move", "bare_move"),
    *("one_answer", "truncated", "repetition", "text_loss", "relevance", "steps"),
)


@dataclass(frozen=True)
class Answer:
    item: Item
    segments: list[Segment]
    steps: int

    @property
    def level(self) -> str:
        return parse_canvas(self.item.canvas).level or OTHER_LEVEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path)
    parser.add_argument("outputs", type=Path, nargs="+", help="a system is named by its file")
    parser.add_argument(
        "--perplexity", action="store_true", help=f"of the first two too, under {SCORER}"
    )
    arguments = parser.parse_args()
    items = {item.id: item for item in read_items(arguments.items)}
    systems = {path.stem: dict(_read_answers(path, items)) for path in arguments.outputs}
    _print_checks(systems)
    if arguments.perplexity:
        _print_perplexity(dict(list(systems.items())[:2]))


def _read_answers(path: Path, items: dict[str, Item]) -> Iterator[tuple[str, Answer]]:
    for line, record in read_records(path):
        if record.get("id") not in items or "segments" not in record:
            raise InputError(f"{path}, line {line}: this answers none of the items. Check both.")
        segments = [Segment(**segment) for segment in record["segments"]]
        yield record["id"], Answer(items[record["id"]], segments, record["steps"])


def _print_checks(systems: dict[str, dict[str, Answer]]) -> None:
    checks, measured = ModelChecks(Scorers()), []
    for name, answers in systems.items():
        for key, answer in answers.items():
            canvas = parse_canvas(answer.item.canvas)
            values = text_checks(canvas, answer.segments) | {"steps": answer.steps}
            values |= checks(answer.item.prompt, canvas, answer.segments)
            measured += [Measured(name, key, at, values) for at in (answer.level, ALL_LEVELS)]
    first, *others = systems
    pairs = [(first, name) for name in others]
    summary = summarise_checks(measured, list(systems), pairs, _MEASURES)
    means = table("Means", summary.means, _MEASURES)
    differences = table("First minus second", summary.differences, _MEASURES)
    print(format_sections([means, differences], "markdown"), flush=True)


def _print_perplexity(systems: dict[str, dict[str, Answer]]) -> None:
    (first, ours), (second, theirs) = systems.items()
    scorer, shared = _Scorer(), sorted(ours.keys() & theirs.keys())
    # (items, system, nats and tokens)
    totals = np.array([scorer.totals([ours[key], theirs[key]]) for key in shared])
    levels = np.array([ours[key].level for key in shared])
    print(f"| Level | Items | {first} | {second} | Change |\n|---|--:|--:|--:|--:|")
    for level in (*sorted(set(levels)), ALL_LEVELS):
        part = totals if level == ALL_LEVELS else totals[levels == level]

        def change(weights: np.ndarray, part: np.ndarray = part) -> np.ndarray:
            losses = (weights @ part[..., 0]) / (weights @ part[..., 1])
            return 100 * np.expm1(losses[:, 0] - losses[:, 1])

        one, other = (math.exp(nats / tokens) for nats, tokens in part.sum(0))
        low, high = interval(resample(change, len(part)), len(part))
        bounds = f" [{low:+.0f}, {high:+.0f}]" if low is not None else ""
        print(
            f"| {level} | {len(part)} | {one:.1f} | {other:.1f} | {one / other - 1:+.0%}{bounds} |"
        )


class _Scorer:
    """Reads each answer as its reply to the prompt. It runs in int8 where the CPU has that."""

    def __init__(self) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(SCORER, padding_side="right")
        self._model = AutoModelForCausalLM.from_pretrained(SCORER, dtype=torch.float32).eval()
        for layer in self._model.modules() if has_int8() else ():
            if type(layer) is torch.nn.Linear:
                layer.forward = Int8Product(layer.weight, layer.bias)  # type: ignore[method-assign, assignment]
                del layer.weight

    @torch.inference_mode()
    def totals(self, answers: list[Answer]) -> list[tuple[float, int]]:
        """For answers to one prompt: the nats of each, and its tokens."""
        turn = f"<|im_start|>user\n{answers[0].item.prompt}<|im_end|>\n<|im_start|>assistant\n"
        *before, last = self._tokenizer.encode(turn)
        cache = self._model.model(torch.tensor([before])).past_key_values
        cache.batch_repeat_interleave(len(answers))
        texts = [visible_text(answer.segments) for answer in answers]
        batch = self._tokenizer(texts, padding=True, split_special_tokens=True, return_tensors="pt")
        targets, scored = batch["input_ids"], batch["attention_mask"]
        inputs = torch.nn.functional.pad(targets[:, :-1], (1, 0), value=last)
        logits = self._model(inputs, past_key_values=cache).logits
        losses = torch.nn.functional.cross_entropy(logits.mT, targets, reduction="none") * scored
        return list(zip(losses.sum(1).tolist(), scored.sum(1).tolist(), strict=True))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
