"""Logit rules: which tokens are banned, penalised or favoured, and where a gap may end."""

import re
from collections import Counter, defaultdict
from functools import cached_property

import torch

from ..model.backbone import Backbone
from ..model.canvas_tokens import TAGS, CanvasTokens
from ..model.sampler import Sampler
from ..model.vocabulary import Vocabulary
from .phrases import IncludedPhrases

_OPERATORS = ("<=", ">=", "->", "=>")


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


class LogitRules:
    """The rules of one sequence. A cell is an index into the open positions' flattened logits."""

    def __init__(
        self, vocabulary: Vocabulary, sampler: Sampler, layout: CanvasTokens | None
    ) -> None:
        self._vocabulary, self._sampler, self._layout = vocabulary, sampler, layout
        self._phrases = IncludedPhrases(vocabulary, layout) if layout else None

    def penalties(
        self, width: int, ids: list[int], positions: list[int], written: list[int]
    ) -> dict[int, float]:
        """What is taken from each cell. `written` lists the positions that hold generated text."""
        frequency, copy = self._sampler.frequency_penalty, self._sampler.copy_penalty
        counts = Counter(ids[p] for p in written) if frequency else {}
        sources = (self._layout.unrepeatable if self._layout else written) if copy else []
        cells: dict[int, float] = defaultdict(float)
        for row, p in enumerate(positions):
            for token, count in counts.items():
                cells[row * width + token] += frequency * count
            for token, length in copied_runs(ids, p, sources, self._vocabulary.control_ids).items():
                cells[row * width + token] += copy * length
        if self._phrases and (bonus := self._sampler.phrase_bonus):
            for row, token, length in self._phrases.next_tokens(ids, positions):
                cells[row * width + token] -= bonus * length
        return cells

    def endings(self, width: int, ids: list[int], positions: list[int]) -> list[int]:
        """The cells at which a gap or the answer may end, whatever is banned."""
        last, end_ids = self._layout.ending if self._layout else (), self._vocabulary.end_ids
        return [
            row * width + token
            for row, p in enumerate(positions)
            for token in self._filler_at(ids, p) + (end_ids if p in last else [])
        ]

    def _filler_at(self, ids: list[int], position: int) -> list[int]:
        """A gap ends only right after its last word, so padding can never flood it."""
        gap = self._layout.gap_at(position) if self._layout else None
        filler, mask = self._vocabulary.filler_id, self._vocabulary.mask_id
        if gap is None or filler is None or position == gap.start:
            return []
        written, ahead = ids[gap.start : position], ids[position : gap.stop]
        return [filler] if mask not in written and set(ahead) == {mask} else []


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
