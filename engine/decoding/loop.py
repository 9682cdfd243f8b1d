"""One step of the denoising loop, for any mix of canvases, settings and adapters."""

from collections.abc import Sequence

import torch

from .guidance import TOP_K
from .model_runner import ModelRow, ModelRunner
from .sampling import top_tokens
from .sequence import TokenSequence

Rows = dict[TokenSequence, ModelRow]


@torch.inference_mode()
def step(runner: ModelRunner, sequences: Sequence[TokenSequence]) -> None:
    rows = {sequence: sequence.conditional_row() for sequence in sequences}
    # Some negative rows depend on what this step's conditional row gives, so they run after it.
    waiting = [sequence for sequence in sequences if sequence.sampler.guides_late]
    negative = _negative_rows([sequence for sequence in sequences if sequence not in waiting])
    logits = _read(runner, [*rows.values(), *negative.values()])
    _observe({s: row for s, row in rows.items() if s.sampler.uses_focore}, logits)
    late = _negative_rows(waiting)
    logits |= _read(runner, list(late.values()))
    contrasts = {sequence: logits[row] for sequence, row in (negative | late).items()}
    proposals = [s.propose(logits[row], contrasts.get(s)) for s, row in rows.items()]
    for sequence, proposal in zip(sequences, _to_host(proposals), strict=True):
        sequence.commit(proposal)


def _negative_rows(sequences: list[TokenSequence]) -> Rows:
    return {sequence: row for sequence in sequences if (row := sequence.negative_row())}


def _read(runner: ModelRunner, rows: list[ModelRow]) -> dict[ModelRow, torch.Tensor]:
    return dict(zip(rows, runner.read(rows), strict=True))


def _observe(rows: Rows, logits: dict[ModelRow, torch.Tensor]) -> None:
    tops = [top_tokens(logits[row], TOP_K) for row in rows.values()]
    packed = [torch.cat([tokens.float(), values.softmax(-1)], -1) for values, tokens in tops]
    for (sequence, row), values in zip(rows.items(), _to_host(packed), strict=True):
        distributions = [dict(zip(map(int, v[:TOP_K]), v[TOP_K:], strict=True)) for v in values]
        sequence.guidance.observe(dict(zip(row.positions, distributions, strict=True)))


def _to_host(tensors: list[torch.Tensor]) -> list[list[list[float]]]:
    """One copy for the whole batch, however many tokens the step commits."""
    if not tensors:
        return []
    return [part.tolist() for part in torch.cat(tensors).cpu().split([len(t) for t in tensors])]
