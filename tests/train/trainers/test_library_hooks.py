"""The private parts of trl, transformers and peft that training leans on.

If an upgrade renamed one, training would still run, and give worse weights with no error.
"""

import json
import math
import shutil

import pytest
import torch
from preferring import CANVAS, preference_file
from safetensors.torch import load_file
from studying import write_lines

from graftlab.cli import main
from graftlab.train.trainers.supervised import AnchorAwareTrainer


@pytest.fixture
def train(tmp_path, monkeypatch, small_model):
    """Runs `graftlab train`, and returns its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAFTLAB_HOME", "home")
    preference_file(tmp_path / "pairs")
    item = {"canvas": CANVAS, "fills": ["Sweet honey", " and gold"]}
    prompts = ["Why" + " so" * (n * 5 % 16) for n in range(16)]
    write_lines(tmp_path / "items", [item | {"id": n, "prompt": p} for n, p in enumerate(prompts)])
    data = {"sft": "--items items", "dpo": "--preferences pairs --held-out 0 --check-items 0"}

    def train(method, flags, model=small_model, output="out"):
        common = f"--model {model} --dtype float32 --output {output} --save-steps 1"
        return main(f"train {method} {common} {data[method]} {flags}".split())

    return train


def first_log(folder):
    state = json.loads((folder / "checkpoint-1" / "trainer_state.json").read_text())
    return state["log_history"][0]


@pytest.mark.parametrize("method", ["sft", "dpo"])
def test_accumulated_batches_give_the_gradient_of_one_large_batch(train, tmp_path, method):
    """`loss_is_scaled_for_ga`. Adam hides the gradient's scale, so the weights would not tell."""
    halves = "--batch-size 2 --gradient_accumulation_steps 2"
    assert train(method, "--max-steps 1 --batch-size 4", output="whole") == 0
    assert train(method, f"--max-steps 1 {halves}", output="halves") == 0
    whole, accumulated = (first_log(tmp_path / name)["grad_norm"] for name in ("whole", "halves"))
    assert accumulated == pytest.approx(whole, rel=1e-3)


def test_batches_hold_like_lengths_in_a_new_order_each_epoch(train, monkeypatch):
    """`_get_train_sampler`, and the trainer's call of its `set_epoch`."""
    batches, batch_loss = [], AnchorAwareTrainer.batch_loss

    def spy(self, model, indices):
        batches.append([len(self.rows[index].input_ids) for index in indices])
        return batch_loss(self, model, indices)

    monkeypatch.setattr(AnchorAwareTrainer, "batch_loss", spy)
    assert train("sft", "--epochs 2 --batch-size 2 --save-steps 99") == 0
    assert all(longer > shorter for longer, shorter in batches)
    assert len(batches) == 16 and batches[:8] != batches[8:]


def test_weights_that_diverged_are_never_saved_as_a_checkpoint(
    train, tmp_path, monkeypatch, capsys
):
    """`_save_checkpoint`. A resumed run would start from them."""
    batch_loss = AnchorAwareTrainer.batch_loss

    def with_nan_gradients(*arguments):
        (loss := batch_loss(*arguments)).register_hook(lambda gradient: gradient * math.nan)
        return loss

    monkeypatch.setattr(AnchorAwareTrainer, "batch_loss", with_nan_gradients)
    assert train("sft", "--max-steps 2") == 2
    assert "Training diverged at step" in capsys.readouterr().err
    assert not list((tmp_path / "out").glob("checkpoint-*"))


def test_dpo_turns_off_attention_dropout_and_logs_its_rewards(train, tmp_path, small_model):
    """The attention's `attention_dropout` number, and trl's `_metrics`."""
    model = shutil.copytree(small_model, tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"attention_dropout": 0.5}))
    assert train("dpo", "--max-steps 1", model=model) == 0
    logged = first_log(tmp_path / "out")
    assert logged["dpo_loss"] == pytest.approx(math.log(2), abs=1e-5)  # the policy is the reference
    assert logged["rewards/chosen"] == pytest.approx(0, abs=1e-5)


def test_an_adapter_on_nf4_is_not_rounded_to_bfloat16(train, tmp_path):
    """trl rounds it under bfloat16. DPO restores it from the copy that peft names `.ref.`."""
    # From a parent, since peft draws a new adapter in bfloat16. The step is too small to show.
    assert train("dpo", "--max-steps 1", output="parent") == 0
    on_nf4 = "--quantization nf4 --dtype bfloat16"
    assert train("dpo", f"--max-steps 1 --parent parent --learning-rate 1e-30 {on_nf4}") == 0
    parent, weights = (
        load_file(tmp_path / name / "adapter_model.safetensors") for name in ("parent", "out")
    )
    torch.testing.assert_close(weights, parent, rtol=0, atol=1e-20)
    unmoved = [weight for name, weight in weights.items() if "lora_A" in name]
    assert {weight.dtype for weight in unmoved} == {torch.float32}
    assert not any(weight.equal(weight.bfloat16().float()) for weight in unmoved)
