import pytest
import torch
from peft import LoraConfig, get_peft_model
from pretend_device import moved, pretend_gpu

from graftlab.engine.model.backbone import load_backbone
from graftlab.train.losses import chunked_head
from graftlab.train.losses.elbo import dpo_loss, draw_spread, elbo, generator_for
from graftlab.train.losses.examples import Example
from graftlab.train.losses.masking import masked_inputs, masked_loss, scored_loss

EXAMPLES = [Example(list(range(10, 10 + n)), list(range(3, n - 1)), []) for n in (12, 17)]
DRAWS = [draw_spread(example, 2, generator_for(0), 0.5) for example in EXAMPLES]
LAST_DRAWS = [draws[-1] for draws in DRAWS]


@pytest.fixture(params=["modernbert", "dream"])
def trainable(request, small_model, monkeypatch):
    """A backbone whose head takes three positions at a time, and its model with a LoRA."""
    is_own = request.param == "modernbert"
    folder = small_model if is_own else request.getfixturevalue("shared") / "oracle" / "dream"
    backbone = load_backbone(folder, "none", "float32")
    monkeypatch.setattr(chunked_head, "CHUNK_LOGITS", 3 * backbone.model.config.vocab_size)
    targets = [*backbone.checkpoint.family.lora_targets, "lm_head"]
    config = LoraConfig(r=2, target_modules=targets, init_lora_weights=False)
    return backbone, get_peft_model(backbone.model, config)


def gradients(loss, model):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return [loss.detach().cpu(), *(part.cpu() for part in torch.autograd.grad(loss, weights))]


def both_losses(backbone, model):
    policy = elbo(backbone, EXAMPLES, DRAWS, model)[None]
    dpo, _ = dpo_loss(policy, policy.detach(), 0.1)
    return dpo.mean() + masked_loss(backbone, EXAMPLES, LAST_DRAWS, model).mean()


def test_chunks_give_the_loss_and_gradients_of_the_whole_head(trainable):
    backbone, model = trainable
    inputs = masked_inputs(backbone, EXAMPLES, LAST_DRAWS)
    logits = backbone.logits_at(inputs, [draw.scored for draw in LAST_DRAWS])
    whole = gradients(scored_loss(logits, EXAMPLES, LAST_DRAWS).mean(), model)
    widths, head = [], backbone.model.get_output_embeddings()
    head.register_forward_hook(lambda _, __, output: widths.append(output.shape[1]))
    chunked = gradients(masked_loss(backbone, EXAMPLES, LAST_DRAWS, model).mean(), model)
    torch.testing.assert_close(chunked, whole, rtol=1e-3, atol=1e-4)
    assert max(widths) == 3 < len(logits)


def test_both_losses_run_on_a_pretend_gpu_with_a_wait_for_each_pass(trainable):
    backbone, model = trainable
    expected = gradients(both_losses(backbone, model), model)
    with pretend_gpu() as gpu:
        backbone = moved(backbone)
        gpu.reset()
        loss = both_losses(backbone, model)
        waits = gpu.waits.total()
        found = gradients(loss, model)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)
    assert waits <= 4  # transformers looks at the padding, for each kind of layer
