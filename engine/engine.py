"""The engine: one loaded backbone that answers with or without an adapter."""

import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from types import EllipsisType
from typing import Any, NamedTuple

import torch

from .canvas.generation import Comparison, Generation, Request
from .canvas.notation import parse_canvas
from .canvas.python_requests import row_requests, span_request
from .common.errors import InputError
from .decoding.gpu.choice import asked_step
from .decoding.logit_rules import Bans
from .decoding.model_runner import ModelRunner
from .decoding.scheduler import Scheduler
from .decoding.sequence import TokenSequence
from .model.adapter_names import (
    STARTER,
    default_adapter,
    find_adapter,
    implied_model,
    vanilla_adapter,
)
from .model.backbone import Backbone, load_backbone
from .model.canvas_tokens import CanvasTokens, lay_out
from .model.checkpoint import Progress
from .model.detokenize import Cell, to_cells, to_segments
from .model.families import SMALL_MODEL
from .model.fast_layers import tune_for_inference
from .model.lora import Adapter, adapters_by_row, load_adapter
from .model.sampler import Sampler, check_seed

AdapterArgument = str | Path | None


class Snapshot(NamedTuple):
    """An answer so far, and the cells of each of its gaps."""

    generation: Generation
    gaps: list[list[Cell]]
    finished: bool


