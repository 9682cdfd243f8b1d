"""The tokens that would go on with an include anchor's phrase, once the model has begun it."""

from collections.abc import Iterator

from ..canvas.notation import Anchor
from ..model.canvas_tokens import CanvasTokens
from ..model.vocabulary import Vocabulary


class IncludedPhrases:
    """No phrase's first token is ever named: whether to begin one, and where, is the model's."""

    def __init__(self, vocabulary: Vocabulary, layout: CanvasTokens) -> None:
        self._vocabulary = vocabulary
        # Each phrase's tokens, and the position from which it counts.
        self._phrases = [
            (vocabulary.encode(" " + phrase), span.stop)
            for part, span in zip(layout.canvas.parts, layout.spans, strict=True)
            if isinstance(part, Anchor) and part.kind == "include"
            for phrase in part.phrases
        ]

    def next_tokens(self, ids: list[int], positions: list[int]) -> Iterator[tuple[int, int, int]]:
        """An index into `positions`, a token, and how many of its phrase stand before it."""
        for tokens, start in self._phrases:
            wanted, after = self._spelled(tokens), self._spelled(ids[start:])
            if any(after[i : i + len(wanted)] == wanted for i in range(len(after))):
                continue
            for row, position in enumerate(positions):
                end = position - start
                lengths = range(min(end, len(wanted) - 1), 0, -1)
                if length := next((n for n in lengths if after[end - n : end] == wanted[:n]), 0):
                    yield row, tokens[length], length

    def _spelled(self, ids: list[int]) -> list[str]:
        """Without case, since a phrase may open a sentence. A mask may lie past the pieces."""
        pieces = self._vocabulary.pieces
        return [pieces[token].casefold() if token < len(pieces) else "" for token in ids]
