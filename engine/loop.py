"""The denoising loop."""

import time
from collections.abc import Iterator, Sequence

import torch

from graftlab.engine.draft import Draft
from graftlab.engine.guidance import TOP_K
from graftlab.engine.reader import Reader, Row


def denoise(reader: Reader, drafts: Sequence[Draft]) -> Iterator[None]:
    """Advance drafts that share a sampler, yielding after each step. Close it to cancel."""
    while active := [draft for draft in drafts if not draft.finished]:
        began = time.perf_counter()
        _step(reader, active)
        for draft in active:
            draft.seconds += time.perf_counter() - began
        yield


@torch.inference_mode()
def _step(reader: Reader, drafts: list[Draft]) -> None:
    sampler = drafts[0].sampler
    # A live score is known only after this step's pass, so the negative rows must wait for it.
    waits = sampler.uses_focore and sampler.focore_variant == "live"
    conditional = [draft.conditional_row() for draft in drafts]
    negative = {} if waits else _negative_rows(drafts)
    logits = reader.read([*conditional, *negative.values()])
    if sampler.uses_focore:
        _observe(drafts, conditional, logits[: len(drafts)])
    if waits:
        negative = _negative_rows(drafts)
        logits += reader.read(list(negative.values()))
    contrasts = dict(zip(negative, logits[len(drafts) :], strict=True))
    proposals = [draft.propose(logits[i], contrasts.get(draft)) for i, draft in enumerate(drafts)]
    for draft, proposal in zip(drafts, _to_host(proposals), strict=True):
        draft.commit(proposal)


def _negative_rows(drafts: list[Draft]) -> dict[Draft, Row]:
    return {draft: row for draft in drafts if (row := draft.negative_row())}


def _observe(drafts: list[Draft], rows: list[Row], logits: list[torch.Tensor]) -> None:
    tops = [part.topk(TOP_K) for part in logits]
    packed = [torch.cat([top.indices.float(), top.values.softmax(-1)], -1) for top in tops]
    for draft, row, values in zip(drafts, rows, _to_host(packed), strict=True):
        distributions = [dict(zip(map(int, v[:TOP_K]), v[TOP_K:], strict=True)) for v in values]
        draft.guidance.observe(dict(zip(row.positions, distributions, strict=True)))


def _to_host(tensors: list[torch.Tensor]) -> list[list[list[float]]]:
    """One copy for the whole batch, however many tokens the step commits."""
    return [part.tolist() for part in torch.cat(tensors).cpu().split([len(t) for t in tensors])]
