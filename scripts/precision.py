"""Each precision's time for a step of a comparison, and how often it keeps float32's top token."""

import argparse
import json

import torch
from timing import now

from graftlab.commands.options import add_model
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.decoding.model_runner import ModelRow, ModelRunner
from graftlab.engine.model.backbone import load_backbone
from graftlab.engine.model.canvas_tokens import lay_out
from graftlab.engine.model.fast_layers import tune_for_inference
from graftlab.webapp.tabs.page_assets import read_asset

PRECISIONS = [("none", "float32"), ("none", "bfloat16"), ("int8", "float32"), ("nf4", "float32")]


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model(parser)
    model = parser.parse_args().model
    readers = [ModelRunner(load_backbone(model, *precision)) for precision in PRECISIONS]
    for reader in readers:
        tune_for_inference(reader.backbone)
    seconds = [0.0] * len(readers)
    tops: list[list[int]] = [[] for _ in readers]
    for example in json.loads(read_asset("compare_examples.json")):
        canvas = parse_canvas(example["canvas"])
        layout = lay_out(readers[0].backbone.vocabulary, example["prompt"], canvas)
        masks = [position for gap in layout.gaps for position in gap]
        for i, reader in enumerate(readers):
            tops[i] += reader.read([ModelRow(layout.token_ids, masks)])[0].argmax(-1).tolist()
            began = now()
            reader.read([ModelRow(layout.token_ids, masks[:8]) for _ in range(4)])[-1].cpu()
            seconds[i] += now() - began
    print(
        f"| Precision | Time against float32 | Top tokens kept, of {len(tops[0])} |\n|---|---|---|"
    )
    for reader, spent, top in zip(readers, seconds, tops, strict=True):
        kept = sum(a == b for a, b in zip(top, tops[0], strict=True)) / len(top)
        print(f"| {reader.backbone.precision} | {spent / seconds[0]:.2f} | {kept:.0%} |")


if __name__ == "__main__":
    main()
