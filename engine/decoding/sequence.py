"""One sequence as it is denoised. Its state is plain lists on the host."""

import math
from collections.abc import Sequence

import torch

from ..model.backbone import Backbone
from ..model.canvas_tokens import CanvasTokens
from ..model.lora import Adapter
from ..model.sampler import Sampler
from .block_cache import BlockCache, BorrowedCache
from .commit import choose, plan_quotas
from .guidance import guidance_for
from .logit_rules import Bans, LogitRules
from .model_runner import ModelRow
from .packed_attention import Focus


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
        bans: Bans,
        adapter: Adapter | None = None,
        layout: CanvasTokens | None = None,
    ) -> None:
        self.ids, self.sampler, self.layout = list(token_ids), sampler, layout
        self._vocabulary, self._adapter = backbone.vocabulary, adapter
        self._rules = LogitRules(backbone.vocabulary, sampler, layout)
        self.banned = bans.ids(layout is not None, sampler.suppress_tags)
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
        # The conditional row's cache, then the negative row's which stays empty if it borrows.
        self._caches: list[BlockCache] = []
        self._blocks_since_refresh, self._gap = 0, self._gap_at(start)
        size = sampler.block_length or max(len(self.ids) - start, 1)
        self._windows = [range(p, p + size) for p in range(start, len(self.ids), size)]
        self._window_steps = sampler.steps and math.ceil(sampler.steps / max(len(self._windows), 1))
        self._open_next_window()

    @property
    def finished(self) -> bool:
        return not self.open

    def anchor_masses(self) -> tuple[tuple[float, ...], ...]:
        """A step that computed no generated position, as Dream's shift allows, is left out."""
        steps = [torch.stack(layers) for layers in self._masses if layers]
        return tuple(map(tuple, torch.stack(steps).tolist())) if steps else ()

    def conditional_row(self) -> ModelRow:
        """Reads the window's open positions first, then those that guidance watches."""
        ahead = [p for p in range(self._window.stop, len(self.ids)) if self._is_open(p)]
        watched = self.guidance.watched(self._written(), ahead)
        focus = self._focus(self.anchor)
        if self.sampler.probe and self.anchor:
            watchers = frozenset([*self._written(), *self.open, *ahead])
            focus = Focus(self.anchor, self.sampler.anchor_bias, watchers)
            self._masses.append(focus.masses)
        cache = self._caches[0] if self._caches else None
        return ModelRow(self.ids, self.open + watched, self._adapter, cache, focus)

    def negative_row(self) -> ModelRow | None:
        withheld = set(self.guidance.withheld(self._written()))
        if not (withheld and self.guidance.is_needed(self.open)):
            return None
        ids = [self._vocabulary.mask_id if p in withheld else t for p, t in enumerate(self.ids)]
        focus = self._focus([p for p in self.anchor if p not in withheld])
        if self.sampler.blocks_per_refresh:
            return ModelRow(ids, self.open, self._adapter, BorrowedCache(self._caches[0]), focus)
        cache = self._caches[1] if self._caches else None
        return ModelRow(ids, self.open, self._adapter, cache, focus)

    def expire_caches(self) -> None:
        for cache in self._caches:
            cache.expire()

    def penalties(self, width: int) -> dict[int, float]:
        return self._rules.penalties(width, self.ids, self.open, self._written())

    def endings(self, width: int) -> list[int]:
        return self._rules.endings(width, self.ids, self.open)

    def uniform_draws(self) -> torch.Tensor:
        """From this sequence's own seed, on the host: the same in any batch and on any device."""
        return torch.rand(2, len(self.open), 1, generator=self._generator)

    def commit(self, proposals: list[list[float]], guided: bool) -> None:
        offers = {p: (int(row[0]), row[1]) for p, row in zip(self.open, proposals, strict=True)}
        settled = (
            self.sampler.decoder == "focore-a"
            and self.guidance.instability(self._written()) < self.sampler.focore_tau
        )
        self.steps += 1
        self.forwards += 1 + guided
        self.triggers += settled
        # FoCore-A reuses keys and values only while the committed tokens are stable, unless it
        # refreshes them by a count of blocks.
        if not (settled or self.sampler.cache or self.sampler.blocks_per_refresh):
            self.expire_caches()
        # Right to left, so that a filler also covers what this step put after it.
        for p in sorted(choose(self.sampler, offers, next(self._quotas, 1), settled))[::-1]:
            token, _ = offers[p]
            closed = self._gap_at(p) if token == self._vocabulary.filler_id else None
            for position in range(p, closed.stop if closed else p + 1):
                self.ids[position] = token
                self.committed_at.setdefault(position, self.steps)
        self.open: list[int] = [p for p in self.open if self._is_open(p)]
        if not self.open:
            self._open_next_window()

    def _open_next_window(self) -> None:
        self.open = []
        while self._windows and not self.open:
            self._window = self._windows.pop(0)
            self.open = [p for p in self._window if p < len(self.ids) and self._is_open(p)]
        if not self.open:
            self._caches = []  # or every finished sequence of a long list would hold its own
            return
        self._quotas = iter(plan_quotas(self.sampler.schedule, len(self.open), self._window_steps))
        self._blocks_since_refresh += 1
        # A new gap starts afresh: its first words answer to an anchor that must see all before it.
        left, self._gap = self._gap, self._gap_at(self.open[0])
        due = self._blocks_since_refresh >= (self.sampler.blocks_per_refresh or 1)
        if self._caches and self._gap == left and not due:
            self._caches[0].window = self._window
        elif kind := self.sampler.cache_kind:
            self._caches = [BlockCache(kind, self._window) for _ in range(2)]
            self._blocks_since_refresh = 0

    def _gap_at(self, position: int) -> range | None:
        return self.layout.gap_at(position) if self.layout else None

    def _focus(self, anchor: list[int]) -> Focus | None:
        bias = self.sampler.anchor_bias
        return Focus(anchor, bias) if bias and anchor else None

    def _written(self) -> list[int]:
        """The committed positions that hold text."""
        return [p for p in self.committed_at if self.ids[p] not in self._vocabulary.control_ids]

    def _is_open(self, position: int) -> bool:
        return self.ids[position] == self._vocabulary.mask_id
