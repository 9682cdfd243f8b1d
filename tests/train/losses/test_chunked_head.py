import pytest
import torch
from peft import LoraConfig, get_peft_model
from pretend_device import moved, pretend_gpu

from graftlab.engine.model.backbone import load_backbone
from graftlab.train.losses import chunked_head
from graftlab.train.losses.elbo import dpo_loss, draw_spread, elbo, generator_for
from graftlab.train.losses.examples import Example
from graftlab.train.losses.masking import Draw, masked_inputs, masked_loss, scored_loss
from graftlab.train.losses.open_canvas import open_canvas_scores

EXAMPLES = [Example(list(range(10, 10 + n)), list(range(3, n - 1)), []) for n in (12, 17)]
DRAWS = [draw_spread(example, 2, generator_for(0)) for example in EXAMPLES]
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


def all_losses(backbone, model):
    policy = elbo(backbone, EXAMPLES, DRAWS, model)[None]
    policy = torch.cat([policy, open_canvas_scores(backbone, [EXAMPLES], model)])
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


def test_the_open_canvas_scores_each_gap_s_tokens_in_any_order(trainable):
    backbone, model = trainable
    first = Example([10, 11, 20, 21, 22, 12, 23, 24, 13], [2, 3, 4, 6, 7], [])
    reordered = Example([10, 11, 22, 20, 21, 12, 24, 23, 13], first.generated, [])
    uneven = Example([10, 11, 30, 12, 31, 31, 32, 13], [2, 4, 5, 6], [])
    one_gap = Example([10, 11, 40, 41], [2, 3], [])
    pairs = [(first, other) for other in (reordered, uneven, one_gap)]
    inputs = masked_inputs(backbone, [first], [Draw(first.generated, [])])
    chances = backbone.logits_at(inputs, [first.generated]).log_softmax(-1)

    def by_hand(front, back):
        return (3 * chances[:3, front].mean() + 2 * chances[3:, back].mean()).item() / 5

    own, whole = by_hand([20, 21, 22], [23, 24]), [20, 21, 22, 23, 24]
    expected = [own, own, own, by_hand([30], [31, 31, 32])]
    expected += [by_hand(whole, whole), by_hand([40, 41], [40, 41])]
    found = open_canvas_scores(backbone, pairs, model).flatten().tolist()
    assert found == pytest.approx(expected, abs=1e-4)


def test_the_losses_run_on_a_pretend_gpu_with_a_wait_for_each_pass(trainable):
    backbone, model = trainable
    expected = gradients(all_losses(backbone, model), model)
    with pretend_gpu() as gpu:
        backbone = moved(backbone)
        gpu.reset()
        loss = all_losses(backbone, model)
        waits = gpu.waits.total()
        found = gradients(loss, model)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)
    assert waits <= 4  # transformers looks at the padding, for each kind of layer
