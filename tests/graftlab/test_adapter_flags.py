"""An adapter's name means the same in every command, and implies its backbone."""

import json
import shutil

import pytest
from preferring import preference_file
from studying import rows_of, write_lines

from graftlab.annotation.experiments.cells import make_cells
from graftlab.annotation.experiments.config import read_experiment
from graftlab.annotation.storage.schema import System
from graftlab.annotation.storage.store import Store
from graftlab.cli import main
from graftlab.engine.model.adapter_names import RECORD, WEIGHTS, adapter_at
from graftlab.train.trainers.round_plan import plan_round
from graftlab.webapp.runtime.model_choice import choose_model

ITEM = {"id": "a", "prompt": "Why?", "canvas": "{2}<style>serene</style>{2}"}


@pytest.mark.parametrize(
    ("name", "place"), [("round-1", "rounds/round-1"), ("adapters/mine", "adapters/mine")]
)
def test_a_home_s_adapter_is_found_by_every_command(
    tmp_path, monkeypatch, capsys, tiny_model, tiny_adapter, name, place
):
    home, model = tmp_path / "graftlab-home", str(tiny_model)
    folder = shutil.copytree(tiny_adapter, home / place)
    (folder / RECORD).write_text(json.dumps({"format": 1, "result": {}}))
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "items", [ITEM])

    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    def answer(flags):
        return json.loads(run(f"generate --items items {flags}"))["text"]

    assert answer(f"--adapter {name}") == answer(f"--adapter {folder} --model {model}")
    assert answer(f"--adapter {name}") != answer(f"--model {model}")
    probed = json.loads(run(f"probe --items items --alpha 0 --json --adapter {name}"))
    expected = model, adapter_at(folder).hash
    assert (probed["model"], probed["adapter_hash"]) == expected
    assert probed["vanilla_adapter"] == "none"
    run(f"study create s --items items --system vanilla --system mine:adapter={name}")
    with Store(home) as store:
        stored = {system.name: system.provenance for system in rows_of(store, System)}
    assert (stored["mine"]["model"], stored["mine"]["adapter_hash"]) == expected
    assert stored["vanilla"]["adapter"] is None
    graft = make_cells(read_experiment("levels"), adapter=name, home=home)[-1].system
    assert (graft.model, graft.adapter_name.hash) == expected
    plan = plan_round(home, preference_file(tmp_path / "pairs"), None, name, False)
    assert (plan.model, plan.parent.hash) == expected
    assert choose_model(home, None, name)[:2] == (model, str(folder))
    run(f"space space --adapter {name} --model lab/tiny")
    assert (tmp_path / "space" / "adapters" / folder.name / WEIGHTS).is_file()
