"""A home's rounds go with its backup, and its studies go on wherever it is put."""

import sqlite3
from contextlib import closing

import pytest
from preferring import fake_round
from studying import FakeSystem, make_study, rows_of

from graftlab import InputError
from graftlab.annotation.copies import adapter_files
from graftlab.annotation.copies.backups import back_up, restore
from graftlab.annotation.rounds import list_rounds
from graftlab.annotation.storage.schema import Pair, Study
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.planning import plan_study
from graftlab.engine.model.adapter_names import WEIGHTS


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def open_with_weights(spec):
    system, adapter = FakeSystem(spec.name), spec.adapter_name.checked()
    system.provenance = lambda: {"adapter": adapter.name, "adapter_hash": adapter.hash}
    return system


def test_a_backup_holds_the_rounds_and_a_restore_destroys_none(store, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter_files, "_PART_BYTES", 7)
    for number in (1, 2):
        fake_round(store.home, number)
    (store.home / "adapters").mkdir()
    (store.home / "rounds/round-2").rename(store.home / "adapters/mine")
    backup, elsewhere = back_up(store), tmp_path / "elsewhere"
    restore(elsewhere, backup)
    for folder in ("rounds", "adapters"):
        assert files(elsewhere / folder) == files(store.home / folder) != {}

    fake_round(elsewhere, 2)
    (elsewhere / "rounds/round-1" / WEIGHTS).write_bytes(b"trained again")
    restore(elsewhere, backup)
    first, _ = list_rounds(elsewhere)
    assert first.adapter.hash == list_rounds(store.home)[0].adapter.hash
    assert [kept.read_bytes() for kept in elsewhere.glob(f"backups/**/{WEIGHTS}")] == [
        b"trained again"
    ]


def test_a_backup_writes_nothing_but_adapters(tmp_path):
    with Store(tmp_path / "home", create=True) as store:
        backup = back_up(store)
        make_study(store, limit=1)
        with closing(sqlite3.connect(backup)) as database, database:
            database.execute("INSERT INTO home_file VALUES ('rounds/../admin-secret', x'41')")
        with pytest.raises(InputError, match="no adapter's file"):
            restore(store.home, backup)
        assert len(rows_of(store, Study)) == 1
    assert not list(tmp_path.rglob("admin-secret"))


@pytest.mark.parametrize("try_out", [open_with_weights, None])
def test_a_study_resumes_in_a_moved_home(tmp_path, try_out):
    home = tmp_path / "home"
    fake_round(home, 1)
    with Store(home, create=True) as store:
        plan = plan_study("s", systems=["round-1", "none"], home=home, limit=2)
        create_study(store, plan, try_out)
    with Store(home.rename(tmp_path / "moved")) as store:
        list(generate_outputs(store, "s", open_with_weights))
        assert len(rows_of(store, Pair)) == 2
