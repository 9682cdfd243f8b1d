"""Automatic checks that need a model. The caller brings the models, since they need torch."""

from collections.abc import Sequence
from functools import cache, partial
from statistics import fmean
from typing import Protocol

import numpy as np

from ...engine.canvas.generation import Segment, visible_text
from ...engine.canvas.notation import Canvas
from . import prose
from .text_checks import Values, after_anchors

# The recognisers' tasks for each kind of anchor. The first says whether it was followed.
RECOGNISED = {"style": ["style"], "discourse": ["move", "bare_move"]}


class Scorers(Protocol):
    def embed(self, texts: Sequence[str]) -> np.ndarray: ...

    def token_losses(self, text: str) -> list[tuple[int, int, float]]: ...


class ModelChecks:
    def __init__(self, scorers: Scorers) -> None:
        # Here, since scikit-learn takes a second to load and most commands never need it.
        from .recognisers import Recogniser, content_words

        self._scorers, self._content_words = scorers, content_words
        self.recogniser = cache(partial(Recogniser, embed=scorers.embed))

    def __call__(self, prompt: str, canvas: Canvas, segments: Sequence[Segment]) -> Values:
        """A check that does not apply to the canvas, or has no text to read, is left out."""
        given = [prompt, *(anchor.directive for anchor in canvas.anchors)]
        return {
            **self._recognised(canvas, segments),
            **self._losses(given, segments),
            "relevance": self._relevance(prompt, given, segments),
        }

    def _recognised(self, canvas: Canvas, segments: Sequence[Segment]) -> Values:
        found: dict[str, list[bool]] = {}
        for anchor, passage in after_anchors(canvas, segments):
            for task in RECOGNISED[anchor.kind] if anchor.name else ():
                named = self.recogniser(task).name(passage)
                found.setdefault(task, []).append(named == anchor.name)
        return {task: fmean(hits) for task, hits in found.items()}

    def _losses(self, given: list[str], segments: Sequence[Segment]) -> Values:
        """The scorer never sees the prompt, and tags, copies and repeats are not scored."""
        text, own, start = visible_text(segments), set[int](), 0
        for segment in segments:
            end = start + (0 if segment.hidden else len(segment.text))
            if segment.kind == "generated":
                own |= {i for i in range(start, end) if not text[i].isspace()}
            start = end
        # With the mark after a copied run, which is as easy to guess as the run.
        unearned = [*prose.copied(text, given), *prose.tags(text)]
        own -= {i for first, end in unearned for i in range(first, end + 1)}
        losses = [(b - 1, loss) for _, b, loss in self._scorers.token_losses(text) if b - 1 in own]
        edges = prose.edge_sentences(segments)
        scored = {
            "text_loss": [loss for _, loss in losses],
            "edge_loss": [loss for i, loss in losses if any(a <= i < b for a, b in edges)],
        }
        return {name: fmean(values) for name, values in scored.items() if values}

    def _relevance(self, prompt: str, given: list[str], segments: Sequence[Segment]) -> float:
        """Only words that neither the prompt nor an anchor supplied can earn it."""
        text = prose.written(segments)
        text = prose.cut(text, [*prose.copied(text, given), *prose.tags(text)])
        text = prose.without_words(text, self._content_words(" ".join(given)))
        if not self._content_words(text):
            return 0.0
        asked, answered = self._scorers.embed([prompt, text])
        return float(asked @ answered)
