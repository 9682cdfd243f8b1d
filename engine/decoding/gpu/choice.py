"""Choose the fastest step that gives the packed step's logits, by trying each on this machine."""

import logging
import os
import time
from typing import Any

import torch

from ...common.errors import InputError
from ...common.hardware import on_zero_gpu
from ...model.backbone import Backbone
from ...model.lora import Adapter
from ..block_cache import BlockCache
from ..model_runner import PACKED, ModelRow, ModelRunner
from ..packed_attention import Focus
from .layers import NETWORKS
from .padded_pass import CAPTURED, COMPILED, PADDED, PaddedPass, cause_of

STEP_VARIABLE = "GRAFTLAB_STEP"
STEPS = (PACKED, PADDED, CAPTURED, COMPILED)
# A later step must take at most this share of the time, so that noise seldom changes the choice.
_GAIN = 0.95
# The trial is like a comparison: two guided sides, with a block of open positions.
_LENGTHS, _BLOCK, _RANK = (140, 140, 133, 133), range(96, 128), 16
_TEXT = "Bees share what they find by dancing, and the angle of a dance points to the flowers. "

log = logging.getLogger(__name__)


def asked_step() -> str | None:
    if (name := os.environ.get(STEP_VARIABLE, "").strip().lower()) not in (*STEPS, "", "auto"):
        raise InputError(
            f"{STEP_VARIABLE} must be auto or one of {', '.join(STEPS)}, not {name!r}."
        )
    return name if name in STEPS else None


@torch.inference_mode()
def choose_step(runner: ModelRunner) -> None:
    """A step that the variable names must give the right logits too, but need not be faster."""
    backbone, asked = runner.backbone, asked_step()
    if asked == PACKED or not (asked or backbone.precision.device != "cpu"):
        return
    if backbone.checkpoint.family.stock_class not in NETWORKS or runner.rows_sway_each_other:
        log.warning(
            "%s in %s has only the packed step, which is slower on a GPU.",
            *(backbone.checkpoint.name, backbone.precision),
        )
        return
    names = [PADDED] if on_zero_gpu() else [asked] if asked else list(STEPS[1:])
    seconds = _seconds_if_right(runner, names)
    chosen = PACKED
    for name in seconds:
        if asked or seconds[name] <= _GAIN * seconds[chosen]:
            chosen = name
    runner.padded = None if chosen == PACKED else PaddedPass(backbone, chosen)
    times = ", ".join(f"{name} {1000 * value:.0f} ms" for name, value in seconds.items())
    level = logging.INFO if chosen == names[-1] else logging.WARNING
    log.log(level, "Using the %s step. A trial took: %s.", chosen, times or "no result")


def _seconds_if_right(runner: ModelRunner, names: list[str]) -> dict[str, float]:
    """The time of a trial under the packed step, and under each of these that agrees with it."""
    backbone, seconds = runner.backbone, {}
    for name in (PACKED, *names):
        if name == COMPILED:
            log.info("Compiling the step. %s=%s leaves this out.", STEP_VARIABLE, CAPTURED)
        try:
            runner.padded = None if name == PACKED else PaddedPass(backbone, name)
            took, logits = _trial(runner)
        except Exception as error:  # Whatever the cause, the packed step remains.
            log.warning("The %s step failed (%s), and is left off.", name, cause_of(error))
            if name == PACKED:
                break
            continue
        if name == PACKED:
            expected = logits
        elif runner.step_name != name:
            continue  # It fell back, and has said why.
        elif not (gap := difference(logits, expected)) <= tolerance(backbone):
            log.warning(
                "The %s step's logits are off by %.1f%%, so it is left off.", name, 100 * gap
            )
            continue
        seconds[name] = took
    return seconds


def difference(logits: torch.Tensor, expected: torch.Tensor) -> float:
    """As a share of the logits' spread."""
    return float((logits - expected).norm() / (expected - expected.mean(1, keepdim=True)).norm())


def tolerance(backbone: Backbone) -> float:
    """What rounding alone stays below."""
    return 1e-3 if str(backbone.precision) in ("float32", "nf4 (float32)") else 0.05


def _trial(runner: ModelRunner) -> tuple[float, torch.Tensor]:
    """The time and the logits of a full pass and a cached one.

    Each round has other tokens. The first ones fill the caches, compile and capture.
    """
    backbone, times = runner.backbone, []
    words, adapter = backbone.vocabulary.encode(_TEXT * 20), _trial_adapter(backbone)
    caches = [BlockCache("dual", _BLOCK) for _ in _LENGTHS]
    for done in range(5):
        full, cached, masked = [], [], list(_BLOCK[done:])
        for number, (length, cache) in enumerate(zip(_LENGTHS, caches, strict=True)):
            ids = words[number : number + length]
            ids[masked[0] : _BLOCK.stop] = [backbone.vocabulary.mask_id] * len(masked)
            full.append(ModelRow(ids, masked, adapter if number % 2 else None))
            cached.append(ModelRow(ids, masked, None, cache, Focus([8, 9], bias=number)))
        began = time.perf_counter()
        logits = [*runner.read(full), *runner.read(cached)]
        logits[-1][0, 0].item()  # The GPU has finished.
        times.append(time.perf_counter() - began)
    return min(times[-2:]), torch.cat(logits)


def _trial_adapter(backbone: Backbone) -> Adapter:
    body: list[Any] = [
        module
        for module in backbone.model.base_model.modules()
        if isinstance(module, torch.nn.Linear)
    ]
    widest = max(max(linear.in_features, linear.out_features) for linear in body)
    noise = torch.randn(widest, _RANK, generator=torch.Generator().manual_seed(0))
    # Strong enough to change the logits by far more than the tolerance.
    down = (2 * noise / widest**0.5).to(backbone.precision.device, backbone.model.dtype)
    up = down.flip(0).T.contiguous()
    layers = {m: (down[: m.in_features], up[:, : m.out_features]) for m in body}
    return Adapter("trial", "trial", layers, {})
