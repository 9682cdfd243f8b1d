"""Time each kind of step against the reference loop. `gpu.py` runs this."""

import gc
import os
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from random_llada import write_adapter, write_model
from reference_loop import reference_loop
from timing import now

from graftlab.engine.canvas.generation import Request
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.gpu.choice import STEP_VARIABLE
from graftlab.engine.decoding.logit_rules import Bans
from graftlab.engine.engine import Engine
from graftlab.engine.model.backbone import Backbone, load_backbone
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.fast_layers import tune_for_inference
from graftlab.engine.model.sampler import Sampler

PROMPT = " ".join(f"w{n}" for n in range(30))
PLAIN = Sampler(block_length=32, temperature=0.5)
COLUMNS = ("Trial", "One answer", "Times the reference", "Comparison", "With `dual`", "Peak GB")
NOTES = """
Times are in seconds. One answer has no adapter, guidance or cache, and commits a token a step.
A comparison is both sides under the preset, and the peak of memory is a comparison's.
The targets at 8B in NF4: both sides in 8 GB, and 128 tokens compared in 2 s on an H100."""


def time_steps(folder: Path, arguments: Namespace, deadline: float) -> list[str]:
    """The steps that could not be used."""
    on_gpu, canvas = torch.cuda.is_available(), f"{{{arguments.tokens}}}"
    model = write_model(folder / "model", arguments.shape, "cuda" if on_gpu else "cpu")
    adapter = write_adapter(folder / "adapter", arguments.shape)
    backbone = load_backbone(model, arguments.quantization)
    print(f"\nLLaDA's {arguments.shape} shape in {backbone.precision}, {arguments.tokens} tokens\n")
    print(f"| Step | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    _reference(backbone, "{2}")
    reference = _seconds(partial(_reference, backbone, canvas))
    print(f"| Reference loop | | {reference:.2f} | 1.00 | | | |", flush=True)
    if on_gpu:  # On a CPU this would pack the weights, in a form that cannot be compiled.
        tune_for_inference(backbone)
    failed = []
    for step in arguments.steps:
        if time.monotonic() > deadline:
            print(f"| {step} | not timed: give more --minutes |")
        elif step == "captured" and not on_gpu:
            print(f"| {step} | not timed: a CPU has no CUDA graphs |")
        elif cells := _row(backbone, step, canvas, adapter, reference):
            print(f"| {step} | {' | '.join(cells)} |", flush=True)
        else:
            failed.append(f"the {step} step")
        gc.collect()
    print(NOTES)
    return failed


def _row(
    backbone: Backbone, step: str, canvas: str, adapter: Path, reference: float
) -> list[str] | None:
    began = now()
    with patch.dict(os.environ, {STEP_VARIABLE: step}):
        engine = Engine(backbone)
    trial = now() - began
    if engine.step_name != step:
        return None

    def timed(adapters: list[Path | None], sampler: Sampler) -> float:
        # The first steps load the adapter and record the graphs, which a server does only once.
        list(islice(engine.stream(PROMPT, canvas, adapters, 0, sampler), 5))
        asked = [(Request(PROMPT, canvas), side) for side in adapters]
        return _seconds(partial(engine.answer, asked, sampler))

    alone = timed([None], PLAIN)
    if on_gpu := torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    compared = timed([None, adapter], engine.preset)
    peak = f"{torch.cuda.max_memory_reserved() / 1e9:.2f}" if on_gpu else "–"
    cached = timed([None, adapter], engine.preset.but(focore_cache="dual"))
    figures = trial, alone, reference / alone, compared, cached
    return [*(f"{figure:.2f}" for figure in figures), peak] if engine.step_name == step else None


def _reference(backbone: Backbone, canvas: str) -> None:
    layout = lay_out(backbone.vocabulary, PROMPT, parse_canvas(canvas))
    reference_loop(backbone.model, backbone.vocabulary, layout, PLAIN, Bans(backbone).in_answers)


def _seconds(run: Callable[[], Any]) -> float:
    began = now()
    run()
    return now() - began
