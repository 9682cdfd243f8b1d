"""One step of the denoising loop, for any mix of canvases, settings and adapters."""

from collections.abc import Iterable, Sequence

import torch

from graftlab.engine.draft import Draft
from graftlab.engine.guidance import TOP_K
from graftlab.engine.proposal import top_tokens
from graftlab.engine.reader import Reader, Row


@torch.inference_mode()
def step(reader: Reader, drafts: Sequence[Draft]) -> None:
    rows = {draft: draft.conditional_row() for draft in drafts}
    # A live score is known only after this step's pass, so that negative row must wait for it.
    waiting = [draft for draft in drafts if draft.sampler.follows_live]
    negative = _negative_rows(draft for draft in drafts if draft not in waiting)
    logits = _read(reader, [*rows.values(), *negative.values()])
    _observe({draft: row for draft, row in rows.items() if draft.sampler.uses_focore}, logits)
    late = _negative_rows(waiting)
    logits |= _read(reader, list(late.values()))
    contrasts = {draft: logits[row] for draft, row in (negative | late).items()}
    proposals = [draft.propose(logits[row], contrasts.get(draft)) for draft, row in rows.items()]
    for draft, proposal in zip(drafts, _to_host(proposals), strict=True):
        draft.commit(proposal)


def _negative_rows(drafts: Iterable[Draft]) -> dict[Draft, Row]:
    return {draft: row for draft in drafts if (row := draft.negative_row())}


def _read(reader: Reader, rows: list[Row]) -> dict[Row, torch.Tensor]:
    return dict(zip(rows, reader.read(rows), strict=True))


def _observe(rows: dict[Draft, Row], logits: dict[Row, torch.Tensor]) -> None:
    tops = [top_tokens(logits[row], TOP_K) for row in rows.values()]
    packed = [torch.cat([tokens.float(), values.softmax(-1)], -1) for values, tokens in tops]
    for (draft, row), values in zip(rows.items(), _to_host(packed), strict=True):
        distributions = [dict(zip(map(int, v[:TOP_K]), v[TOP_K:], strict=True)) for v in values]
        draft.guidance.observe(dict(zip(row.positions, distributions, strict=True)))


def _to_host(tensors: list[torch.Tensor]) -> list[list[list[float]]]:
    """One copy for the whole batch, however many tokens the step commits."""
    if not tensors:
        return []
    return [part.tolist() for part in torch.cat(tensors).cpu().split([len(t) for t in tensors])]
