"""Two small models that read finished answers. Neither took part in writing them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from .common.errors import InputError

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M", "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
_BATCH = 32
_MAX_EMBEDDED, _MAX_SCORED = 256, 2048


class Embedder:
    """On the CPU in float32, so that a score does not depend on the machine."""

    def __init__(self) -> None:
        self._embedder = _load(AutoModel, *EMBEDDER)

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """One row of unit length for each text."""
        tokenizer, model = self._embedder
        rows = []
        for start in range(0, len(texts), _BATCH):
            batch = tokenizer(
                list(texts[start : start + _BATCH]),
                padding=True,
                truncation=True,
                max_length=_MAX_EMBEDDED,
                split_special_tokens=True,
                return_tensors="pt",
            )
            states = model(**batch).last_hidden_state * batch["attention_mask"][..., None]
            rows.append(torch.nn.functional.normalize(states.sum(1), dim=-1))
        return torch.cat(rows).numpy()


class Scorers(Embedder):
    """The embedder, and a language model that runs in the same way."""

    def __init__(self) -> None:
        super().__init__()
        self._language_model = _load(AutoModelForCausalLM, *LANGUAGE_MODEL)

    @torch.inference_mode()
    def token_losses(self, text: str) -> list[tuple[int, int, float]]:
        """Each token's first character, its end, and its loss in nats."""
        tokenizer, model = self._language_model
        encoded = tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            truncation=True,
            max_length=_MAX_SCORED,
        )
        if not (ids := encoded["input_ids"]):
            return []
        logits = model(torch.tensor([[tokenizer.bos_token_id, *ids[:-1]]]), use_cache=False).logits
        losses = torch.nn.functional.cross_entropy(logits[0], torch.tensor(ids), reduction="none")
        spans = encoded["offset_mapping"]
        return [(*span, loss) for span, loss in zip(spans, losses.tolist(), strict=True)]


def _load(kind: Any, name: str, revision: str) -> tuple[Any, Any]:
    for local in (True, False):
        source = {"revision": revision, "local_files_only": local}
        try:
            model = kind.from_pretrained(name, dtype=torch.float32, use_kernels=False, **source)
            return AutoTokenizer.from_pretrained(name, **source), model.eval()
        except OSError:
            continue
    raise InputError(f"The scorer {name} could not be downloaded. Check the connection.")
