"""Migrations, durability and backups."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from studying import entry_for, make_study, next_pair, rate, rows_of, wait_until

from graftlab import InputError
from graftlab.annotation.copies.backups import back_up, opened, restore
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.storage.schema import (
    Event,
    Rater,
    Rating,
    SavedItem,
    Stored,
    StudyItem,
)
from graftlab.annotation.storage.sqlite import schema_version
from graftlab.annotation.storage.store import Store, StoreError
from graftlab.annotation.storage.upgrades import SCHEMA_VERSION
from graftlab.annotation.study.loading import load_records
from graftlab.cli import main


def saved(key):
    return SavedItem(key=key, prompt="Why?", canvas="{1}")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_migrations_build_the_schema(store):
    with store.read() as session:
        context = MigrationContext.configure(session.connection())
        assert context.get_current_revision() == str(SCHEMA_VERSION)
        assert compare_metadata(context, Stored.metadata) == []


def test_a_version_1_database_still_opens(tmp_path, chance):
    with closing(sqlite3.connect(tmp_path / "graftlab.db")) as database:
        database.executescript(Path(__file__).with_name("schema_1.sql").read_text("utf-8"))
        database.executescript(
            "UPDATE rater SET label = 'Ann'; UPDATE event SET action = 'Included Ann' WHERE id = 1"
        )
    [rating] = load_records(tmp_path).ratings
    assert (rating.pair.level, rating.conflict, rating.choice) == ("L2", (1, 2, 3), "tie")
    assert rating.first_scores == (0, 1, 2, 3, 4, 5, 6, 7, 0, 1)
    assert (schema_version(tmp_path / "graftlab.db"), rating.pair.sample) == (
        SCHEMA_VERSION,
        "random",
    )
    assert [schema_version(copy) for copy in tmp_path.glob("backups/*.db")] == [1]
    with Store(tmp_path) as store:
        assert [(r.label, r.name) for r in rows_of(store, Rater)] == [("rater-1", "Ann")]
        event = rows_of(store, Event)[0]
        assert (event.action, event.kind, event.subject) == (
            "Included rater-1",
            "included",
            "rater-1",
        )
        assert len(rate(store, *raters.invite(store, None, unnamed=1).values(), chance)) == 1


def test_a_newer_database_is_left_alone(store):
    with store.write() as session:
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(InputError, match=r"schema version 99.*Upgrade graftlab"):
        Store(store.home)


def test_a_foreign_file_or_a_mistyped_home_is_left_alone(tmp_path):
    (tmp_path / "graftlab.db").write_text("Not a database at all.")
    with pytest.raises(InputError, match="cannot be opened"):
        Store(tmp_path)
    with pytest.raises(InputError, match="no studies in"):
        Store(tmp_path / "mistyped")
    assert not (tmp_path / "mistyped").exists()


def share_a_commit(store, second_writer):
    """The first writer finishes only once the second waits. Returns the first one's failure."""
    inside = threading.Event()

    def first_writer():
        with store.write() as session:
            session.add(saved("first"))
            inside.set()
            wait_until(lambda: store._commits._waiting)

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(first_writer)
        inside.wait()
        with pytest.raises((InputError, StoreError)), store.write() as session:
            second_writer(session)
        return first.exception()


def test_a_refused_write_does_not_undo_another_s(store):
    def refused(session):
        assert rows_of(store, SavedItem) == []  # the first is waiting for this commit
        session.add(saved("second"))
        session.flush()
        raise InputError("No.")

    assert share_a_commit(store, refused) is None
    assert [item.key for item in rows_of(store, SavedItem)] == ["first"]


def test_a_full_disk_or_a_lost_connection_gives_nobody_a_receipt(store):
    def fail(session):
        end = "SELECT pg_terminate_backend(pg_backend_pid())"
        session.connection().exec_driver_sql(end if store.url else "PRAGMA max_page_count=1")
        session.add(saved("x" * 100_000))

    assert isinstance(share_a_commit(store, fail), StoreError)
    with store.write() as session:
        session.add(saved("later"))
    assert [item.key for item in rows_of(store, SavedItem)] == ["later"]


