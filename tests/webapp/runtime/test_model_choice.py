import json

import pytest
from preferring import fake_round

from graftlab.engine.model.families import DEFAULT_MODEL, GPU_MODEL, SMALL_MODEL
from graftlab.webapp.routing.rates import Rates
from graftlab.webapp.runtime import model_choice
from graftlab.webapp.runtime.engine_host import EngineHost
from graftlab.webapp.runtime.hosting import gpu_seconds
from graftlab.webapp.runtime.model_choice import choose_model
from graftlab.webapp.runtime.model_queue import ModelQueue
from graftlab.webapp.tabs import live
from graftlab.webapp.tabs.probe import ProbeTab


@pytest.fixture(autouse=True)
def free_memory(monkeypatch):
    free = [8e9]
    monkeypatch.setattr(model_choice, "free_memory", lambda: free[0])
    return free


def put_adapter(home, name, model):
    (folder := home / "adapters" / name).mkdir(parents=True)
    (folder / "adapter_model.safetensors").touch()
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": model}))
    return str(folder)


@pytest.mark.parametrize("room", [False, True])
def test_the_gpu_model_is_the_default_only_with_room_and_an_adapter(tmp_path, monkeypatch, room):
    monkeypatch.setattr(model_choice, "gpu_has_room", lambda: room)
    dream = put_adapter(tmp_path, "dream", "lab/dream")
    assert choose_model(tmp_path, None, None)[:2] == (DEFAULT_MODEL, "starter")
    assert choose_model(tmp_path, GPU_MODEL, None)[:2] == (GPU_MODEL, "none")
    llada = put_adapter(tmp_path, "llada", GPU_MODEL)
    expected = (GPU_MODEL, llada) if room else (DEFAULT_MODEL, "starter")
    assert choose_model(tmp_path, None, None)[:2] == expected
    assert choose_model(tmp_path, None, "starter")[:2] == (DEFAULT_MODEL, "starter")
    assert choose_model(tmp_path, None, llada)[:2] == (GPU_MODEL, llada)
    assert choose_model(tmp_path, "lab/dream", None)[:2] == ("lab/dream", dream)


@pytest.mark.parametrize("room", [False, True])
def test_a_gpu_that_runs_the_starter_shows_how_to_train_the_gpu_model(tmp_path, monkeypatch, room):
    monkeypatch.setattr(live, "gpu_has_room", lambda: room)
    tab = ProbeTab(EngineHost(None, "auto"), tmp_path, ModelQueue(), Rates())
    advice = tab._training_advice("starter")
    assert (f"train graft --model {GPU_MODEL}" in advice.get("commands", "")) == room


def test_the_home_s_own_graft_comes_before_the_starter_and_brings_its_model(tmp_path, monkeypatch):
    monkeypatch.setattr(model_choice, "gpu_has_room", lambda: True)
    own = put_adapter(tmp_path, "graft-ModernBERT-base", SMALL_MODEL)
    assert choose_model(tmp_path, None, None)[:2] == (SMALL_MODEL, own)
    dream = put_adapter(tmp_path, "graft-dream", "lab/dream")
    assert choose_model(tmp_path, None, None)[:2] == ("lab/dream", dream)


def test_a_run_asks_for_the_quota_that_its_canvas_needs():
    short, long = (gpu_seconds(DEFAULT_MODEL, f"{{{n}}}Bees.{{{n}}}") for n in (24, 240))
    assert short < 10 < long < gpu_seconds(GPU_MODEL, "{240}Bees.{240}")
    assert 1.5 * gpu_seconds(GPU_MODEL, "{1000}", passes=9) <= 120


def test_where_memory_is_short_the_small_model_runs_and_says_so(tmp_path, free_memory, caplog):
    assert choose_model(tmp_path, None, None).notice is None
    free_memory[0] = 2.4e9
    model, adapter, notice = choose_model(tmp_path, None, None)
    assert (model, adapter) == (SMALL_MODEL, "starter")
    assert "2.4 GB was free" in notice and notice in caplog.text
    assert EngineHost(model, "auto", adapter, notice=notice).status()["notice"] == notice
    assert choose_model(tmp_path, None, "starter-sft")[:2] == (SMALL_MODEL, "starter-sft")
    assert choose_model(tmp_path, DEFAULT_MODEL, None) == (DEFAULT_MODEL, "starter", None)


def test_the_app_stays_on_the_backbone_of_the_home_s_latest_adapter(tmp_path):
    put_adapter(tmp_path, "mine", SMALL_MODEL)
    assert choose_model(tmp_path, None, None) == (SMALL_MODEL, "starter", None)
    fake_round(tmp_path, 1, model=DEFAULT_MODEL)
    assert choose_model(tmp_path, None, None).model == DEFAULT_MODEL
    assert choose_model(tmp_path, None, "adapters/mine").model == SMALL_MODEL
