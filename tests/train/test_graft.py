import json
import shlex
import shutil
from pathlib import Path

import pytest

from graftlab.annotation import rounds
from graftlab.cli import build_parser, main
from graftlab.engine.canvas.items import split_of
from graftlab.engine.model.adapter_names import adapter_at, home_adapters
from graftlab.train import graft
from graftlab.train.trainers.round_plan import plan_round
from graftlab.train.trainers.settings import SftSettings
from graftlab.webapp.runtime.engine_host import EngineHost
from graftlab.webapp.runtime.model_choice import choose_model

QUICK = "--count L2=6,L3=6 --max-length 400 --max-steps 1 --batch-size 1 --check-items 1"


@pytest.fixture
def train(tmp_path, capsys, without_scorers):
    def train(flags, status=0):
        assert main(f"train graft --home {tmp_path} {QUICK} {flags}".split()) == status
        return capsys.readouterr().out

    return train


def test_one_command_leads_to_a_served_comparison(train, shared, tmp_path):
    model = str(shared / "oracle" / "llada")
    printed = train(f"--model {model} --quantization nf4 --learning-rate 1e-2")
    assert "of 1 new prompt differently from vanilla" in printed
    chosen = choose_model(tmp_path, model, None)
    assert chosen.adapter == str(tmp_path / "adapters" / "graft-llada")
    engine = EngineHost(chosen.model, "nf4", chosen.adapter).wait()
    sides = engine.compare("Why?", "{4}<style>stoic</style>{4}", adapter=chosen.adapter)
    assert sides.vanilla.token_ids != sides.graft.token_ids
    assert plan_round(tmp_path, None, model, None, False).parent.name == chosen.adapter


def test_it_resumes_and_keeps_the_adapter_that_it_replaces(
    train, small_model, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    flags = f"--model {small_model} --max-length 1024 --check-items 0"
    with monkeypatch.context() as patch:
        patch.setattr(graft, "train_round", interrupt)
        train(flags, 130)
    [sft] = tmp_path.glob("training/*/sft/adapter_model.safetensors")
    stamp, earlier = sft.stat().st_mtime_ns, rounds.graft_folder(tmp_path, str(small_model))
    assert not home_adapters(tmp_path)
    shutil.copytree(sft.parent, earlier)
    train(flags)
    assert sft.stat().st_mtime_ns == stamp
    kept, new = home_adapters(tmp_path).values()
    assert kept.hash == adapter_at(sft.parent).hash == new.read_record()["parent"]["hash"]


def test_a_dry_run_needs_no_weights(train, small_model, tmp_path):
    model = shutil.copytree(small_model, tmp_path / "m", ignore=shutil.ignore_patterns("model.*"))
    printed = train(f"--model {model} --max-length 1024 --dry-run --weight_decay 0.1")
    assert "SFT: " in printed and "DPO: " in printed and "minute" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_items_reach_the_paper_s_length_and_never_mix_splits(tiny_model):
    data = graft.build_data(SftSettings(str(tiny_model)), [], {"L2": 30, "L3": 90}, 1024)
    assert min(data.item_lengths) < 100 and 800 < max(data.item_lengths) <= 1024
    for item in data.items:
        prompts = item.extra.get("joined_prompts", [item.prompt])
        assert set(map(split_of, prompts)) == {item.extra["split"]}
        assert set(map(rounds.prompt_hash, prompts)) <= set(rounds.prompt_hashes([item]))


def test_the_notebook_s_commands_have_only_flags_that_exist():
    notebook = json.loads((Path(__file__).parents[2] / "notebooks/train_graft.ipynb").read_text())
    first, *cells = ("".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code")
    exec(first, values := {})
    commands = [shlex.split(cell.format(**values))[1:] for cell in cells if cell.startswith("!")]
    parsed = [build_parser().parse_args(command) for command in commands]
    assert [(a.dry_run, a.trainer_flags) for a in parsed] == [(True, ()), (False, ())]
