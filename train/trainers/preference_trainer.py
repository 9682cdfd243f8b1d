"""trl's DPOTrainer, with a masked model's score in place of its next-token score."""

import math
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from tqdm import tqdm
from trl import DPOTrainer
from trl.trainer.utils import use_adapter

from ...engine.model.backbone import Backbone
from ..losses.elbo import dpo_loss, draw_spread, elbo
from ..losses.open_canvas import open_canvas_scores
from .preference_examples import PairSet
from .settings import DpoSettings
from .trainer_base import MaskedTraining

HELD_OUT_DRAWS = 8
# Every open-canvas score is scaled to this length, so that long answers weigh no more.
_SCORE_TOKENS = 32
_TOP_SHARE = 1 / 3


class GraftDPOTrainer(MaskedTraining, DPOTrainer):
    """The reference is trl's frozen copy of the adapter as it came: the parent."""

    def __init__(
        self, backbone: Backbone, model: Any, args: Any, pairs: PairSet, settings: DpoSettings
    ) -> None:
        super().__init__(backbone, model, args, pairs.train, pairs.held_out)
        self.settings = settings
        self.mean_strength = fmean(pair.source.strength for pair in pairs.train)
        for name, weight in model.named_parameters():
            if ".default." in name:  # trl may have rounded the policy after copying it
                weight.data.copy_(model.get_parameter(name.replace(".default.", ".ref.")))
        for module in model.modules():
            # trl turns off dropout layers, but this one is a number.
            if isinstance(getattr(module, "attention_dropout", None), float):
                module.attention_dropout = 0.0
        self.frozen = _below_the_top(model) if settings.top_only else []

    def create_optimizer(self, *arguments: Any, **options: Any) -> Any:
        self._freeze()
        return super().create_optimizer(*arguments, **options)

    def batch_loss(self, model: Any, indices: list[int]) -> torch.Tensor:
        policy, reference = self._scores(model, indices, self.settings.draws)
        losses, rewards = self._losses(indices, policy, reference)
        # Only differences are logged. The reference's own scores could tell which system won.
        figures = torch.stack([*rewards.T, losses], 1).detach()
        chosen, rejected, dpo_losses = self.accelerator.gather(figures).cpu().T
        metrics = self._metrics["train" if self.model.training else "eval"]
        metrics["dpo_loss"] += dpo_losses.tolist()
        metrics["rewards/chosen"] += chosen.tolist()
        metrics["rewards/rejected"] += rejected.tolist()
        metrics["rewards/margins"] += (chosen - rejected).tolist()
        metrics["rewards/accuracies"] += (chosen > rejected).tolist()
        # DPO alone is content to move both sides together, which only costs fluency.
        losses = losses + self.settings.drift_weight * (policy - reference).mean(1).square()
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
        draws, margins = self.settings.draws and max(self.settings.draws, HELD_OUT_DRAWS), []
        for index in tqdm(own, "Held out", disable=not own or self.args.disable_tqdm):
            _, rewards = self._losses([index], *self._scores(self.model, [index], draws))
            margins.append((index, float(rewards[0, 0] - rewards[0, 1])))
        return [margin for _, margin in sorted(gather_object(margins))]

    def _scores(
        self, model: Any, indices: Sequence[int], draws: int | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The policy's and the reference's log-probabilities for a token: each (pairs, 2)."""
        with torch.no_grad(), use_adapter(self.model, "ref"):
            reference = self._score(self.model, indices, draws)
        self._freeze()
        return self._score(model, indices, draws), reference

    def _score(self, model: Any, indices: Sequence[int], count: int | None) -> torch.Tensor:
        pairs = [(self.rows[i].chosen, self.rows[i].rejected) for i in indices]
        if not count:
            return open_canvas_scores(self.backbone, pairs, model)
        # Each side, and each adapter, starts from the same generator, so they are masked alike.
        sides = [(i, side) for i, pair in zip(indices, pairs, strict=True) for side in pair]
        draws = [draw_spread(side, count, self.generator(i)) for i, side in sides]
        scores = elbo(self.backbone, [side for _, side in sides], draws, model)
        return scores.view(-1, 2) / self._lengths(indices)

    def _losses(
        self, indices: Sequence[int], policy: torch.Tensor, reference: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = self._lengths(indices) if self.settings.draws else _SCORE_TOKENS
        return dpo_loss(policy * tokens, reference * tokens, self.args.beta)

    def _lengths(self, indices: Sequence[int]) -> torch.Tensor:
        pairs = ((self.rows[i].chosen, self.rows[i].rejected) for i in indices)
        return self.backbone.tensor([[len(side.generated) for side in pair] for pair in pairs])

    def _freeze(self) -> None:
        """peft makes all of an adapter trainable whenever it switches to it, or loads it."""
        for weight in self.frozen:
            weight.requires_grad_(False)


def _below_the_top(model: Any) -> list[torch.nn.Parameter]:
    """All of the policy but its top layers' B matrices. With all of it, few pairs are memorised."""
    weights = {name: weight for name, weight in model.named_parameters() if ".default." in name}
    numbers = {name: re.search(r"\.(\d+)\.", name) for name in weights}
    layer_of = {name: int(number[1]) for name, number in numbers.items() if number}
    layers = sorted(set(layer_of.values()))
    lower = layers[: -math.ceil(_TOP_SHARE * len(layers))]
    return [w for name, w in weights.items() if ".lora_A." in name or layer_of.get(name) in lower]
