"""What only a real device can show, on tiny models. `gpu.py` runs these, and needs no pytest."""

import math
import os
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from peft import LoraConfig, get_peft_model
from random_llada import write_adapter, write_model, write_modernbert
from reference_loop import reference_loop

from graftlab.engine.canvas.generation import Request
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.common.errors import InputError
from graftlab.engine.decoding.gpu.choice import STEP_VARIABLE
from graftlab.engine.decoding.logit_rules import Bans
from graftlab.engine.engine import Engine
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.lora_files import save_adapter
from graftlab.engine.model.sampler import Sampler
from graftlab.train.losses.elbo import dpo_loss, draw_spread, elbo, generator_for
from graftlab.train.losses.examples import Example
from graftlab.train.losses.masking import masked_loss

CANVAS = "{4}<literal>w7 w8</literal>{4}"
SAMPLERS = [
    Sampler(decoder="cfg", anchor_bias=2, block_length=4, steps=4, probe=True),
    Sampler(decoder="threshold", threshold=0.3, cache="dual", temperature=1, top_p=0.9),
    Sampler(decoder="focore-a", focore_cache="open", focore_refresh=2, frequency_penalty=0.5),
]


def run_all(folder: Path, quantization: str) -> list[str]:
    """The names of the checks that failed."""
    llada, adapter = write_model(folder / "llada", "tiny"), write_adapter(folder / "lora", "tiny")
    bert = write_modernbert(folder / "modernbert")
    checks: dict[str, Callable[[], None]] = {
        "The engine gives the reference loop's tokens": partial(matches_the_reference, llada),
        "The steps agree on LLaDA": partial(steps_agree, llada, adapter),
        "The steps agree on ModernBERT": partial(steps_agree, bert, None),
        "A comparison runs in the usual precision": partial(compares, llada, adapter, quantization),
        "SFT and DPO learn, and their adapter loads": partial(trains, llada, quantization),
    }
    if torch.cuda.is_available():
        checks |= {
            "Attention needs no unfused kernel": partial(attention_is_fused, llada, bert),
            "A step waits for the GPU only twice": partial(waits_twice, llada),
            "The engine outlives a full GPU": partial(outlives_a_full_gpu, llada),
        }
    if torch.cuda.is_available() and quantization == "nf4":
        checks["A comparison runs in int8"] = partial(compares, llada, adapter, "int8", "packed")
    failed = []
    for name, check in checks.items():
        try:
            check()
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{'FAILED' if name in failed else 'passed'}  {name}", flush=True)
    return failed


def load(model: Path, step: str = "captured", *precision: str) -> Engine:
    with patch.dict(os.environ, {STEP_VARIABLE: step}):
        engine = Engine.load(model, *precision)
    assert engine.step_name == step, f"The {step} step did not pass its trial."
    return engine


def matches_the_reference(model: Path) -> None:
    backbone, sampler = load_backbone(model, "none", "float32"), Sampler(block_length=4)
    layout = lay_out(backbone.vocabulary, "w1", parse_canvas(CANVAS))
    banned = Bans(backbone).in_answers
    expected = reference_loop(backbone.model, backbone.vocabulary, layout, sampler, banned)
    answer = load(model, "captured", "none", "float32").generate("w1", CANVAS, sampler=sampler)
    assert list(answer.token_ids) == expected


def steps_agree(model: Path, adapter: Path | None) -> None:
    asked = [(Request("w1 w2 " * 35, CANVAS), adapter), (Request("w3", CANVAS, 1), None)]
    packed, *others = (load(model, s, "none", "float32") for s in ("packed", "padded", "captured"))
    for sampler in SAMPLERS:
        expected = packed.answer(asked, sampler)
        for engine in others:
            for answer, wanted in zip(engine.answer(asked, sampler), expected, strict=True):
                assert answer.token_ids == wanted.token_ids, (engine.step_name, sampler.decoder)
                assert math.isclose(answer.anchor_mass or 0, wanted.anchor_mass or 0, abs_tol=1e-4)
    assert others[-1].step_name == "captured", "A capture failed after the trial."


def compares(model: Path, adapter: Path, quantization: str, step: str = "captured") -> None:
    engine = load(model, step, quantization)
    sampler = engine.preset.but(focore_cache="dual", anchor_bias=1, steps=16)
    sides = engine.compare("w1 w2", CANVAS.replace("4", "64"), 0, adapter, sampler)
    assert sides.vanilla.text != sides.graft.text
    assert all("w7 w8" in side.text for side in sides)


def trains(folder: Path, quantization: str) -> None:
    backbone = load_backbone(folder, quantization)
    targets = list(backbone.checkpoint.family.lora_targets)
    model = get_peft_model(backbone.model, LoraConfig(target_modules=targets))
    optimizer = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], lr=1e-3)
    pair = [Example([1, 2, *range(first, first + 8)], [*range(2, 10)], []) for first in (10, 30)]
    draws = [draw_spread(example, 2, generator_for(0)) for example in pair]
    with torch.no_grad():
        reference = elbo(backbone, pair, draws, model)[None]

    def preference() -> torch.Tensor:
        return dpo_loss(elbo(backbone, pair, draws, model)[None], reference, 0.1)[0].mean()

    def supervised() -> torch.Tensor:
        return masked_loss(backbone, [pair[0]] * 2, draws[0], model).mean()

    assert math.isclose(preference().item(), math.log(2), abs_tol=0.01)
    for loss in (preference, supervised):
        before = loss().item()
        for _ in range(3):
            loss().backward()
            optimizer.step()
            optimizer.zero_grad()
        assert loss().item() < before, loss.__name__
    save_adapter(backbone, model, adapter := folder.with_name("trained"))
    engine, ids = load(folder, "packed", quantization), pair[0].input_ids
    with torch.no_grad():
        trained = model(backbone.tensor([ids])).logits[0]
    error, effect = ((engine.logits(ids, adapter=a) - trained).norm() for a in (adapter, None))
    assert error < effect / 2


def attention_is_fused(*models: Path) -> None:
    kinds = torch.nn.attention.SDPBackend
    with torch.nn.attention.sdpa_kernel([kinds.FLASH_ATTENTION, kinds.EFFICIENT_ATTENTION]):
        for engine in (load(model, step) for model in models for step in ("packed", "padded")):
            for sampler in SAMPLERS:
                engine.generate("w1 " * 70, CANVAS, sampler=sampler)


def waits_twice(model: Path) -> None:
    engine = load(model, "padded")
    engine.generate("w1", CANVAS)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            steps = engine.generate("w1", "{256}").steps
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits = sum("called a synchronizing" in str(warning.message) for warning in caught)
    assert 0 < waits <= 2 * steps, f"{waits} waits in {steps} steps"


def outlives_a_full_gpu(model: Path) -> None:
    engine = load(model)
    head = engine.backbone.model.get_output_embeddings()
    with head.register_forward_hook(lambda *_: torch.empty(2**46, device="cuda")):
        try:
            engine.generate("w1", CANVAS)
        except InputError as error:
            assert "GPU ran out of memory" in str(error)
        else:
            raise AssertionError("The GPU did not run out of memory.")
    assert "w7 w8" in engine.generate("w1", CANVAS).text
