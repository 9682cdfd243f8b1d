"""trl's DPOTrainer, with the ELBO in place of its next-token score."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from tqdm import tqdm
from transformers import TrainerCallback
from trl import DPOTrainer
from trl.trainer.utils import use_adapter

from ...engine.model.backbone import Backbone
from ..losses.elbo import dpo_loss, draw_spread, elbo
from ..losses.examples import Example
from ..losses.masking import Draw
from .preference_examples import PairSet
from .settings import DpoSettings
from .trainer_base import MaskedTraining

HELD_OUT_DRAWS = 8
# One step's few pairs say little of the distance from the parent.
_DISTANCE_STEPS = 8


class GraftDPOTrainer(MaskedTraining, DPOTrainer):
    """The reference is trl's frozen copy of the adapter as it came: the parent."""

    def __init__(
        self, backbone: Backbone, model: Any, args: Any, pairs: PairSet, settings: DpoSettings
    ) -> None:
        super().__init__(backbone, model, args, pairs.train, pairs.held_out)
        self.settings = settings
        self.mean_strength = fmean(pair.source.strength for pair in pairs.train)
        if settings.max_distance:
            self.add_callback(_StopAtDistance(settings.max_distance))
        for name, weight in model.named_parameters():
            if ".default." in name:  # trl may have rounded the policy after copying it
                weight.data.copy_(model.get_parameter(name.replace(".default.", ".ref.")))
        for module in model.modules():
            # trl turns off dropout layers, but this one is a number.
            if isinstance(getattr(module, "attention_dropout", None), float):
                module.attention_dropout = 0.0

    def batch_loss(self, model: Any, indices: list[int]) -> torch.Tensor:
        policy, reference = self._scores(model, *self._drawn(indices, self.settings.draws))
        losses, rewards = self._losses(indices, policy, reference)
        distances = (policy - reference).abs().mean(1)
        # Only differences are logged. The reference's own scores could tell which system won.
        figures = torch.stack([*rewards.T, losses, distances], 1).detach()
        chosen, rejected, dpo_losses, distances = self.accelerator.gather(figures).cpu().T
        metrics = self._metrics["train" if self.model.training else "eval"]
        metrics["dpo_loss"] += dpo_losses.tolist()
        metrics["distance"] += distances.tolist()
        metrics["rewards/chosen"] += chosen.tolist()
        metrics["rewards/rejected"] += rejected.tolist()
        metrics["rewards/margins"] += (chosen - rejected).tolist()
        metrics["rewards/accuracies"] += (chosen > rejected).tolist()
        # DPO alone is content to make both sides less likely, which costs fluency.
        losses = losses - self.settings.likelihood_weight * policy[:, 0]
        if self.settings.use_strength:
            strengths = [self.rows[i].source.strength / self.mean_strength for i in indices]
            losses = losses * losses.new_tensor(strengths)
        return losses.mean()

    @torch.no_grad()
    def held_out_margins(self) -> list[float]:
        """Each held-out pair's reward for its chosen side, less that for its rejected."""
        self.model.eval()
        indices = range(self.training, len(self.rows))
        own = indices[self.accelerator.process_index :: self.accelerator.num_processes]
        margins = []
        for index in tqdm(own, "Held out", disable=not own or self.args.disable_tqdm):
            drawn = self._drawn([index], max(self.settings.draws, HELD_OUT_DRAWS))
            _, rewards = self._losses([index], *self._scores(self.model, *drawn))
            margins.append((index, float(rewards[0, 0] - rewards[0, 1])))
        return [margin for _, margin in sorted(gather_object(margins))]

    def _drawn(self, indices: Sequence[int], count: int) -> tuple[list[Example], list[list[Draw]]]:
        # Both sides start from the same generator, so they are masked alike where they can be.
        sides = [
            (i, side) for i in indices for side in (self.rows[i].chosen, self.rows[i].rejected)
        ]
        share = self.settings.suffix_share
        draws = [draw_spread(side, count, self.generator(i), share) for i, side in sides]
        return [side for _, side in sides], draws

    def _scores(
        self, model: Any, examples: Sequence[Example], draws: Sequence[Sequence[Draw]]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The policy's and the reference's log-probabilities for a token: each (pairs, 2)."""
        with torch.no_grad(), use_adapter(self.model, "ref"):
            reference = elbo(self.backbone, examples, draws, self.model)
        policy = elbo(self.backbone, examples, draws, model)
        lengths = self.backbone.tensor([len(example.generated) for example in examples])
        return (policy / lengths).view(-1, 2), (reference / lengths).view(-1, 2)

    def _losses(
        self, indices: Sequence[int], policy: torch.Tensor, reference: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        sides = ((self.rows[i].chosen, self.rows[i].rejected) for i in indices)
        tokens = self.backbone.tensor(
            [[self.settings.score_tokens or len(side.generated) for side in both] for both in sides]
        )
        return dpo_loss(policy * tokens, reference * tokens, self.args.beta)


class _StopAtDistance(TrainerCallback):
    """It reads the trainer's log alone, so a resumed run stops where an unbroken one would."""

    def __init__(self, limit: float) -> None:
        self.limit = limit

    def on_log(self, _args: Any, state: Any, control: Any, **_: Any) -> None:
        recent = [row["distance"] for row in state.log_history if "distance" in row]
        if recent and fmean(recent[-_DISTANCE_STEPS:]) > self.limit:
            # A checkpoint of this step would be resumed past the limit.
            control.should_training_stop, control.should_save = True, False
