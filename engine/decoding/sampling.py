"""Logit rules and sampling: from a position's logits to a proposed token and its confidence."""

import re
from functools import cached_property

import torch

from ..model.backbone import Backbone
from ..model.canvas_tokens import TAGS
from ..model.sampler import Sampler

_OPERATORS = ("<=", ">=", "->", "=>")
# A search over the vocabulary picks a chunk of this many tokens first, and then looks inside it.
_CHUNK = 64


class Bans:
    """The sets of tokens that are never proposed, as masks over the model's output."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._vocabulary = backbone.vocabulary
        self._ids: dict[tuple[bool, bool], torch.Tensor] = {}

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
        # A tokenizer that ignores case spells the names as ordinary words.
        names = [t for t in longest if len(pieces[t].strip()) > 2 and pieces[t].isupper()]
        return self._mask(marks + names)

    def ids(self, in_answer: bool, suppress_tags: bool) -> torch.Tensor:
        if (case := (in_answer, suppress_tags)) not in self._ids:
            banned = self.in_answers if in_answer else self.always
            self._ids[case] = (banned | self.tags if suppress_tags else banned).nonzero()[:, 0]
        return self._ids[case]

    def _mask(self, token_ids: list[int]) -> torch.Tensor:
        width = self._backbone.model.config.vocab_size
        mask = torch.zeros(width, dtype=torch.bool, device=self._backbone.precision.device)
        return mask.index_fill(0, self._backbone.tensor([i for i in token_ids if i < width]), True)


def copied_runs(
    ids: list[int], position: int, sources: list[int], skip: set[int]
) -> dict[int, int]:
    """The tokens that would go on with a copy at `position`, and how long that copy is so far."""
    runs: dict[int, int] = {}
    if ids[position - 1] in skip:
        return runs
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
    logits: torch.Tensor,
    banned: torch.Tensor,
    lifted: torch.Tensor,
    sampler: Sampler,
    generator: torch.Generator,
) -> torch.Tensor:
    """Each position's token and confidence: (positions, 2).

    `banned` lists token ids, and `lifted` the cells of the flattened logits that are allowed
    all the same. A banned token keeps its share of the probability. So a position that wants
    only a banned token is not confident, and is committed last.
    """
    allowed = logits / max(sampler.temperature or 1, 1e-6)
    exempt = allowed.take(lifted)
    allowed.index_fill_(1, banned, -torch.inf).put_(lifted, exempt)
    if sampler.temperature == 0:
        tokens, probabilities = top_tokens(allowed, 1)[1], logits.softmax(-1)
    else:
        chances = _keep_top_p(allowed.softmax(-1), sampler.top_p)
        tokens = _draw(chances, generator)
        # LLaDA ranks by the model's own probability; Dream by the one that it sampled from.
        probabilities = logits.softmax(-1) if sampler.remasking == "low_confidence" else chances
    return torch.stack([tokens[:, 0].float(), _confidence(probabilities, tokens, sampler)], -1)


def top_tokens(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """What `topk` gives, several times faster: the best tokens lie in the best chunks."""
    chunks = _in_chunks(logits, -torch.inf)
    best = chunks.amax(-1).topk(min(count, chunks.shape[1])).indices
    values, places = chunks.take_along_dim(best[..., None], 1).flatten(1).topk(count)
    return values, best.gather(1, places // _CHUNK) * _CHUNK + places % _CHUNK


def _draw(chances: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Two uniform numbers a position, where Gumbel noise takes one for every token."""
    chunks = _in_chunks(chances, 0)
    uniform = torch.rand(2, len(chances), 1, generator=generator)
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
