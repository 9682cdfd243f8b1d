"""LLaDA's published sampling method, written plainly: the baseline of the speed benchmark.

One side at a time, the output head over the whole sequence, float64 Gumbel noise. It has the
product's bans, penalties and gap rule, so that both can give the same tokens.
"""

from typing import Any

import torch

from graftlab.engine.decoding.logit_rules import copied_runs
from graftlab.engine.model.canvas_tokens import CanvasTokens
from graftlab.engine.model.sampler import Sampler
from graftlab.engine.model.vocabulary import Vocabulary


@torch.inference_mode()
def reference_loop(
    model: Any,
    vocabulary: Vocabulary,
    layout: CanvasTokens,
    sampler: Sampler,
    banned: torch.Tensor,
    tokens_a_step: int = 1,
) -> list[int]:
    mask, size = vocabulary.mask_id, sampler.block_length or len(layout.token_ids)
    x = torch.tensor(layout.token_ids, device=banned.device)
    given = x != mask
    for start in range(layout.start, len(x), size):
        while (x[start : start + size] == mask).any():
            if scale := sampler.guidance_scale:
                logits, blind = model(torch.stack([x, x.masked_fill(given, mask)])).logits
                logits = blind + (1 + scale) * (logits - blind)
            else:
                logits = model(x[None]).logits[0]
            for token in x[~given].tolist() if sampler.frequency_penalty else ():
                if token not in vocabulary.control_ids:
                    logits[:, token] -= sampler.frequency_penalty
            ids, sources = x.tolist(), layout.unrepeatable
            for p in range(start, min(start + size, len(ids))) if sampler.copy_penalty else ():
                for token, length in copied_runs(ids, p, sources, vocabulary.control_ids).items():
                    logits[p, token] -= sampler.copy_penalty * length
            may_end, ended = _gap_ends(ids, layout, vocabulary)
            allowed = logits.masked_fill(banned, -torch.inf)
            allowed[may_end, vocabulary.filler_id] = logits[may_end, vocabulary.filler_id]
            if sampler.temperature:
                noise = torch.rand_like(allowed, dtype=torch.float64)
                allowed = allowed.double().exp() / (-noise.log()) ** sampler.temperature
            proposals = allowed.argmax(-1)
            confidence = logits.softmax(-1).gather(-1, proposals[:, None])[:, 0]
            proposals[ended], confidence[ended] = vocabulary.filler_id or 0, 2.0
            confidence[x != mask] = -1
            count = min(tokens_a_step, int((x[start : start + size] == mask).sum()))
            best = start + confidence[start : start + size].topk(count).indices
            x[best] = proposals[best]
    return x.tolist()


def _gap_ends(
    ids: list[int], layout: CanvasTokens, vocabulary: Vocabulary
) -> tuple[list[int], list[int]]:
    """The positions at which a gap may end, and those after one that has."""
    may_end, ended = [], []
    for gap in layout.gaps:
        masks = [p for p in gap if ids[p] == vocabulary.mask_id]
        if any(ids[p] == vocabulary.filler_id for p in gap):
            ended += masks
        elif masks and masks[0] > gap.start and len(masks) == gap.stop - masks[0]:
            may_end.append(masks[0])
    return may_end, ended
