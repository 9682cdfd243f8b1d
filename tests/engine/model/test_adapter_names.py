import json

import pytest
from preferring import fake_round

from graftlab import InputError
from graftlab.engine.model.adapter_names import (
    CONFIG,
    adapters_for,
    choose_adapter,
    find_adapter,
    implied_model,
    vanilla_adapter,
)
from graftlab.engine.model.families import DEFAULT_MODEL, SMALL_MODEL


@pytest.mark.parametrize("model", [DEFAULT_MODEL, SMALL_MODEL])
def test_the_starter_s_names_are_of_whichever_backbone_runs(tmp_path, model):
    at_hand = adapters_for(tmp_path, model)
    assert {adapter.trained_on for adapter in at_hand.values()} == {model}
    assert choose_adapter(None, model) == (model, at_hand["starter"])
    controls = [name for name, adapter in at_hand.items() if adapter.is_control]
    assert (controls or ["none"]) == [vanilla_adapter(model)]
    assert bool(controls) == (model == DEFAULT_MODEL)


@pytest.mark.parametrize(("width", "model"), [(768, SMALL_MODEL), (1024, DEFAULT_MODEL)])
def test_a_copy_of_a_backbone_takes_its_starter_when_asked(tmp_path, width, model):
    config = {"model_type": "modernbert", "hidden_size": width}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert find_adapter("starter", str(tmp_path)).trained_on == model
    assert choose_adapter(None, str(tmp_path))[1].folder is None


def test_the_control_is_refused_on_another_backbone():
    assert choose_adapter("starter-control", None)[0] == DEFAULT_MODEL
    with pytest.raises(InputError, match="does not fit"):
        find_adapter("starter-control", SMALL_MODEL)


def test_a_folder_here_comes_before_the_home_s_round_and_says_so(tmp_path, monkeypatch, caplog):
    own, other = (fake_round(tmp_path / home, 1) for home in ("home", "other"))
    assert find_adapter("round-1", "fake", tmp_path / "home").folder == own
    monkeypatch.chdir(other.parent)
    assert find_adapter("round-1", "fake", tmp_path / "home").recipe_name == str(other)
    assert str(own) in caplog.text


def test_an_adapter_whose_backbone_is_unknown_or_gone_is_tried_on_the_small_one(tmp_path):
    folder = fake_round(tmp_path, 1, model=str(tmp_path / "gone"))
    assert implied_model(["starter", "round-1"], tmp_path) == SMALL_MODEL
    (folder / CONFIG).write_text("{}")
    assert implied_model([str(folder)]) == SMALL_MODEL
    assert implied_model(["starter", "none", "nowhere"]) is None
