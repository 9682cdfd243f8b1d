"""Adapters to the Hub and back, against a mock of it."""

import pytest
from mock_hub import Repository, mock_hub
from preferring import fake_round

from graftlab import InputError
from graftlab.annotation.copies.pushing import push_adapter
from graftlab.annotation.study.system_notation import parse_system, with_adapters
from graftlab.cli import main
from graftlab.engine.model import adapter_names
from graftlab.engine.model.adapter_names import FILES, RECORD, adapter_at, find_adapter


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with mock_hub(monkeypatch, tmp_path / "cache") as hub:
        yield hub


def test_a_round_goes_without_its_preferences_and_a_study_keeps_its_version(hub, tmp_path, capsys):
    first, second = (fake_round(tmp_path, number, model="lab/model") for number in (1, 2))
    (first / "preferences.jsonl").write_text("private")
    assert main(["push", "round-1", "lab/graft", "--home", str(tmp_path)]) == 0
    pushed = hub.repositories["lab/graft"]
    assert (pushed.private, set(pushed.files)) == (True, {*FILES, "README.md"})
    [system] = with_adapters([parse_system("mine:adapter=lab/graft")], None, tmp_path)
    assert (system.adapter, system.model) == (capsys.readouterr().out.strip(), "lab/model")

    (second / RECORD).unlink()
    push_adapter(adapter_at(second), "lab/graft")
    adapter_names._download.cache_clear()  # as in a later process
    latest = find_adapter("lab/graft", "lab/model")
    assert (latest.hash, latest.read_record()) == (adapter_at(second).hash, None)
    assert (system.adapter_name.hash, latest.short_name) == (adapter_at(first).hash, "graft")

    assert main(["space", str(tmp_path / "space"), "--adapter", "lab/graft"]) == 0
    assert f"--adapter={latest.recipe_name}" in (tmp_path / "space/app.py").read_text()
    assert not (tmp_path / "space/adapters").exists()


def test_an_adapter_from_the_hub_writes_what_its_folder_does(tiny_engine, tiny_adapter):
    push_adapter(adapter_at(tiny_adapter), "lab/tiny", public=True)
    texts = [tiny_engine.generate("Why?", "{6}", a).text for a in ("lab/tiny", tiny_adapter, None)]
    assert texts[0] == texts[1] != texts[2]


def test_a_push_that_could_do_harm_is_refused(hub, tmp_path):
    adapter = adapter_at(fake_round(tmp_path, 1))
    hub.repositories["lab/open"] = Repository(private=False)
    hub.repositories["lab/whole"] = Repository(files={"config.json": b"{}"})
    for name, words in [("lab/open", "--public"), ("lab/whole", "whole model"), ("x", "OWNER/")]:
        with pytest.raises(InputError, match=words):
            push_adapter(adapter, name)
    hub.down = True
    with pytest.raises(InputError, match=r"HTTP 401.*HF_TOKEN"):
        push_adapter(adapter, "lab/new")
    assert not any(repository.versions for repository in hub.repositories.values())


def test_a_mistyped_path_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for name in ("runs/absent", "adapters/absent", "./lab/absent"):
        assert find_adapter(name, "lab/model").hash is None
    with pytest.raises(InputError, match="no adapter at lab/absent, here or on the Hub"):
        find_adapter("lab/absent", "lab/model")
