"""One step of the denoising loop, for any mix of canvases, settings and adapters."""

from collections.abc import Sequence

import torch

from .model_runner import ModelRow, ModelRunner
from .readout import observe, proposals
from .sequence import TokenSequence

Rows = dict[TokenSequence, ModelRow]


@torch.inference_mode()
def step(runner: ModelRunner, sequences: Sequence[TokenSequence]) -> None:
    rows = {sequence: sequence.conditional_row() for sequence in sequences}
    # Some negative rows depend on what this step's conditional row gives, so they run after it.
    waiting = [sequence for sequence in sequences if sequence.sampler.guides_late]
    negative = _negative_rows([sequence for sequence in sequences if sequence not in waiting])
    logits = _read(runner, [*rows.values(), *negative.values()])
    watching = {s: logits[row] for s, row in rows.items() if s.sampler.uses_focore}
    for sequence, distributions in observe(runner.backbone, watching).items():
        sequence.guidance.observe(dict(zip(rows[sequence].positions, distributions, strict=True)))
    late = _negative_rows(waiting)
    logits |= _read(runner, list(late.values()))
    conditional = {s: logits[row][: len(s.open)] for s, row in rows.items()}
    contrasts = {sequence: logits[row] for sequence, row in (negative | late).items()}
    for sequence, proposal in proposals(runner.backbone, conditional, contrasts).items():
        sequence.commit(proposal, guided=sequence in contrasts)


def _negative_rows(sequences: list[TokenSequence]) -> Rows:
    return {sequence: row for sequence in sequences if (row := sequence.negative_row())}


def _read(runner: ModelRunner, rows: list[ModelRow]) -> dict[ModelRow, torch.Tensor]:
    return dict(zip(rows, runner.read(rows), strict=True))
