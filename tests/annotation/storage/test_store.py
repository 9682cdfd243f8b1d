"""Migrations, durability, backups and exports."""

import csv
import json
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
from hypothesis import given
from hypothesis import strategies as st
from studying import entry_for, exercises, make_study, next_pair, rate, rows_of, wait_until

from graftlab import InputError
from graftlab.annotation.copies.backups import back_up, opened, restore
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.exports.table_files import columns_of, read_rows, write_rows
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.storage.schema import (
    Event,
    Rater,
    Rating,
    SavedItem,
    Stored,
    Study,
    StudyItem,
)
from graftlab.annotation.storage.sqlite import schema_version
from graftlab.annotation.storage.store import Store, StoreError
from graftlab.annotation.storage.upgrades import SCHEMA_VERSION
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.answers import storable
from graftlab.annotation.study.loading import load_records
from graftlab.cli import main

AWKWARD = "=HYPERLINK(\"x\"), 'quoted';\r\n蜂 😀 \u2028 "


def saved(key):
    return SavedItem(key=key, prompt="Why?", canvas="{1}")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture
def rated(store, tmp_path, chance):
    """A study with an edit, a skip, a draft, practice, checks and an exclusion."""
    make_study(store, "earlier", limit=2)
    files = {name: exercises(tmp_path / name, 1) for name in ("practice", "checks")}
    tokens = make_study(store, raters=3, instructions="-5 is no score", **files)
    pair, _ = rate(store, tokens[0], chance, comment=AWKWARD, seconds=0.04)[-1]
    rater_actions.submit(store, tokens[0], entry_for(pair, chance, flagged=True))
    rate(store, tokens[1], chance, most=4)
    rater_actions.skip(
        store, tokens[1], entry_for(next_pair(store, tokens[1], chance)["pair"], chance)
    )
    rater_actions.save_draft(
        store, tokens[2], entry_for(next_pair(store, tokens[2], chance)["pair"], chance)
    )
    raters.set_excluded(store, "trial", "rater-2", True)
    return tokens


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
            form = entry.model_copy(update={"comment": f"{entry.key} {number}"})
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


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_comes_back_without_loss(store, rated, tmp_path, format):
    lifecycle.set_closed(store, "trial", True)
    lifecycle.unblind(store, "trial")
    export_study(store, "trial", tmp_path / "one", format)
    with Store(tmp_path / "elsewhere", create=True, local=True) as other:
        assert import_study(other, tmp_path / "one") == "trial"
        export_study(other, None, tmp_path / "two", format)
        apart = {"id", "study_id", "assignment_id", "key"}
        for table, skipped in ((Rating, 0), (StudyItem, 2), (Study, 1)):
            before, after = rows_of(store, table)[skipped:], rows_of(other, table)
            assert [r.model_dump(exclude=apart) for r in after] == [
                r.model_dump(exclude=apart) for r in before
            ]
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert b"hash-of-zephyrine" in contents(tmp_path / "one")[f"tables/system.{format}"]


