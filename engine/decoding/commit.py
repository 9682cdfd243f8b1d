"""Commit rules: how many proposals a step keeps, and which."""

import math

from ..model.sampler import Sampler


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


def choose(
    sampler: Sampler, proposals: dict[int, tuple[int, float]], quota: int, settled: bool
) -> list[int]:
    """The positions to commit, given each one's token and confidence.

    `settled` is FoCore-A's trigger.
    """
    ranked = sorted(proposals, key=lambda position: -proposals[position][1])
    if (threshold := sampler.commit_threshold) is not None:
        return ranked[: max(1, sum(value >= threshold for _, value in proposals.values()))]
    chosen = ranked[:quota]
    for position in ranked[quota:] if settled else ():
        token, confidence = proposals[position]
        near = abs(position - ranked[0]) <= sampler.focore_window
        # Entropy is a negative confidence, which no floor applies to.
        doubtful = 0 <= confidence < sampler.focore_floor
        # Two positions that propose one token are rivals for it: keeping both would stutter.
        rival = any(token == proposals[other][0] for other in chosen)
        if near and not doubtful and not rival and len(chosen) < quota + sampler.focore_extra:
            chosen.append(position)
    return chosen
