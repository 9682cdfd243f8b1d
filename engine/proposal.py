"""Logit rules and sampling: from a position's logits to a proposed token and its confidence."""

import re
from functools import cached_property

import torch

from graftlab.engine.backbone import Backbone
from graftlab.engine.layout import TAGS
from graftlab.engine.sampler import Sampler

_OPERATORS = ("<=", ">=", "->", "=>")


class Bans:
    """The sets of tokens that are never proposed, as masks over the model's output."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._vocabulary = backbone.vocabulary

    @cached_property
    def always(self) -> torch.Tensor:
        lacking = range(self._vocabulary.size, self._backbone.model.config.vocab_size)
        return self._mask([*lacking, self._vocabulary.mask_id])

    @cached_property
    def in_answers(self) -> torch.Tensor:
        return self.always | self._mask(sorted(self._vocabulary.control_ids))

    @cached_property
    def tags(self) -> torch.Tensor:
        """Brackets, an include anchor's bar, and the longest piece of each tag's upper-case name.

        No ordinary word needs any of them.
        """
        pieces = self._vocabulary.pieces
        marks = [
            token
            for token, piece in enumerate(pieces)
            if re.search("[<>|]", piece) and piece.strip() not in _OPERATORS
        ]
        spellings = [
            self._vocabulary.encode(gap + name) for name in TAGS.values() for gap in ("", " ")
        ]
        longest = [max(ids, key=lambda token: len(pieces[token].strip())) for ids in spellings]
        return self._mask(marks + [token for token in longest if len(pieces[token].strip()) > 2])

    def _mask(self, token_ids: list[int]) -> torch.Tensor:
        width = self._backbone.model.config.vocab_size
        mask = torch.zeros(width, dtype=torch.bool, device=self._backbone.precision.device)
        return mask.index_fill(0, self._backbone.tensor([i for i in token_ids if i < width]), True)


def penalise(logits: torch.Tensor, written: torch.Tensor, penalty: float) -> torch.Tensor:
    """Lower each token's logit by `penalty` for every time that it was generated."""
    counts = logits.new_zeros(logits.shape[1]).index_add(0, written, logits.new_ones(len(written)))
    return logits - penalty * counts


def copied_runs(
    ids: list[int], position: int, sources: list[int], skip: set[int]
) -> dict[int, int]:
    """The tokens that would go on with a copy at `position`, and how long that copy is so far."""
    runs: dict[int, int] = {}
    for source in sources:
        length = 0
        while (
            length < min(position, source)
            and ids[position - length - 1] == ids[source - length - 1]
            and ids[position - length - 1] not in skip
        ):
            length += 1
        if ids[source] not in skip and length > runs.get(ids[source], 0):
            runs[ids[source]] = length
    return runs


def propose(
    logits: torch.Tensor, banned: torch.Tensor, sampler: Sampler, generator: torch.Generator
) -> torch.Tensor:
    """Each position's token and confidence: (positions, 2).

    A banned token keeps its share of the probability. So a position that wants only a banned
    token is not confident, and is committed last.
    """
    allowed = logits.masked_fill(banned, -torch.inf)
    if sampler.temperature == 0:
        tokens, probabilities = allowed.argmax(-1, keepdim=True), logits.softmax(-1)
    else:
        scaled = (allowed - allowed.amax(-1, keepdim=True)) / max(sampler.temperature, 1e-6)
        chances = _keep_top_p(scaled.softmax(-1), sampler.top_p)
        tokens = _draw(chances, generator)
        # LLaDA ranks by the model's own probability; Dream by the one that it sampled from.
        probabilities = logits.softmax(-1) if sampler.remasking == "low_confidence" else chances
    return torch.stack([tokens[:, 0].float(), _confidence(probabilities, tokens, sampler)], -1)


def _draw(chances: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """One uniform number a position, where Gumbel noise takes one for every token."""
    # Where a sum's rounding is uneven, as on a GPU, a token with no chance still gets no share.
    totals = chances.cumsum(-1).masked_fill(chances == 0, 0).cummax(-1).values
    uniform = torch.rand(len(chances), 1, generator=generator).to(totals.device, non_blocking=True)
    return torch.searchsorted(totals, (1 - uniform) * totals[:, -1:])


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
