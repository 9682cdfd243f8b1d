"""Answers to check, and scorers that need no weights."""

import re
import zlib

import numpy as np

from graftlab.annotation.checks.model_checks import ModelChecks
from graftlab.engine.canvas.generation import Segment
from graftlab.engine.canvas.notation import parse_canvas


class FakeScorers:
    """A text is its bag of words, and a word's loss is its length."""

    def __init__(self):
        self.read = []

    def embed(self, texts):
        rows = np.full((len(texts), 32), 1e-9)
        for row, text in zip(rows, texts, strict=True):
            for word in text.lower().split():
                row[zlib.crc32(word.encode()) % 32] += 1
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def token_losses(self, text):
        self.read.append(text)
        return [(*word.span(), len(word[0])) for word in re.finditer(r"\S+", text)]


SCORERS = FakeScorers()
CHECKS = ModelChecks(SCORERS)  # one for all tests, since it fits its recognisers once


def answer(front, tag, back):
    canvas = parse_canvas(f"{{9}}{tag}{{9}}")
    (anchor,) = canvas.anchors
    middle = Segment("anchor", anchor.text, anchor.kind, anchor.hidden)
    return canvas, [Segment("generated", front), middle, Segment("generated", back)]
