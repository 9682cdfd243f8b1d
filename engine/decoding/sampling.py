"""Sampling: from a position's logits to a proposed token and its confidence."""

import torch

from ..model.sampler import Sampler

# A search over the vocabulary picks a chunk of this many tokens first, and then looks inside it.
_CHUNK = 64


def propose(
    logits: torch.Tensor,
    banned: torch.Tensor,
    lifted: torch.Tensor,
    sampler: Sampler,
    uniform: torch.Tensor,
) -> torch.Tensor:
    """Each position's token and confidence: (positions, 2).

    `banned` lists token ids, and `lifted` the cells of the flattened logits that are allowed
    all the same. A banned token keeps its share of the probability. So a position that wants
    only a banned token is not confident, and is committed last. `uniform` is two random numbers
    for each position: (2, positions, 1).
    """
    allowed = logits / max(sampler.temperature or 1, 1e-6)
    exempt = allowed.take(lifted)
    allowed.index_fill_(1, banned, -torch.inf).put_(lifted, exempt)
    if sampler.temperature == 0:
        tokens, probabilities = top_tokens(allowed, 1)[1], logits.softmax(-1)
    else:
        chances = _keep_top_p(allowed.softmax(-1), sampler.top_p)
        tokens = _draw(chances, uniform)
        # LLaDA ranks by the model's own probability; Dream by the one that it sampled from.
        probabilities = logits.softmax(-1) if sampler.remasking == "low_confidence" else chances
    return torch.stack([tokens[:, 0].float(), _confidence(probabilities, tokens, sampler)], -1)


def top_tokens(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """What `topk` gives, several times faster: the best tokens lie in the best chunks."""
    chunks = _in_chunks(logits, -torch.inf)
    best = chunks.amax(-1).topk(min(count, chunks.shape[1])).indices
    values, places = chunks.take_along_dim(best[..., None], 1).flatten(1).topk(count)
    return values, best.gather(1, places // _CHUNK) * _CHUNK + places % _CHUNK


def _draw(chances: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    """Two uniform numbers a position, where Gumbel noise takes one for every token."""
    chunks = _in_chunks(chances, 0)
    outer, inner = uniform.to(chances.device, non_blocking=True)
    chunk = _pick(chunks.sum(-1), outer)
    return chunk * _CHUNK + _pick(chunks.take_along_dim(chunk[..., None], 1)[:, 0], inner)


def _pick(weights: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    # Where a sum's rounding is uneven, as on a GPU, an entry with no weight still gets no share.
    totals = weights.cumsum(-1).masked_fill(weights == 0, 0).cummax(-1).values
    return torch.searchsorted(totals, (1 - uniform) * totals[:, -1:])


def _in_chunks(values: torch.Tensor, padding: float) -> torch.Tensor:
    if spare := -values.shape[1] % _CHUNK:
        values = torch.nn.functional.pad(values, (0, spare), value=padding)
    return values.unflatten(1, (-1, _CHUNK))


def _keep_top_p(chances: torch.Tensor, top_p: float) -> torch.Tensor:
    if top_p >= 1:
        return chances
    ordered, order = chances.sort(-1, descending=True)
    ordered = ordered.masked_fill(ordered.cumsum(-1) - ordered > top_p, 0)
    return torch.zeros_like(chances).scatter(-1, order, ordered / ordered.sum(-1, keepdim=True))


def _confidence(
    probabilities: torch.Tensor, tokens: torch.Tensor, sampler: Sampler
) -> torch.Tensor:
    if sampler.remasking == "entropy":
        return (probabilities * (probabilities + 1e-10).log()).sum(-1)
    if sampler.remasking == "topk_margin":
        best, second = probabilities.topk(2, -1).values.unbind(-1)
        return best - second
    return probabilities.gather(-1, tokens)[:, 0]