def test_a_failed_export_leaves_nothing_in_the_way(store, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    make_study(store, limit=1)
    folder = tmp_path / "out"
    command = ["study", "export", "--home", str(store.home), "--output", str(folder)]
    with monkeypatch.context() as patch:
        patch.setattr("graftlab.annotation.feedback.preferences.export_preferences", fail)
        assert main(command) == 2
    assert not list(folder.iterdir())
    (folder / ".unfinished-export-killed").mkdir()
    assert main(command) == 0
    assert {path.name for path in folder.iterdir()} == {"ratings.csv", "tables"}
    assert main(command) == 2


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


def test_a_version_1_export_still_imports(store, rated, tmp_path):
    export_study(store, "trial", tmp_path / "out", "jsonl")
    (tmp_path / "out/tables/judgement.jsonl").unlink()
    for table, newer, older in (
        ("pair", ', "sample": "random"', ""),
        ("study", '"judgement": 0, ', ""),
        ("study", ', "consent": "", "pairs_per_rater": null', ""),
        ("rater", ', "consented_at": null, "erased_at": null', ""),
        ("rater", "rater-2", "Ann"),
        ("event", "rater-2", "Ann"),
        ("study", f'"schema_version": {SCHEMA_VERSION}', '"schema_version": 1'),
    ):
        path = tmp_path / f"out/tables/{table}.jsonl"
        assert newer in path.read_text()
        path.write_text(path.read_text().replace(newer, older))
    import_study(store, tmp_path / "out", "copy")
    assert [(r.label, r.name) for r in rows_of(store, Rater)][-2] == ("rater-2", "Ann")
    assert rows_of(store, Event)[-1].action == "Excluded rater-2"
    copy, original = (load_records(store.home, name) for name in ("copy", "trial"))
    assert [r.first_scores for r in copy.ratings] == [r.first_scores for r in original.ratings]


def test_a_blind_export_tells_no_system_seed_or_secret(store, rated, tmp_path, chance):
    export_study(store, "trial", tmp_path / "out", "csv")
    everything = b"".join(contents(tmp_path / "out").values()).decode()
    seeds = [str(item.seed) for item in rows_of(store, StudyItem)]
    for secret in ("zephyrine", "quillback", "temperature", "forwards", "_hash", *seeds, *rated):
        assert secret not in everything
    with (tmp_path / "out/ratings.csv").open(encoding="utf-8-sig", newline="") as file:
        sheet = list(csv.DictReader(file))
    assert len(sheet) == len(load_records(store.home, "trial").ratings)
    assert f"'{AWKWARD}" in {row["comment"] for row in sheet}
    assert {row["system_a"] for row in sheet} == {"S1", "S2"}

    with pytest.raises(InputError, match="already a study"):
        import_study(store, tmp_path / "out")
    import_study(store, tmp_path / "out", "copy")
    token = raters.set_link(store, "copy", "rater-3", active=True)
    assert rater_actions.current(store, token)["pair"]["draft"]
    assert len(rate(store, token, chance)) == 10


def test_the_sheet_shows_each_rating_as_it_was_entered(store, tmp_path, chance):
    done = rate(store, *make_study(store, raters=1), chance)
    export_study(store, None, tmp_path / "out", "jsonl")
    sheet = map(json.loads, (tmp_path / "out/ratings.jsonl").read_text().splitlines())
    for (pair, entry), row in zip(done, sheet, strict=True):
        assert row["text_b"] == "".join(part["text"] for part in pair["outputs"]["B"])
        assert {key: row[f"b_{key}"] for key in entry.scores["B"]} == entry.scores["B"]
        assert row["choice"] == entry.choice
        assert row["winner"] == row.get(f"system_{entry.choice.lower()}")


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("rating", lambda rows: rows.pop(), "cut off or edited"),
        ("rating", lambda rows: rows[2]["first_scores"].update(D1a=99), "rating 3: D1a"),
        ("rating", lambda rows: rows[0].update(choice="left"), "row 1, choice"),
        ("rating", lambda rows: rows[0].update(created_at="2026-01-01T10:00"), "created_at"),
        ("assignment", lambda rows: rows[0].update(pair_id=999), "missing pair"),
        ("assignment", lambda rows: rows[0].update(revision=7), "lost its rating"),
        ("pair", lambda rows: rows[-1].update(first_id=1), "not two systems' outputs"),
        ("rater", lambda rows: rows[0].update(label="rater-2"), "repeats a row"),
        ("study", lambda rows: rows[0].update(schema_version=99), "later release"),
    ],
)
def test_a_changed_export_is_refused_whole(store, rated, tmp_path, table, change, message):
    export_study(store, "trial", tmp_path / "out", "jsonl")
    path = tmp_path / f"out/tables/{table}.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    change(rows)
    path.write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=message):
        import_study(store, tmp_path / "out", "copy")
    assert len(rows_of(store, Study)) == 2


def test_a_table_that_a_spreadsheet_saved_again_reads_the_same(store, rated, tmp_path):
    export_study(store, "trial", tmp_path / "out", "csv")
    path = tmp_path / "out/tables/rating.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[0] |= {"seconds": "12,5", "flagged": "TRUE", "choice": " Tie "}
    rows[0]["created_at"] = "2026-01-01T17:30:00+05:30"
    with path.open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [["Ratings"], [], rows[0], *map(dict.values, rows)]
        )
    import_study(store, tmp_path / "out", "copy")
    first = rows_of(store, Rating)[len(rows)]
    assert (first.seconds, first.flagged, first.choice, first.comment) == (
        12.5,
        True,
        "tie",
        AWKWARD,
    )
    assert first.created_at.isoformat() == "2026-01-01T12:00:00+00:00"


@given(st.text(st.sampled_from("=+-@'\",;#\t\r\n a1\ufeff") | st.characters()).map(storable))
def test_any_text_survives_csv_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_rows(path, ["id", "comment"], [{"id": 1, "comment": text}])
    assert [row["comment"] for _, row in read_rows(path, columns_of("rating"))] == [text]
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not list(csv.reader(file))[1][1].lstrip().startswith(("=", "+", "-", "@"))
