import json

import pytest

from graftlab.engine.model.families import DEFAULT_MODEL, GPU_MODEL
from graftlab.webapp.routing.rates import Rates
from graftlab.webapp.runtime import model_choice as lineup
from graftlab.webapp.runtime.engine_host import EngineHost
from graftlab.webapp.runtime.model_choice import choose_model
from graftlab.webapp.runtime.model_queue import Line
from graftlab.webapp.tabs import live
from graftlab.webapp.tabs.probe import ProbeTab


def put_adapter(home, name, model):
    (folder := home / "adapters" / name).mkdir(parents=True)
    (folder / "adapter_model.safetensors").touch()
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": model}))
    return str(folder)


@pytest.mark.parametrize("room", [False, True])
def test_the_large_model_is_the_default_only_with_room_and_an_adapter(tmp_path, monkeypatch, room):
    monkeypatch.setattr(lineup, "gpu_has_room", lambda: room)
    dream = put_adapter(tmp_path, "dream", "lab/dream")
    assert choose_model(tmp_path, None, None) == (DEFAULT_MODEL, "starter")
    assert choose_model(tmp_path, GPU_MODEL, None) == (GPU_MODEL, "none")
    llada = put_adapter(tmp_path, "llada", GPU_MODEL)
    expected = (GPU_MODEL, llada) if room else (DEFAULT_MODEL, "starter")
    assert choose_model(tmp_path, None, None) == expected
    assert choose_model(tmp_path, None, "starter") == (DEFAULT_MODEL, "starter")
    assert choose_model(tmp_path, None, llada) == (GPU_MODEL, llada)
    assert choose_model(tmp_path, "lab/dream", None) == ("lab/dream", dream)


@pytest.mark.parametrize("room", [False, True])
def test_a_gpu_that_runs_the_starter_shows_how_to_train_the_large_one(tmp_path, monkeypatch, room):
    monkeypatch.setattr(live, "gpu_has_room", lambda: room)
    tab = ProbeTab(EngineHost(None, "auto"), tmp_path, Line(), Rates())
    advice = tab._training_advice("starter")
    assert (f"train sft --model {GPU_MODEL}" in advice.get("commands", "")) == room
