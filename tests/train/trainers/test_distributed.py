"""Two CPU processes under torchrun against one."""

import os
import subprocess
import sys

import launched
import pytest
import torch
from preferring import CANVAS, preference_file
from safetensors.torch import load_file
from studying import rows_of, write_lines
from tiny import save_adapter

from graftlab.annotation.storage.schema import Output, StudyItem, System
from graftlab.annotation.storage.store import Store
from graftlab.cli import main
from graftlab.engine.model.adapter_names import adapter_at

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="compares runs on a CPU")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_model):
    folder = tmp_path_factory.mktemp("processes")
    parent = save_adapter(small_model, folder / "parent")
    pairs = preference_file(folder / "pairs", 11)
    fills = [{"fills": ["To share " * (n % 3), " they do"]} for n in range(8)]
    lines = [{"id": n, "prompt": f"Why {n}?", "canvas": CANVAS, **fills[n]} for n in range(8)]
    items = write_lines(folder / "items", lines)
    model = f"--model {small_model} --dtype float32"
    # Adam would blow the rounding of a gradient near zero up to a whole step.
    steps = f"{model} --max-steps 3 --optim sgd --learning-rate 0.1"
    sft = f"train sft --items {items} {steps}"
    dpo = (
        f"train dpo --preferences {pairs} --parent {parent} --check-items 0 --held-out 0.3 {steps}"
    )
    study = f"study create s --items {items} --limit 5 --home {folder} {model} --system vanilla"
    commands = [
        f"{sft} --batch-size 2 --output {folder}/sft-2",
        f"{dpo} --batch-size 2 --home {folder}",
        f"{study} --system tuned:adapter={parent}",
    ]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    done = subprocess.run(
        [sys.executable, *launcher, launched.__file__, *commands],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved the adapter") == 2 and done.stdout.count("is ready") == 1
    assert main(f"{sft} --batch-size 4 --output {folder}/sft-1".split()) == 0
    halves = "--batch-size 2 --gradient_accumulation_steps 2"
    assert main(f"{dpo} --batch-size 4 --output {folder}/dpo-1".split()) == 0
    assert main(f"{dpo} {halves} --output {folder}/dpo-halves".split()) == 0
    return folder


@pytest.mark.parametrize(
    ("one", "two"), [("sft-1", "sft-2"), ("dpo-1", "rounds/round-1"), ("dpo-1", "dpo-halves")]
)
def test_the_same_global_batch_gives_the_same_adapter(folder, one, two):
    weights = [load_file(folder / name / "adapter_model.safetensors") for name in (one, two)]
    assert max(w.abs().max() for name, w in weights[0].items() if "lora_B" in name) > 1e-3
    torch.testing.assert_close(*weights, rtol=1e-3, atol=1e-5)
    records = [adapter_at(folder / name).read_record() for name in (one, two)]
    results = [record.pop("result") for record in records]
    assert records[0] == records[1]
    for key in {"losses", "margins", "held_out"} & results[0].keys():
        assert results[1][key] == pytest.approx(results[0][key], abs=5e-3)


def test_two_processes_generate_what_one_does(folder, small_engine):
    with Store(folder) as store:
        items, systems = ({r.id: r for r in rows_of(store, table)} for table in (StudyItem, System))
        outputs = rows_of(store, Output)
    assert len(outputs) == 10
    alone = [
        small_engine.generate(
            items[o.item_id].prompt, CANVAS, systems[o.system_id].provenance["adapter"], o.seed
        ).token_ids
        for o in outputs
    ]
    # The seeds are secret and new each time, and a batch's rounding can turn a near tie.
    assert sum(list(ids) == o.token_ids for ids, o in zip(alone, outputs, strict=True)) >= 9
