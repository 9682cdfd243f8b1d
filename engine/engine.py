"""The engine: one loaded backbone that answers with or without an adapter."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from graftlab.engine.adapter import Adapter, adapters_by_row, load_adapter, weights_path
from graftlab.engine.backbone import Backbone, load_backbone
from graftlab.engine.canvas import parse_canvas
from graftlab.engine.checkpoint import Progress
from graftlab.engine.draft import Draft
from graftlab.engine.errors import InputError
from graftlab.engine.generation import Generation, Request
from graftlab.engine.kernels import tune_for_inference
from graftlab.engine.layout import Layout, lay_out
from graftlab.engine.proposal import Bans
from graftlab.engine.reader import Reader
from graftlab.engine.rendering import Cell, to_cells, to_segments
from graftlab.engine.sampler import Sampler, check_seed
from graftlab.engine.scheduler import Scheduler

AdapterName = str | Path | None


class Comparison(NamedTuple):
    vanilla: Generation
    graft: Generation


class Snapshot(NamedTuple):
    """An answer so far, and the cells of each of its gaps."""

    generation: Generation
    gaps: list[list[Cell]]
    finished: bool


class Engine:
    """Safe to share between threads. Methods with a leading underscore are not public."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._reader = Reader(backbone)
        self._scheduler = Scheduler(self._reader)
        self._bans = Bans(backbone)
        # The file's stamp is in the key, so that a retrained adapter is read again.
        self._load_adapter = lru_cache(8)(lambda name, _stamp: load_adapter(backbone, name))

    @classmethod
    def load(
        cls,
        model: str | Path | None = None,
        quantization: str = "auto",
        dtype: str = "auto",
        *,
        progress: Progress | None = None,
    ) -> "Engine":
        """Load a hub id or a folder. The default is ModernBERT-base.

        A download calls `progress` with its bytes so far and its bytes in all.
        """
        backbone = load_backbone(model, quantization, dtype, progress)
        tune_for_inference(backbone)
        return cls(backbone)

    @property
    def preset(self) -> Sampler:
        """The product's settings for this backbone."""
        return self._backbone.checkpoint.family.preset

    def describe(self, adapter: AdapterName = None) -> dict[str, Any]:
        """The model, revision, precision and adapter that would answer."""
        loaded = self._adapter(adapter)
        return {
            "model": self._backbone.checkpoint.name,
            "revision": self._backbone.checkpoint.revision,
            "tokenizer_hash": self._backbone.vocabulary.hash,
            "precision": str(self._backbone.precision),
            "device": self._backbone.precision.device,
            "adapter": loaded and loaded.name,
            "adapter_hash": loaded and loaded.hash,
        }

    def generate(
        self,
        prompt: str,
        canvas: str,
        adapter: AdapterName = None,
        seed: int = 0,
        sampler: Sampler | None = None,
    ) -> Generation:
        """One answer. `adapter` is "starter", a folder, or None for the vanilla model."""
        return self._finish([self._draft(Request(prompt, canvas, seed), adapter, sampler)])[0]

    def compare(
        self,
        prompt: str,
        canvas: str,
        seed: int = 0,
        adapter: AdapterName = "starter",
        sampler: Sampler | None = None,
    ) -> Comparison:
        """Vanilla and Graft, on the same canvas, settings and seed."""
        if self._adapter(adapter) is None:
            raise InputError("A comparison needs an adapter. Name starter, or a folder.")
        request = Request(prompt, canvas, seed)
        return Comparison(
            *self._finish([self._draft(request, a, sampler) for a in (None, adapter)])
        )

    def stream(
        self,
        prompt: str,
        canvas: str,
        adapters: Sequence[AdapterName] = (None, "starter"),
        seed: int = 0,
        sampler: Sampler | None = None,
    ) -> Generator[list[Snapshot], None, None]:
        """A snapshot for each adapter, at the start and after each step. Close it to cancel."""
        drafts = [self._draft(Request(prompt, canvas, seed), a, sampler) for a in adapters]
        yield [self._snapshot(draft) for draft in drafts]
        yield from self._scheduler.run(drafts, lambda: [self._snapshot(d) for d in drafts])

    def system(self, name: str, adapter: AdapterName = None, **settings: Any) -> "LocalSystem":
        """This backbone with an adapter, and the preset with `settings` changed."""
        self._adapter(adapter)
        return LocalSystem(name, self, adapter, self.preset.but(**settings))

    @torch.inference_mode()
    def logits(
        self, input_ids: Any, attention_mask: Any = None, adapter: AdapterName = None
    ) -> torch.Tensor:
        """Float32 logits, with one more axis than `input_ids`. Row i predicts position i."""
        ids = torch.as_tensor(input_ids, device=self._backbone.precision.device)
        self._check_ids(ids.flatten().tolist())
        inputs = {"input_ids": torch.atleast_2d(ids)}
        rows, width = inputs["input_ids"].shape
        if attention_mask is not None:
            inputs["attention_mask"] = torch.as_tensor(attention_mask).to(ids).view(rows, width)
        loaded = self._adapter(adapter)
        with self._reader.lock, adapters_by_row([loaded] * rows):
            return self._backbone.logits_at(inputs, [range(width)] * rows).view(*ids.shape, -1)

    def denoise(
        self,
        token_ids: Sequence[int],
        sampler: Sampler,
        start: int = 0,
        adapter: AdapterName = None,
        seed: int = 0,
    ) -> list[int]:
        """Fill the mask ids, in blocks that are counted from `start`."""
        ids = [int(token) for token in token_ids]
        self._check_ids(ids)
        if not 0 <= start <= len(ids) or self._backbone.vocabulary.mask_id in ids[:start]:
            raise InputError("start must lie in the sequence, at or before its first mask.")
        draft = self._new_draft(ids, start, sampler, adapter, seed, None)
        self._scheduler.finish([draft])
        return draft.ids

    def _adapter(self, name: AdapterName) -> Adapter | None:
        if name is None or name == "none":
            return None
        return self._load_adapter(name, weights_path(name).stat().st_mtime_ns)

    def _draft(self, request: Request, adapter: AdapterName, sampler: Sampler | None) -> Draft:
        sampler = sampler or self.preset
        cap = min(sampler.max_length, self._backbone.max_length)
        canvas = parse_canvas(request.canvas)
        layout = lay_out(
            self._backbone.vocabulary, request.prompt, canvas, tags=sampler.tags, cap=cap
        )
        return self._new_draft(
            layout.token_ids, layout.start, sampler, adapter, request.seed, layout
        )

    def _new_draft(
        self,
        ids: list[int],
        start: int,
        sampler: Sampler,
        adapter: AdapterName,
        seed: int,
        layout: Layout | None,
    ) -> Draft:
        check_seed(seed)
        needs_attention = sampler.cache_kind or sampler.anchor_bias or sampler.probe
        if needs_attention and not self._reader.reaches_attention:
            raise InputError(
                f"The attention of {self._backbone.checkpoint.name} cannot be replaced, so it has "
                "no block cache, anchor bias or probe. Leave those off, or choose another model."
            )
        return Draft(
            self._backbone,
            ids,
            sampler,
            start=start,
            seed=seed,
            banned=self._bans.ids(layout is not None, sampler.suppress_tags),
            adapter=self._adapter(adapter),
            layout=layout,
        )

    def _finish(self, drafts: list[Draft]) -> list[Generation]:
        self._scheduler.finish(drafts)
        return [self._generation(draft) for draft in drafts]

    def _generation(self, draft: Draft) -> Generation:
        assert draft.layout is not None
        return Generation(
            to_segments(self._backbone.vocabulary, draft.layout, draft.ids),
            steps=draft.steps,
            forwards=draft.forwards,
            seconds=draft.seconds,
            triggers=draft.triggers,
            token_ids=tuple(draft.ids),
            notices=draft.layout.notices,
            anchor_masses=draft.anchor_masses() if draft.finished else (),
        )

    def _snapshot(self, draft: Draft) -> Snapshot:
        vocabulary, layout = self._backbone.vocabulary, draft.layout
        assert layout is not None
        gaps = [to_cells(vocabulary, gap, draft.ids, draft.committed_at) for gap in layout.gaps]
        return Snapshot(self._generation(draft), gaps, draft.finished)

    def _check_ids(self, ids: list[int]) -> None:
        size = self._backbone.model.config.vocab_size
        if not ids or not all(isinstance(token, int) and 0 <= token < size for token in ids):
            raise InputError(f"Token ids must be whole numbers from 0 to {size - 1}, at least one.")


@dataclass(frozen=True)
class LocalSystem:
    """What a study or an item file is answered by."""

    name: str
    engine: Engine
    adapter: AdapterName
    sampler: Sampler

    def provenance(self) -> dict[str, Any]:
        return {**self.engine.describe(self.adapter), "settings": self.sampler.in_effect()}

    def check(self, request: Request) -> None:
        """Raise what `generate` would, without running the model."""
        self.engine._draft(request, self.adapter, self.sampler)

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        """Answers in the order asked. Each that ends gives its place in the batch to the next."""
        drafts = [self.engine._draft(request, self.adapter, self.sampler) for request in requests]
        return self.engine._finish(drafts)
