"""Time a comparison against the reference loop, interleaved in one run, on the page's examples."""

import argparse
import json
import platform
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext

import torch
from peft import PeftModel
from reference_loop import reference_loop
from timing import now

from graftlab.commands.options import positive_int
from graftlab.engine.canvas.generation import Request
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.logit_rules import Bans
from graftlab.engine.engine import Engine
from graftlab.engine.model.adapter_names import SHIPPED
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.sampler import Sampler
from graftlab.webapp.tabs.page_assets import read_asset

# (what, against what, the least ratio that is wanted)
TARGETS = [
    ("default", "reference with CFG", 3.0),
    ("default", "reference", 1.5),
    ("plain, temperature 0", "reference, temperature 0", 1.4),
]
# Each side's final tokens and its number of steps.
Sides = list[tuple[list[int], int]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive_int, default=1, help="seeds for each example")
    parser.add_argument("--examples", type=positive_int, help="only the first so many")
    arguments = parser.parse_args()

    engine = Engine.load()
    plain = load_backbone(None, "none", "float32")
    model = PeftModel.from_pretrained(plain.model, str(SHIPPED["starter"])).eval()
    bans = Bans(plain)

    def ours(sampler: Sampler, prompt: str, canvas: str, seed: int) -> Sides:
        sides = engine.compare(prompt, canvas, seed, sampler=sampler)
        return [(list(side.token_ids), side.steps) for side in sides]

    def reference(sampler: Sampler, prompt: str, canvas: str, seed: int) -> Sides:
        layout, sides = lay_out(plain.vocabulary, prompt, parse_canvas(canvas)), []
        for side in (model.disable_adapter, nullcontext):
            torch.manual_seed(seed)
            with side():
                banned = bans.in_answers | bans.tags
                ids = reference_loop(model, plain.vocabulary, layout, sampler, banned)
            sides.append((ids, sum(map(len, layout.gaps))))
        return sides

    greedy = engine.preset.but(decoder="plain", temperature=0)
    methods: dict[str, tuple[Callable[..., Sides], Sampler]] = {
        "reference": (reference, engine.preset.but(decoder="plain")),
        "default": (ours, engine.preset),
        "reference with CFG": (reference, engine.preset.but(decoder="cfg")),
        "plain, temperature 0": (ours, greedy),
        "reference, temperature 0": (reference, greedy),
    }
    for run, sampler in methods.values():
        run(sampler, "Warm up.", "{2}", 0)
    seconds: dict[str, list[float]] = defaultdict(list)
    outputs: dict[str, Sides] = defaultdict(list)
    examples = json.loads(read_asset("compare_examples.json"))[: arguments.examples]
    for case, example in enumerate(examples * arguments.rounds):
        for name in list(methods)[:: -1 if case % 2 else 1]:
            run, sampler = methods[name]
            began = now()
            outputs[name] += run(
                sampler, example["prompt"], example["canvas"], case // len(examples)
            )
            seconds[name].append(now() - began)
            print(f"{example['label']}: {name}: {seconds[name][-1]:.1f} s", file=sys.stderr)
    described = engine.describe()
    threads = torch.get_num_threads()
    print(
        f"{platform.machine()} {described['device']}, {threads} threads, {described['precision']}"
    )
    report(seconds, outputs)
    print(f"8 canvases in a batch take {batch_ratio(engine, examples):.2f} of the time of 8 alone.")


def batch_ratio(engine: Engine, examples: list[dict[str, str]]) -> float:
    system = engine.system("", "starter", decoder="plain", cache="dual")
    requests = [Request(e["prompt"], e["canvas"], seed) for seed, e in enumerate(examples * 8)][:8]
    began = now()
    for request in requests:
        system.generate([request])
    alone = now() - began
    system.generate(requests)
    return (now() - began - alone) / alone


def report(seconds: dict[str, list[float]], outputs: dict[str, Sides]) -> None:
    print("\n| Method | Seconds a comparison | Steps, vanilla | Steps, Graft |\n|---|---|---|---|")
    for name, times in seconds.items():
        steps = [sum(n for _, n in outputs[name][side::2]) / len(times) for side in (0, 1)]
        print(f"| {name} | {sum(times) / len(times):.1f} | {steps[0]:.1f} | {steps[1]:.1f} |")
    print("\n| Method | Against | Times faster | Range | Target |\n|---|---|---|---|---|")
    for name, other, target in TARGETS:
        ratio = sum(seconds[other]) / sum(seconds[name])
        each = [slow / fast for slow, fast in zip(seconds[other], seconds[name], strict=True)]
        verdict = f"{target}, {'met' if ratio >= target else 'missed'}"
        print(f"| {name} | {other} | {ratio:.2f} | {min(each):.2f}–{max(each):.2f} | {verdict} |")
    pairs = list(zip(*(outputs[name] for name in TARGETS[2][:2]), strict=True))
    same = sum(ours == theirs for (ours, _), (theirs, _) in pairs)
    print(f"\nAt temperature 0, {same} of {len(pairs)} answers have the same tokens.")


if __name__ == "__main__":
    main()
