"""Time decoding on a random-weight LLaDA: a 128-token prompt, 256 generated, two a step.

This times the packed step, which a CPU uses. gpu.py times the others.
"""

import argparse
import gc
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from random_llada import SHAPES, write_adapter, write_model
from reference_loop import reference_loop
from timing import now

from graftlab.commands.options import add_dtype
from graftlab.engine.canvas.generation import Request
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.gpu.choice import STEP_VARIABLE
from graftlab.engine.decoding.logit_rules import Bans
from graftlab.engine.engine import Engine
from graftlab.engine.model.backbone import Backbone, load_backbone
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.fast_layers import tune_for_inference
from graftlab.engine.model.sampler import Sampler

PROMPT_TOKENS, GENERATED, BATCH = 128, 256, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="small")
    parser.add_argument(
        "--quantization", nargs="+", choices=["none", "nf4", "int8"], default=["none"]
    )
    add_dtype(parser)
    arguments = parser.parse_args()
    os.environ[STEP_VARIABLE] = "packed"
    on_gpu = torch.cuda.is_available()
    machine = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    with tempfile.TemporaryDirectory() as scratch:
        model = write_model(Path(scratch, "model"), arguments.shape, "cuda" if on_gpu else "cpu")
        adapter = write_adapter(Path(scratch, "adapter"), arguments.shape)
        for quantization in arguments.quantization:
            backbone = load_backbone(model, quantization, arguments.dtype)
            size = f"{backbone.model.num_parameters() / 1e6:,.0f}M parameters"
            print(f"\n{size}, {backbone.precision}, {machine}, torch {torch.__version__}\n")
            benchmark(backbone, adapter)
            del backbone
            gc.collect()


def benchmark(backbone: Backbone, adapter: Path) -> None:
    vocabulary, canvas = backbone.vocabulary, f"{{{GENERATED}}}"
    words = PROMPT_TOKENS - len(vocabulary.encode_prompt("a")) + 1
    prompts = [" ".join(f"w{first + n}" for n in range(words)) for first in range(BATCH)]
    sampler = Sampler(steps=GENERATED // 2, block_length=32, temperature=0.5)
    layout = lay_out(vocabulary, prompts[0], parse_canvas(canvas))
    short = lay_out(vocabulary, prompts[0], parse_canvas("{4}"))
    banned = Bans(backbone).in_answers
    print("| Method | Seconds | Tokens a second | Times the reference | In the model |")
    print("|---|--:|--:|--:|--:|")
    seconds: dict[str, float] = {}

    def row(name: str, answers: int, run: Callable[[], Any]) -> None:
        with _watch(backbone) as watched:
            run()
        seconds[name] = watched["seconds"]
        speedup = seconds["Reference loop"] * answers / seconds[name]
        print(
            f"| {name} | {seconds[name]:.1f} | {GENERATED * answers / seconds[name]:.1f} "
            f"| {speedup:.2f} | {watched['inside'] / seconds[name]:.1%} |",
            flush=True,
        )

    def reference(on: Any) -> None:
        reference_loop(backbone.model, vocabulary, on, sampler, banned, tokens_a_step=2)

    reference(short)
    row("Reference loop", 1, lambda: reference(layout))
    tune_for_inference(backbone)
    engine = Engine(backbone)
    engine.compare(prompts[0], "{8}", 0, adapter, sampler.but(cache="dual"))

    def ours(cache: str, count: int) -> Callable[[], Any]:
        system = engine.system("", None, decoder="plain", cache=cache, steps=sampler.steps)
        return lambda: system.generate([Request(prompt, canvas) for prompt in prompts[:count]])

    for cache in ("prefix", "dual", "open"):
        row(f"`{cache}` cache", 1, ours(cache, 1))
    row(f"`dual`, {BATCH} canvases", BATCH, ours("dual", BATCH))
    guided = engine.preset.but(focore_cache="dual", focore_extra=0)
    row(
        "Both sides, FoCore-A, `dual`",
        2,
        lambda: engine.compare(prompts[0], canvas, 0, adapter, guided),
    )
    ratio = seconds[f"`dual`, {BATCH} canvases"] / (BATCH * seconds["`dual` cache"])
    print(f"\n{BATCH} canvases in a batch take {ratio:.2f} of the time of {BATCH} alone.")


@contextmanager
def _watch(backbone: Backbone) -> Iterator[dict[str, float]]:
    """The time, and its part inside the model's forward pass."""
    watched = {"inside": 0.0}

    def tick(sign: int) -> None:
        watched["inside"] += sign * now()

    with (
        backbone.model.register_forward_pre_hook(lambda *_: tick(-1)),
        backbone.model.register_forward_hook(lambda *_: tick(1)),
    ):
        began = now()
        yield watched
        watched["seconds"] = now() - began


if __name__ == "__main__":
    main()
