"""Name a passage's style or move, having learned only from model-written references."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from ...engine.canvas.styles_and_moves import MOVES, STYLES
from ...engine.common.datafiles import read_records
from . import prose

Embed = Callable[[Sequence[str]], np.ndarray]

REFERENCES = Path(__file__).parents[1] / "data" / "references.jsonl"


def content_words(text: str) -> list[str]:
    return [word for word in prose.words(text) if word not in ENGLISH_STOP_WORDS]


# All twelve directives' words go, so that what is removed does not tell which was asked for.
_STYLE_WORDS = content_words(" ".join([*STYLES, *STYLES.values()]))
_TASKS: dict[str, tuple[list[str], Callable[[str], str]]] = {
    "style": ([*STYLES, "no style"], lambda text: prose.without_words(text, _STYLE_WORDS)),
    "move": ([*MOVES, "no move"], lambda text: text),
    "bare_move": ([*MOVES, "no move"], prose.without_connective),
}


class Recogniser:
    """Logistic regression on a sentence embedding and on words and word pairs."""

    def __init__(self, task: str, embed: Embed) -> None:
        names, self._prepare = _TASKS[task]
        self._embed, self._nothing = embed, names[-1]
        references = [row for _, row in read_records(REFERENCES) if row["label"] in names]
        self._labels = np.array([row["label"] for row in references])
        self._texts = np.array([self._prepare(row["text"]) for row in references])
        self._vectors = embed(self._texts.tolist())
        self._predict = self._fit(np.arange(len(references)))

    def name(self, passage: str) -> str:
        text = self._prepare(passage)
        if len(prose.words(text)) < 3:
            return self._nothing
        return str(self._predict([text], self._embed([text]))[0])

    def cross_validated(self) -> float:
        """The share of references with a style or move that are named rightly when held out.

        The accuracies in docs/results.md come from this.
        """
        right = np.zeros(len(self._labels), bool)
        folds = StratifiedKFold(10, shuffle=True, random_state=0).split(self._texts, self._labels)
        for kept, held in folds:
            named = self._fit(kept)(self._texts[held].tolist(), self._vectors[held])
            right[held] = named == self._labels[held]
        return float(right[self._labels != self._nothing].mean())

    def _fit(self, rows: np.ndarray) -> Callable[[list[str], np.ndarray], np.ndarray]:
        counter = TfidfVectorizer(
            token_pattern=r"\w+|[?!,;:]", ngram_range=(1, 2), min_df=2, sublinear_tf=True
        ).fit(self._texts[rows])

        def features(texts: list[str], vectors: np.ndarray) -> np.ndarray:
            return np.hstack([vectors, counter.transform(texts).toarray()])

        known = features(self._texts[rows].tolist(), self._vectors[rows])
        model = LogisticRegression(C=10, max_iter=1000).fit(known, self._labels[rows])
        return lambda texts, vectors: model.predict(features(texts, vectors))
