"""The install without the libraries for models."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from graftlab import InputError
from graftlab.engine.common.installed import FOR_MODELS, FOR_TRAINING, needing_models
from graftlab.engine.system_specs import EngineSpec
from graftlab.webapp.runtime.model_choice import choose_host

ROOT = Path(__file__).resolve().parents[2]


def test_its_list_is_the_project_s_without_the_libraries_for_models():
    whole = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    light = (ROOT / "requirements-light.txt").read_text().splitlines()
    assert {line for line in light if not line.startswith("#")} == {
        line for line in whole if Requirement(line).name not in FOR_MODELS | FOR_TRAINING
    }


def test_it_serves_without_a_model_and_says_how_to_get_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert choose_host(tmp_path, EngineSpec(), None) is None
    assert "pip install ." in caplog.text
    with pytest.raises(InputError, match="light install"):
        choose_host(tmp_path, EngineSpec("lab/model"), None)
    with pytest.raises(InputError, match=r"needs torch.*pip install \."), needing_models():
        import torch  # noqa: F401
