"""Commit rules: how many proposals a step keeps, and which."""

import math

from graftlab.engine.sampler import Sampler


def plan_quotas(schedule: str, masks: int, steps: int | None) -> list[int]:
    """How many tokens each step of a window commits. Steps that commit none are left out."""
    if steps is None:
        return [1] * masks
    quotas, left = [], masks
    for step in range(steps):
        if step == steps - 1:
            quota = left
        elif schedule == "rounded":
            quota = round(left / (steps - step))
        elif schedule == "dream":
            now, then = (1 - 0.999 * i / steps for i in (step, step + 1))
            quota = math.floor(left * (1 - then / now))
        else:
            quota = masks // steps + (step < masks % steps)
        left -= quota
        quotas.append(quota)
    return [quota for quota in quotas if quota]


def choose(sampler: Sampler, confidence: dict[int, float], quota: int, settled: bool) -> list[int]:
    """The positions to commit, most confident first. `settled` is FoCore-A's trigger."""
    ranked = sorted(confidence, key=lambda position: -confidence[position])
    if (threshold := sampler.commit_threshold) is not None:
        return ranked[: max(1, sum(value >= threshold for value in confidence.values()))]
    if not settled:
        return ranked[:quota]
    nearby = [
        position
        for position in ranked[quota:]
        if abs(position - ranked[0]) <= sampler.focore_window
        and not 0 <= confidence[position] < sampler.focore_floor
    ]
    return ranked[:quota] + nearby[: sampler.focore_extra]
