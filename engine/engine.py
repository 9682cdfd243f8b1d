"""The engine: one loaded backbone that answers with or without an adapter."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .canvas.generation import Generation, Request
from .canvas.notation import parse_canvas
from .common.errors import InputError
from .decoding.model_runner import ModelRunner
from .decoding.sampling import Bans
from .decoding.scheduler import Scheduler
from .decoding.sequence import TokenSequence
from .model.backbone import Backbone, load_backbone
from .model.canvas_tokens import CanvasTokens, lay_out
from .model.checkpoint import Progress
from .model.detokenize import Cell, to_cells, to_segments
from .model.fast_layers import tune_for_inference
from .model.lora import Adapter, adapters_by_row, load_adapter, weights_path
from .model.sampler import Sampler, check_seed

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
        self._runner = ModelRunner(backbone)
        self._scheduler = Scheduler(self._runner)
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
        return self._finish([self._sequence(Request(prompt, canvas, seed), adapter, sampler)])[0]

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
            *self._finish([self._sequence(request, a, sampler) for a in (None, adapter)])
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
        sequences = [self._sequence(Request(prompt, canvas, seed), a, sampler) for a in adapters]
        yield [self._snapshot(sequence) for sequence in sequences]
        yield from self._scheduler.run(sequences, lambda: [self._snapshot(d) for d in sequences])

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
        with self._runner.lock, adapters_by_row([loaded] * rows):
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
        sequence = self._new_sequence(ids, start, sampler, adapter, seed, None)
        self._scheduler.finish([sequence])
        return sequence.ids

    def _adapter(self, name: AdapterName) -> Adapter | None:
        if name is None or name == "none":
            return None
        return self._load_adapter(name, weights_path(name).stat().st_mtime_ns)

    def _sequence(
        self, request: Request, adapter: AdapterName, sampler: Sampler | None
    ) -> TokenSequence:
        sampler = sampler or self.preset
        cap = min(sampler.max_length, self._backbone.max_length)
        canvas = parse_canvas(request.canvas)
        layout = lay_out(
            self._backbone.vocabulary, request.prompt, canvas, tags=sampler.tags, cap=cap
        )
        return self._new_sequence(
            layout.token_ids, layout.start, sampler, adapter, request.seed, layout
        )

    def _new_sequence(
        self,
        ids: list[int],
        start: int,
        sampler: Sampler,
        adapter: AdapterName,
        seed: int,
        layout: CanvasTokens | None,
    ) -> TokenSequence:
        check_seed(seed)
        needs_attention = sampler.cache_kind or sampler.anchor_bias or sampler.probe
        if needs_attention and not self._runner.reaches_attention:
            raise InputError(
                f"The attention of {self._backbone.checkpoint.name} cannot be replaced, so it has "
                "no block cache, anchor bias or probe. Leave those off, or choose another model."
            )
        return TokenSequence(
            self._backbone,
            ids,
            sampler,
            start=start,
            seed=seed,
            banned=self._bans.ids(layout is not None, sampler.suppress_tags),
            adapter=self._adapter(adapter),
            layout=layout,
        )

    def _finish(self, sequences: list[TokenSequence]) -> list[Generation]:
        self._scheduler.finish(sequences)
        return [self._generation(sequence) for sequence in sequences]

    def _generation(self, sequence: TokenSequence) -> Generation:
        assert sequence.layout is not None
        return Generation(
            to_segments(self._backbone.vocabulary, sequence.layout, sequence.ids),
            steps=sequence.steps,
            forwards=sequence.forwards,
            seconds=sequence.seconds,
            triggers=sequence.triggers,
            token_ids=tuple(sequence.ids),
            notices=sequence.layout.notices,
            anchor_masses=sequence.anchor_masses() if sequence.finished else (),
        )

    def _snapshot(self, sequence: TokenSequence) -> Snapshot:
        vocabulary, layout = self._backbone.vocabulary, sequence.layout
        assert layout is not None
        gaps = [
            to_cells(vocabulary, gap, sequence.ids, sequence.committed_at) for gap in layout.gaps
        ]
        return Snapshot(self._generation(sequence), gaps, sequence.finished)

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
        self.engine._sequence(request, self.adapter, self.sampler)

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        """Answers in the order asked. Each that ends gives its place in the batch to the next."""
        sequences = [
            self.engine._sequence(request, self.adapter, self.sampler) for request in requests
        ]
        return self.engine._finish(sequences)
