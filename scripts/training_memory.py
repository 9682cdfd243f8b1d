"""Measure a training step's peak memory at LLaDA-8B's shape in NF4, on fake tensors.

Fake tensors have shapes and no data, so this needs no GPU and little memory. The model, the LoRA
and the losses are the real ones. bitsandbytes' layers need data, so each has a stand-in
that holds the same bytes and, like it, unpacks its whole weight for each product.
The figures leave out CUDA's own context and the allocator's slack.
"""

import argparse
import weakref
from types import SimpleNamespace
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from random_llada import SHAPES
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import LlamaConfig, LlamaForCausalLM

from graftlab.engine.model.backbone import Backbone
from graftlab.engine.model.families import LLADA
from graftlab.engine.model.memory import Size
from graftlab.engine.model.precision import Precision
from graftlab.train.losses.elbo import dpo_loss, elbo
from graftlab.train.losses.examples import Example
from graftlab.train.losses.masking import Draw, masked_loss
from graftlab.train.losses.open_canvas import open_canvas_scores
from graftlab.train.trainers.room import Shape, Workload
from graftlab.train.trainers.settings import RECIPES, DpoSettings, Settings

# DPO's settings, or None for SFT, then the examples in a forward pass, and their tokens.
CASES = [
    (None, 4, 1024),
    (DpoSettings(), 4, 256),
    (DpoSettings(), 4, 1024),
    (DpoSettings(**RECIPES["paper"]), 1, 256),
    (DpoSettings(**RECIPES["paper"]), 1, 1024),
]
_PROMPT_TOKENS = 32


class PeakBytes(TorchDispatchMode):
    """Counts every storage from the operation that makes it until it is freed."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.live = self.peak = 0

    def __torch_dispatch__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                self.add(tensor.untyped_storage())
        return result

    def add(self, storage: torch.UntypedStorage) -> None:
        if id(storage) not in self.sizes:
            self.sizes[id(storage)] = storage.nbytes()
            self.live += storage.nbytes()
            self.peak = max(self.peak, self.live)
            weakref.finalize(storage, self._free, id(storage))

    def _free(self, key: int) -> None:
        self.live -= self.sizes.pop(key)


class Nf4Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, shape: torch.Size) -> torch.Tensor:
        context.shape = shape
        return inputs.bfloat16() @ torch.empty(shape, dtype=torch.bfloat16).T

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient @ torch.empty(context.shape, dtype=torch.bfloat16), None


def measure_step(
    sizes: tuple[int, ...], dpo: DpoSettings | None, examples: int, tokens: int
) -> tuple[int, float]:
    """The peak in bytes and its estimate, with every generated position masked: the worst draw."""
    layers, width, inner, vocabulary = sizes
    config = LlamaConfig(
        **{"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": inner},
        **{"vocab_size": vocabulary, "num_attention_heads": width // 128},
        **{"is_causal": False, "use_cache": False},
    )
    with torch.device("meta"):
        model = LlamaForCausalLM(config).to(torch.bfloat16).requires_grad_(False)
        linear = [m for m in model.model.modules() if isinstance(m, torch.nn.Linear)]
        size = Size(model.num_parameters(), sum(layer.weight.numel() for layer in linear))
        lora = LoraConfig(r=Settings.rank, target_modules=list(LLADA.lora_targets))
        wrapped = get_peft_model(model, lora)
        if dpo:
            wrapped.add_adapter("ref", lora)
    wrapped.activation_checkpointing_enable()
    with FakeTensorMode(allow_non_fake_inputs=True), PeakBytes() as memory:
        _allocate(wrapped, linear)
        # All that the losses read of a checkpoint and a vocabulary.
        facts: Any = SimpleNamespace(family=LLADA, mask_id=0)
        backbone = Backbone(facts, Precision("cpu", "bfloat16", "nf4"), facts, model)
        _step(backbone, wrapped.train(), dpo, examples, tokens)
    rows = examples * (Workload.of_pairs([tokens], dpo).rows if dpo else 1)
    shape, on_gpu = Shape(size, layers, width, vocabulary), Precision("cuda", "bfloat16", "nf4")
    return memory.peak, shape.training_bytes(on_gpu, Settings(), rows * tokens)


def _allocate(model: Any, quantized: list[Any]) -> None:
    for layer in quantized:
        shape = layer.weight.shape
        del layer.weight
        # Half a byte for a weight, and a float32 scale for every 64.
        layer.packed = torch.empty(shape.numel() // 2 + shape.numel() // 16, dtype=torch.uint8)
        layer.forward = lambda inputs, shape=shape: Nf4Product.apply(inputs, shape)
    for name, module in model.named_modules():
        for key, weight in list(module.named_parameters(recurse=False)):
            dtype = torch.float32 if "lora_" in name else weight.dtype
            fake = torch.empty(weight.shape, dtype=dtype)
            setattr(module, key, torch.nn.Parameter(fake, name.endswith(".default")))
        for key, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, key, torch.empty(buffer.shape))


def _step(
    backbone: Backbone, model: Any, dpo: DpoSettings | None, examples: int, tokens: int
) -> None:
    """A step in the middle of a run, when the gradients and Adam's moments are there already."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    for weight in trained:
        weight.grad = torch.zeros_like(weight)
    moments = [torch.zeros_like(weight) for weight in trained * 2]
    generated = list(range(_PROMPT_TOKENS, tokens))
    example, draw = Example([1] * tokens, generated, []), Draw(generated, generated)

    def scores(draws: int | None) -> torch.Tensor:
        if not draws:
            return open_canvas_scores(backbone, [(example, example)] * examples, model)
        return elbo(backbone, [example] * 2 * examples, [[draw] * draws] * 2 * examples, model)

    autocast = torch.autocast("cpu", torch.bfloat16)
    with disable_input_dtype_casting(model):
        model.forward = autocast(model.forward)  # as accelerate does
        if dpo:
            with torch.no_grad():
                reference = scores(dpo.draws)
            policy = scores(dpo.draws)
            losses, _ = dpo_loss(policy.view(-1, 2), reference.view(-1, 2), 0.1)
        else:
            losses = masked_loss(backbone, [example] * examples, [draw] * examples, model)
        losses.mean().backward()
    del moments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=list(SHAPES), default="8b")
    sizes = SHAPES[parser.parse_args().shape]
    print("| Method | Draws | Examples at once | Tokens | Measured, GB | Estimated, GB |")
    print("|---|--:|--:|--:|--:|--:|")
    for dpo, examples, tokens in CASES:
        figures = (f"{count / 1e9:.1f}" for count in measure_step(sizes, dpo, examples, tokens))
        cells = "DPO" if dpo else "SFT", (dpo and dpo.draws) or "", examples, tokens, *figures
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
