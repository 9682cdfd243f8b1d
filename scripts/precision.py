"""Each precision's time for a full pass, and how close its predictions are to float32's."""

import argparse
import json

import torch
from timing import now

from graftlab.commands.options import add_model
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.model_runner import ModelRow, ModelRunner
from graftlab.engine.model.adapter_names import NONE, default_adapter
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.fast_layers import tune_for_inference
from graftlab.engine.model.lora import load_adapter
from graftlab.webapp.tabs.page_assets import read_asset

PRECISIONS = [("none", "float32"), ("int8", "float32"), ("none", "bfloat16"), ("nf4", "float32")]


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model(parser)
    parser.add_argument("--int8-only", action="store_true", help="leave out bfloat16 and NF4")
    arguments = parser.parse_args()
    examples = json.loads(read_asset("compare/examples.json"))["write"]
    print(
        "| Precision | Time against float32 | Top tokens kept | KL divergence |\n|---|--:|--:|--:|"
    )
    exact = None
    for precision in PRECISIONS[: 2 if arguments.int8_only else None]:
        backbone = load_backbone(arguments.model, *precision)
        tune_for_inference(backbone)
        seconds, logits = measure(ModelRunner(backbone), examples)
        exact_seconds, wanted = exact = exact or (seconds, logits)
        kept = (logits.argmax(-1) == wanted.argmax(-1)).float().mean()
        divergence = (wanted.exp() * (wanted - logits)).sum(-1).mean()
        print(
            f"| {backbone.precision} | {seconds / exact_seconds:.2f} | {kept:.0%} of {len(logits)} "
            f"| {divergence:.4f} |",
            flush=True,
        )


def measure(runner: ModelRunner, examples: list[dict[str, str]]) -> tuple[float, torch.Tensor]:
    """The seconds of a full pass over each empty canvas, and the log-probabilities at its masks."""
    backbone, seconds, logits = runner.backbone, 0.0, []
    name = default_adapter(backbone.checkpoint.name)
    adapter = None if name == NONE else load_adapter(backbone, name)
    for example in examples:
        layout = lay_out(backbone.vocabulary, example["prompt"], parse_canvas(example["canvas"]))
        row = ModelRow(layout.token_ids, [p for gap in layout.gaps for p in gap], adapter)
        began = now()
        logits.append(runner.read([row])[0].cpu())
        seconds += now() - began
    return seconds, torch.cat(logits).log_softmax(-1)


if __name__ == "__main__":
    main()