class Engine:
    """Safe to share between threads. Only what docs/engine.md lists is public."""

    def __init__(
        self, backbone: Backbone, load_small: Callable[[], "Engine"] | None = None
    ) -> None:
        self._load_small, self._loading = load_small and cache(load_small), threading.Lock()
        self.backbone = backbone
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
        """Load a hub id or a folder. The default is ModernBERT-large.

        A download calls `progress` with its bytes so far and its bytes in all.
        """
        asked_step()  # Refuse a misspelt variable before a download.
        backbone = load_backbone(model, quantization, dtype, progress)
        tune_for_inference(backbone)
        small = partial(cls.load, SMALL_MODEL, quantization, dtype)
        return cls(backbone, small if model is None else None)

    @property
    def preset(self) -> Sampler:
        """The product's settings for this backbone."""
        return self.backbone.checkpoint.family.preset

    @property
    def step_name(self) -> str:
        """The kind of forward pass that decoding uses."""
        return self._runner.step_name

    def describe(self, adapter: AdapterArgument = None) -> dict[str, Any]:
        """The model, revision, precision and adapter that would answer."""
        loaded, backbone = self._fitting(adapter)._adapter(adapter), self._fitting(adapter).backbone
        return {
            "model": backbone.checkpoint.name,
            "revision": backbone.checkpoint.revision,
            "tokenizer_hash": backbone.vocabulary.hash,
            "precision": str(backbone.precision),
            "device": backbone.precision.device,
            "adapter": loaded and loaded.name,
            "adapter_hash": loaded and loaded.hash,
        }

    def generate(
        self,
        prompt: str,
        canvas: str,
        adapter: AdapterArgument = None,
        seed: int = 0,
        sampler: Sampler | None = None,
    ) -> Generation:
        """One answer. `adapter` is "starter", a folder, or None for the bare backbone."""
        return self._fitting(adapter).answer([(Request(prompt, canvas, seed), adapter)], sampler)[0]

    def generate_many(
        self,
        rows: Any,
        adapter: AdapterArgument = None,
        seed: int = 0,
        sampler: Sampler | None = None,
    ) -> list[Generation]:
        """An answer for each row, in order. Rows are dicts or a DataFrame, with prompt and canvas.

        Every row is checked before any is answered.
        """
        engine, requests = self._fitting(adapter), row_requests(rows, seed)
        engine._adapter(adapter)
        check_seed(seed)
        sequences = []
        for number, request in enumerate(requests):
            try:
                sequences.append(engine._sequence(request, adapter, sampler))
            except InputError as error:
                raise InputError(f"Row {number}: {error}") from error
        engine._scheduler.finish(sequences)
        return list(map(engine._generation, sequences))

    def infill(
        self,
        text: str,
        span: tuple[int, int],
        anchor: str | None = None,
        prompt: str | None = None,
        *,
        adapter: AdapterArgument | EllipsisType = ...,
        seed: int = 0,
        sampler: Sampler | None = None,
    ) -> Generation:
        """The whole text with `text[start:stop]` rewritten, under an anchor if one is given.

        `anchor` is in the canvas notation, such as "<style>haunting</style>". The default adapter
        is the starter, on a backbone that has one.
        """
        if isinstance(adapter, EllipsisType):
            adapter = default_adapter(self.backbone.checkpoint.name)
        request = span_request(text, span, anchor, prompt, seed)
        return self.generate(request.prompt, request.canvas, adapter, seed, sampler)

    def compare(
        self,
        prompt: str,
        canvas: str,
        seed: int = 0,
        adapter: AdapterArgument = STARTER,
        sampler: Sampler | None = None,
    ) -> Comparison:
        """Vanilla and Graft, on the same canvas, settings and seed."""
        engine = self._fitting(adapter)
        if engine._adapter(adapter) is None:
            raise InputError("A comparison needs an adapter. Name starter, or a folder.")
        sides = vanilla_adapter(engine.backbone.checkpoint.name), adapter
        request = Request(prompt, canvas, seed)
        return Comparison(*engine.answer([(request, side) for side in sides], sampler))

    def stream(
        self,
        prompt: str,
        canvas: str,
        adapters: Sequence[AdapterArgument] | None = None,
        seed: int = 0,
        sampler: Sampler | None = None,
    ) -> Generator[list[Snapshot], None, None]:
        """A snapshot for each adapter, at the start and after each step. Close it to cancel.

        The default adapters are those of `compare`.
        """
        if adapters is None:
            adapters = vanilla_adapter(self.backbone.checkpoint.name), STARTER
        engine, request = self._fitting(*adapters), Request(prompt, canvas, seed)
        sequences = [engine._sequence(request, adapter, sampler) for adapter in adapters]
        yield list(map(engine._snapshot, sequences))
        yield from engine._scheduler.run(sequences, lambda: list(map(engine._snapshot, sequences)))

    def system(self, name: str, adapter: AdapterArgument = None, **settings: Any) -> "LocalSystem":
        """This backbone with an adapter, and the preset with `settings` changed."""
        engine = self._fitting(adapter)
        engine._adapter(adapter)
        return LocalSystem(name, engine, adapter, engine.preset.but(**settings))

    @torch.inference_mode()
    def logits(
        self, input_ids: Any, attention_mask: Any = None, adapter: AdapterArgument = None
    ) -> torch.Tensor:
        """Float32 logits, with one more axis than `input_ids`. Row i predicts position i."""
        ids = torch.as_tensor(input_ids, device=self.backbone.precision.device)
        self._check_ids(ids.flatten().tolist())
        inputs = {"input_ids": torch.atleast_2d(ids)}
        rows, width = inputs["input_ids"].shape
        if attention_mask is not None:
            inputs["attention_mask"] = torch.as_tensor(attention_mask).to(ids).view(rows, width)
        logits = self._fitting(adapter).logits_at(inputs, [range(width)] * rows, adapter)
        return logits.view(*ids.shape, -1)

    def denoise(
        self,
        token_ids: Sequence[int],
        sampler: Sampler,
        start: int = 0,
        adapter: AdapterArgument = None,
        seed: int = 0,
    ) -> list[int]:
        """Fill the mask ids, in blocks that are counted from `start`."""
        ids = [int(token) for token in token_ids]
        self._check_ids(ids)
        if not 0 <= start <= len(ids) or self.backbone.vocabulary.mask_id in ids[:start]:
            raise InputError("start must lie in the sequence, at or before its first mask.")
        engine = self._fitting(adapter)
        sequence = engine._new_sequence(ids, start, sampler, adapter, seed, None)
        engine._scheduler.finish([sequence])
        return sequence.ids

    def answer(
        self, asked: Sequence[tuple[Request, AdapterArgument]], sampler: Sampler | None
    ) -> list[Generation]:
        """Answers in the order asked. Each that ends gives its place in the batch to the next."""
        sequences = [self._sequence(request, adapter, sampler) for request, adapter in asked]
        self._scheduler.finish(sequences)
        return list(map(self._generation, sequences))

    def check(self, request: Request, adapter: AdapterArgument, sampler: Sampler | None) -> None:
        """Raise what `answer` would, without running the model."""
        self._sequence(request, adapter, sampler)

    def shows_tags(self, adapter: AdapterArgument, sampler: Sampler) -> bool:
        """Whether the model sees kept text inside tags."""
        loaded = self._adapter(adapter)
        return sampler.tags and not (loaded and loaded.is_control)

    @torch.inference_mode()
    def logits_at(
        self, inputs: dict[str, Any], positions: Sequence[Sequence[int]], adapter: AdapterArgument
    ) -> torch.Tensor:
        """`Backbone.logits_at`, under an adapter."""
        loaded = [self._adapter(adapter)]
        rows, outputs = loaded * len(positions), loaded * sum(map(len, positions))
        with self._runner.lock, adapters_by_row(rows, outputs):
            return self.backbone.logits_at(inputs, positions)

    def _fitting(self, *adapters: AdapterArgument) -> "Engine":
        """Programs that name no model may hold adapters of the small one. That one answers them."""
        if not (self._load_small and implied_model(adapters) == SMALL_MODEL):
            return self
        with self._loading:
            return self._load_small()

    def _adapter(self, name: AdapterArgument) -> Adapter | None:
        found = find_adapter(name, self.backbone.checkpoint.name)
        return self._load_adapter(name, found.weights.stat().st_mtime_ns) if found.folder else None

    def _sequence(
        self, request: Request, adapter: AdapterArgument, sampler: Sampler | None
    ) -> TokenSequence:
        sampler = sampler or self.preset
        layout = lay_out(
            self.backbone.vocabulary,
            request.prompt,
            parse_canvas(request.canvas),
            tags=self.shows_tags(adapter, sampler),
            directive_in_prompt=sampler.directive_in_prompt,
            cap=min(sampler.max_length, self.backbone.max_length),
        )
        return self._new_sequence(
            layout.token_ids, layout.start, sampler, adapter, request.seed, layout
        )

    def _new_sequence(
        self,
        ids: list[int],
        start: int,
        sampler: Sampler,
        adapter: AdapterArgument,
        seed: int,
        layout: CanvasTokens | None,
    ) -> TokenSequence:
        check_seed(seed)
        needs_attention = sampler.cache_kind or sampler.anchor_bias or sampler.probe
        if needs_attention and not self._runner.reaches_attention:
            raise InputError(
                f"The attention of {self.backbone.checkpoint.name} cannot be replaced, so it has "
                "no block cache, anchor bias or probe. Leave those off, or choose another model."
            )
        return TokenSequence(
            self.backbone,
            ids,
            sampler,
            start=start,
            seed=seed,
            bans=self._bans,
            adapter=self._adapter(adapter),
            layout=layout,
        )

    def _generation(self, sequence: TokenSequence) -> Generation:
        assert sequence.layout is not None
        return Generation(
            to_segments(self.backbone.vocabulary, sequence.layout, sequence.ids),
            steps=sequence.steps,
            forwards=sequence.forwards,
            seconds=sequence.seconds,
            triggers=sequence.triggers,
            token_ids=tuple(sequence.ids),
            notices=sequence.layout.notices,
            anchor_masses=sequence.anchor_masses() if sequence.finished else (),
        )

    def _snapshot(self, sequence: TokenSequence) -> Snapshot:
        vocabulary, layout = self.backbone.vocabulary, sequence.layout
        assert layout is not None
        gaps = [
            to_cells(vocabulary, gap, sequence.ids, sequence.committed_at) for gap in layout.gaps
        ]
        return Snapshot(self._generation(sequence), gaps, sequence.finished)

    def _check_ids(self, ids: list[int]) -> None:
        size = self.backbone.model.config.vocab_size
        if not ids or not all(isinstance(token, int) and 0 <= token < size for token in ids):
            raise InputError(f"Token ids must be whole numbers from 0 to {size - 1}, at least one.")


@dataclass(frozen=True)
class LocalSystem:
    """What a study or an item file is answered by."""

    name: str
    engine: Engine
    adapter: AdapterArgument
    sampler: Sampler

    def provenance(self) -> dict[str, Any]:
        return {**self.engine.describe(self.adapter), "settings": self.sampler.in_effect()}

    def check(self, request: Request) -> None:
        """Raise what `generate` would, without running the model."""
        self.engine.check(request, self.adapter, self.sampler)

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        return self.engine.answer([(request, self.adapter) for request in requests], self.sampler)