def test_backup_and_restore_under_a_running_server(store, chance):
    [token] = make_study(store, limit=30, raters=1)
    rate(store, token, chance, most=3)
    with ThreadPoolExecutor(1) as pool:
        rating = pool.submit(rate, store, token, chance, most=15)
        backup = back_up(store)
        rating.result()
    stale = entry_for(rate(store, token, chance, most=2)[-1][0], chance)
    kept = restore(store.home, backup)
    assert 3 <= len(rows_of(store, Rating)) <= 18
    with pytest.raises(InputError, match="no longer yours"):
        rater_actions.submit(store, token, stale)
    rate(store, token, chance)
    assert len(rows_of(store, Rating)) == 30
    restore(store.home, kept)
    assert len(rows_of(store, Rating)) == 20
    assert token.encode() not in backup.read_bytes()
    with pytest.raises(InputError, match="already exists"):
        back_up(store, backup)


def test_restores_under_24_writing_raters_lose_no_acknowledged_rating(store, chance):
    tokens = make_study(store, limit=4, raters=24, kind="preference", raters_per_pair=24)
    entries = [entry_for(next_pair(store, token, chance)["pair"], chance) for token in tokens]
    backup, acknowledged, stop = back_up(store), [], threading.Event()

    def keep_saving(token, entry):
        for number in count():
            if stop.wait(0.15):
                return
            comment = f"{entry.key} {number}"
            form = rater_actions.RatingForm(key=entry.key, choice=entry.choice, comment=comment)
            rater_actions.submit(store, token, form)
            acknowledged.append(form.comment)

    with ThreadPoolExecutor(24) as pool:
        writers = [pool.submit(keep_saving, *rater) for rater in zip(tokens, entries, strict=True)]
        try:
            kept = []
            for _ in range(3):
                wanted = len(acknowledged) + 24
                wait_until(lambda wanted=wanted: len(acknowledged) >= wanted)
                kept.append(restore(store.home, backup))
        finally:
            stop.set()
    assert [writer.exception() for writer in writers] == [None] * 24
    found = {rating.comment for rating in rows_of(store, Rating)}
    for file in kept:
        with opened(file) as copy:
            found |= {rating.comment for rating in rows_of(copy, Rating)}
    assert set(acknowledged) == found


def test_a_backup_replaces_the_database_of_a_later_release(tmp_path):
    with Store(tmp_path, create=True) as store:
        make_study(store)
        backup = back_up(store)
        with store.write() as session:
            session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(InputError, match="schema version 99"):
        schema_version(restore(tmp_path, backup))
    assert len(load_records(tmp_path).pairs) == 8


def test_a_damaged_backup_is_refused_and_a_damaged_home_is_mended(store, tmp_path, monkeypatch):
    make_study(store)
    whole = back_up(store)
    for damaged in (b"", b"text", whole.read_bytes()[:20_000]):
        (tmp_path / "graftlab.db").write_bytes(damaged)
        with pytest.raises(InputError):
            restore(store.home, tmp_path / "graftlab.db")
    assert len(rows_of(store, StudyItem)) == 8
    monkeypatch.delenv("GRAFTLAB_DATABASE_URL", raising=False)
    assert restore(tmp_path, whole).read_bytes() == damaged
    assert len(load_records(tmp_path).pairs) == 8


def test_a_read_only_home_is_listed_and_backed_up_and_left_as_it_is(tmp_path, monkeypatch, capsys):
    home = tmp_path / "home"
    home.mkdir()
    with closing(sqlite3.connect(home / "graftlab.db")) as database:
        database.executescript(Path(__file__).with_name("schema_1.sql").read_text("utf-8"))
        database.execute("PRAGMA journal_mode=WAL")
    before, access = contents(home), os.access
    # Permissions do not bind the root user, whom containers run as.
    monkeypatch.setattr(
        os, "access", lambda path, mode, **more: path != home and access(path, mode, **more)
    )
    for action in (["list"], ["backup", str(tmp_path / "copy.db")]):
        assert main(["study", *action, "--home", str(home)]) == 0
    for action in ("backup", "close"):
        assert main(["study", action, "--home", str(home)]) == 2
        assert "is read-only" in capsys.readouterr().err
    assert contents(home) == before
    restore(tmp_path / "elsewhere", tmp_path / "copy.db")
    assert len(load_records(tmp_path / "elsewhere").ratings) == 1
