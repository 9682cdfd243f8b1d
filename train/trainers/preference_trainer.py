"""trl's DPOTrainer, with the ELBO in place of its next-token score."""

from collections.abc import Sequence
from typing import Any

import torch
from accelerate.utils import gather_object
from tqdm import tqdm
from trl import DPOTrainer
from trl.trainer.utils import use_adapter

from ...engine.model.backbone import Backbone
from ..losses.elbo import dpo_loss, draw_spread, elbo
from .preference_examples import PairSet
from .trainer_base import MaskedTraining

HELD_OUT_DRAWS = 8


class GraftDPOTrainer(MaskedTraining, DPOTrainer):
    """The reference is trl's frozen copy of the adapter as it came: the parent."""

    def __init__(
        self, backbone: Backbone, model: Any, args: Any, pairs: PairSet, draws: int
    ) -> None:
        super().__init__(backbone, model, args, pairs.train, pairs.held_out)
        self.draws = draws
        for name, weight in model.named_parameters():
            if ".default." in name:  # trl may have rounded the policy after copying it
                weight.data.copy_(model.get_parameter(name.replace(".default.", ".ref.")))
        for module in model.modules():
            # trl turns off dropout layers, but this one is a number.
            if isinstance(getattr(module, "attention_dropout", None), float):
                module.attention_dropout = 0.0

    def batch_loss(self, model: Any, indices: list[int]) -> torch.Tensor:
        losses, rewards = self._score(model, indices, self.draws)
        # Only rewards are logged. The reference's own scores could tell which system won.
        chosen, rejected = self.accelerator.gather(rewards.detach().contiguous()).T
        metrics = self._metrics["train" if self.model.training else "eval"]
        metrics["rewards/chosen"] += chosen.tolist()
        metrics["rewards/rejected"] += rejected.tolist()
        metrics["rewards/margins"] += (chosen - rejected).tolist()
        metrics["rewards/accuracies"] += (chosen > rejected).tolist()
        return losses.mean()

    @torch.no_grad()
    def held_out_margins(self) -> list[float]:
        """Each held-out pair's reward for its chosen side, less that for its rejected."""
        self.model.eval()
        indices = range(self.training, len(self.rows))
        own = indices[self.accelerator.process_index :: self.accelerator.num_processes]
        margins = []
        for index in tqdm(own, "Held out", disable=not own or self.args.disable_tqdm):
            _, rewards = self._score(self.model, [index], max(self.draws, HELD_OUT_DRAWS))
            margins.append((index, float(rewards[0, 0] - rewards[0, 1])))
        return [margin for _, margin in sorted(gather_object(margins))]

    def _score(
        self, model: Any, indices: Sequence[int], count: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        # Both sides start from the same generator, so they are masked alike where they can be.
        sides = [
            (i, side) for i in indices for side in (self.rows[i].chosen, self.rows[i].rejected)
        ]
        examples = [side for _, side in sides]
        draws = [draw_spread(side, count, self.generator(i)) for i, side in sides]
        with torch.no_grad(), use_adapter(self.model, "ref"):
            reference = elbo(self.backbone, examples, draws, self.model)
        policy = elbo(self.backbone, examples, draws, model)
        return dpo_loss(policy.view(-1, 2), reference.view(-1, 2), self.args.beta)
