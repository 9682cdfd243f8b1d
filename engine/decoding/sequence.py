"""One sequence as it is denoised. Its state is plain lists on the host."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from ..model.backbone import Backbone
from ..model.canvas_tokens import CanvasTokens
from ..model.lora import Adapter
from ..model.sampler import Sampler
from .block_cache import BlockCache
from .commit import choose, plan_quotas
from .guidance import guidance_for
from .model_runner import ModelRow
from .packed_attention import Focus
from .sampling import copied_runs, propose


class TokenSequence:
    """With a `layout`, gaps may end early and the last may end the answer."""

    def __init__(
        self,
        backbone: Backbone,
        token_ids: Sequence[int],
        sampler: Sampler,
        *,
        start: int,
        seed: int,
        banned: torch.Tensor,
        adapter: Adapter | None = None,
        layout: CanvasTokens | None = None,
    ) -> None:
        self.ids, self.sampler, self.layout = list(token_ids), sampler, layout
        self._backbone, self._vocabulary = backbone, backbone.vocabulary
        self._banned, self._adapter = banned, adapter
        self._generator = torch.Generator().manual_seed(seed)
        given = [p for p in range(len(self.ids)) if not self._is_open(p)]
        self.guidance = guidance_for(sampler, given, seed)
        # Bare token ids have no tags, so there every given token after a mask is an anchor.
        self.anchor = layout.anchors if layout else [p for i, p in enumerate(given) if p > i]
        # For each step, under the `probe` setting: each layer's Anchor Mass.
        self._masses: list[list[torch.Tensor]] = []
        self.steps = self.forwards = self.triggers = 0
        self.seconds = 0.0
        # The step at which each generated position was committed.
        self.committed_at: dict[int, int] = {}
        self._gap_of = {p: gap for gap in (layout.gaps if layout else ()) for p in gap}
        size = sampler.block_length or max(len(self.ids) - start, 1)
        self._windows = [range(p, p + size) for p in range(start, len(self.ids), size)]
        self._window_steps = sampler.steps and math.ceil(sampler.steps / max(len(self._windows), 1))
        self._open_next_window()

    @property
    def finished(self) -> bool:
        return not self.open

    def anchor_masses(self) -> tuple[tuple[float, ...], ...]:
        """A step that computed no generated position, as Dream's shift allows, is left out."""
        return tuple(tuple(torch.stack(layers).tolist()) for layers in self._masses if layers)

    def conditional_row(self) -> ModelRow:
        """Reads the window's open positions first, then those that guidance watches."""
        ahead = [p for p in range(self._window.stop, len(self.ids)) if self._is_open(p)]
        watched = self.guidance.watched(self._written(), ahead)
        focus = self._focus(self.anchor)
        if self.sampler.probe and self.anchor:
            watchers = frozenset([*self._written(), *self.open, *ahead])
            focus = Focus(self.anchor, self.sampler.anchor_bias, watchers)
            self._masses.append(focus.masses)
        return ModelRow(self.ids, self.open + watched, self._adapter, self._caches[0], focus)

    def negative_row(self) -> ModelRow | None:
        if not (withheld := set(self.guidance.withheld(self._written()))):
            return None
        ids = [self._vocabulary.mask_id if p in withheld else t for p, t in enumerate(self.ids)]
        focus = self._focus([p for p in self.anchor if p not in withheld])
        return ModelRow(ids, self.open, self._adapter, self._caches[1], focus)

    def propose(self, conditional: torch.Tensor, negative: torch.Tensor | None) -> torch.Tensor:
        """This changes `conditional`, which saves a pass over the vocabulary for each rule."""
        self.forwards += 1 + (negative is not None)
        logits = conditional[: len(self.open)]
        if negative is not None:
            logits.lerp_(negative, -self.sampler.guidance_scale)
        if self._backbone.checkpoint.family.has_image_codes:
            logits[:, self._vocabulary.size :] = -torch.inf
        width = logits.shape[1]
        if penalties := self._penalties(width):
            amounts = torch.tensor(list(penalties.values())).to(logits, non_blocking=True)
            logits.view(-1).index_add_(0, self._backbone.tensor(list(penalties)), -amounts)
        return propose(logits, self._banned, self._endings(width), self.sampler, self._generator)

    def commit(self, proposals: list[list[float]]) -> None:
        offers = {p: (int(row[0]), row[1]) for p, row in zip(self.open, proposals, strict=True)}
        settled = (
            self.sampler.decoder == "focore-a"
            and self.guidance.instability(self._written()) < self.sampler.focore_tau
        )
        self.steps += 1
        self.triggers += settled
        # FoCore-A reuses keys and values only while the committed tokens are stable.
        if not (settled or self.sampler.cache):
            for cache in filter(None, self._caches):
                cache.expire()
        # Right to left, so that a filler also covers what this step put after it.
        for p in sorted(choose(self.sampler, offers, next(self._quotas, 1), settled))[::-1]:
            token, _ = offers[p]
            closes_gap = token == self._vocabulary.filler_id and p in self._gap_of
            for position in range(p, self._gap_of[p].stop if closes_gap else p + 1):
                self.ids[position] = token
                self.committed_at.setdefault(position, self.steps)
        self.open: list[int] = [p for p in self.open if self._is_open(p)]
        if not self.open:
            self._open_next_window()

    def _open_next_window(self) -> None:
        self.open = []
        # Dropped here, or every finished sequence of a long list would hold its keys and values.
        self._caches: list[BlockCache | None] = []
        while self._windows and not self.open:
            self._window = self._windows.pop(0)
            self.open = [p for p in self._window if p < len(self.ids) and self._is_open(p)]
        if self.open:
            quotas = plan_quotas(self.sampler.schedule, len(self.open), self._window_steps)
            self._quotas = iter(quotas)
            kind = self.sampler.cache_kind
            # One for the conditional row, and one for the negative.
            self._caches = [BlockCache(kind, self._window) if kind else None for _ in range(2)]

    def _focus(self, anchor: list[int]) -> Focus | None:
        bias = self.sampler.anchor_bias
        return Focus(anchor, bias) if bias and anchor else None

    def _penalties(self, width: int) -> dict[int, float]:
        """What the frequency and copy penalties take from each cell of the flattened logits."""
        frequency, copy, written = (
            self.sampler.frequency_penalty,
            self.sampler.copy_penalty,
            self._written(),
        )
        counts = Counter(self.ids[p] for p in written) if frequency else {}
        sources = (self.layout.unrepeatable if self.layout else written) if copy else []
        cells: dict[int, float] = defaultdict(float)
        for row, p in enumerate(self.open):
            for token, count in counts.items():
                cells[row * width + token] += frequency * count
            for token, length in copied_runs(
                self.ids, p, sources, self._vocabulary.control_ids
            ).items():
                cells[row * width + token] += copy * length
        return cells

    def _endings(self, width: int) -> torch.Tensor:
        """The cells of the flattened logits at which a gap or the answer may end."""
        ending = self.layout.ending if self.layout else range(0)
        cells = [
            row * width + token
            for row, p in enumerate(self.open)
            for token in self._filler_at(p) + (self._vocabulary.end_ids if p in ending else [])
        ]
        return self._backbone.tensor(cells)

    def _filler_at(self, position: int) -> list[int]:
        """A gap ends only right after its last word, so padding can never flood it."""
        gap, filler = self._gap_of.get(position), self._vocabulary.filler_id
        if gap is None or filler is None or position == gap.start:
            return []
        ends_text = not any(map(self._is_open, range(gap.start, position))) and all(
            map(self._is_open, range(position, gap.stop))
        )
        return [filler] if ends_text else []

    def _written(self) -> list[int]:
        """The committed positions that hold text."""
        return [p for p in self.committed_at if self.ids[p] not in self._vocabulary.control_ids]

    def _is_open(self, position: int) -> bool:
        return self.ids[position] == self._vocabulary.mask_id
