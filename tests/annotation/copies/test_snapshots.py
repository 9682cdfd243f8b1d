"""Snapshots across wiped disks, and servers whose lives overlap."""

import random
import shutil
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from mock_hub import REPOSITORY, mock_hub
from preferring import fake_round
from studying import (
    SYSTEMS,
    FakeSystem,
    entry_for,
    make_study,
    next_pair,
    open_fake,
    rate,
    rows_of,
    wait_until,
    write_lines,
)

from graftlab import InputError
from graftlab.annotation.copies.backups import back_up, opened
from graftlab.annotation.copies.destinations import KEPT_OLDER, open_destination
from graftlab.annotation.copies.merging import merge
from graftlab.annotation.copies.snapshots import Snapshots
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.rating.joining import join
from graftlab.annotation.storage.commits import StoreError
from graftlab.annotation.storage.schema import Event, Pair, Rater, Rating, Study
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.planning import plan_study
from graftlab.cli import main
from graftlab.engine.canvas.items import Item
from graftlab.engine.model.adapter_names import home_adapters
from graftlab.webapp.runtime.durability import durability


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with mock_hub(monkeypatch, tmp_path / "cache") as hub:
        yield hub


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


@pytest.fixture
def boot(tmp_path, folder):
    """A server on a wiped disk, unless it is given a home."""
    numbers = count()

    @contextmanager
    def boot(place=folder, home=None, minutes=60):
        with Store(home or tmp_path / f"home-{next(numbers)}", create=True) as store:
            snapshots = Snapshots(store, open_destination(str(place)), minutes)
            with snapshots.kept():
                yield SimpleNamespace(store=store, snapshots=snapshots, home=store.home)

    return boot


def comments(server):
    return sorted(rating.comment for rating in rows_of(server.store, Rating))


@pytest.mark.parametrize("on_the_hub", [False, True])
def test_a_wiped_server_has_every_rating_and_link(boot, folder, hub, chance, on_the_hub):
    place = f"hf://datasets/{REPOSITORY}" if on_the_hub else folder
    with boot(place) as first:
        assert first.snapshots.destination.names() == []
        [token] = make_study(first.store, raters=1)
        first.snapshots.attempt()
        rate(first.store, token, chance, most=3)
        assert "in no snapshot yet: 3." in durability(first.store, first.snapshots)["text"]
        before = rows_of(first.store, Rating)
    names = first.snapshots.destination.names()
    assert len([name for name in names if name.startswith("current/")]) == 1
    with boot(place) as second:
        assert rows_of(second.store, Rating) == before
        assert rater_actions.history(second.store, token)["rated"]
    assert second.snapshots.destination.names() == names  # nothing changed


def hashes(home):
    return {name: adapter.hash for name, adapter in home_adapters(home).items()}


@pytest.mark.parametrize("on_the_hub", [False, True])
def test_a_wiped_server_has_its_rounds_and_each_is_sent_once(boot, folder, hub, on_the_hub):
    place = f"hf://datasets/{REPOSITORY}" if on_the_hub else folder
    with boot(place) as first:
        make_study(first.store, limit=1)
        fake_round(first.home, 1)
        first.snapshots.attempt()
        (first.home / "adapters").mkdir()
        fake_round(first.home, 2).rename(first.home / "adapters" / "my v1.2 é")
        (first.home / "rounds/round-1/preferences.jsonl").write_text("later")
    names = first.snapshots.destination.names()
    assert sum(name.startswith("adapters/") for name in names) == 2
    with boot(place) as second:
        assert hashes(second.home) == hashes(first.home) != {}
        assert (second.home / "rounds/round-1/preferences.jsonl").read_text() == "later"
        shutil.rmtree(second.home / "rounds")
    with boot(place, second.home) as third:
        assert list(hashes(third.home)) == ["adapters/my v1.2 é"]
    assert third.snapshots.destination.names()[:2] == names[:2]


def test_a_snapshot_that_is_restored_by_hand_brings_the_rounds_beside_it(boot, folder, tmp_path):
    with boot() as server:
        make_study(server.store, limit=1)
        fake_round(server.home, 1)
    [snapshot], laptop = folder.glob("current/*"), tmp_path / "laptop"
    assert main(["study", "restore", str(snapshot), "--home", str(laptop)]) == 0
    assert hashes(laptop) == hashes(server.home) != {}


def test_a_backup_brings_its_rounds_and_a_damaged_one_costs_no_rating(boot, folder, tmp_path):
    with Store(tmp_path / "laptop", create=True) as laptop, boot() as server:
        make_study(laptop, limit=1)
        for home, number in ((laptop.home, 1), (laptop.home, 2), (server.home, 1)):
            (fake_round(home, number) / "note").write_text(home.name)
        back_up(laptop, folder / "current" / "mine.db")
    next(folder.glob("adapters/*round-2*")).write_text("cut short")
    assert (server.home / "rounds/round-2/note").read_text() == "laptop"
    with boot() as later:
        assert (later.home / "rounds/round-1/note").read_text() == server.home.name
        assert (len(rows_of(later.store, Study)), "damaged" in later.snapshots.problem) == (1, True)


def test_snapshots_come_at_intervals_and_old_ones_go(boot, folder):
    with boot(minutes=0.002) as server:
        make_study(server.store, limit=1)
        wait_until(lambda: list(folder.glob("current/*.db")))
        for _ in range(KEPT_OLDER + 2):
            raters.invite(server.store, None, unnamed=1)
            server.snapshots.attempt()
    assert len(list(folder.glob("*/*"))) == KEPT_OLDER + 1


def test_an_empty_database_never_replaces_a_snapshot(boot, folder):
    with boot() as server:
        make_study(server.store, limit=1)
    [snapshot] = folder.glob("*/*")
    with boot() as server:
        lifecycle.delete_study(server.store, None)
    with boot() as server:
        server.store.path.unlink()
        server.snapshots.attempt()
        assert server.snapshots.problem
    assert list(folder.glob("*/*")) == [snapshot]


def test_a_server_that_cannot_restore_does_not_start(boot, folder, hub):
    with boot() as server:
        make_study(server.store, limit=1)
    [snapshot] = folder.glob("*/*")
    snapshot.write_bytes(snapshot.read_bytes()[:30_000])
    hub.dataset.private = False
    for place, message in [
        (folder, f"{snapshot}.*in its place"),
        (folder / "unmounted", "Mount it"),
        (f"hf://datasets/{REPOSITORY}", "is public"),
        ("hf://datasets/lab/mistyped", "HTTP 401"),
        ("s3://bucket", "Mount a bucket"),
    ]:
        with pytest.raises(InputError, match=message), boot(place):
            pytest.fail("It started.")
    assert (list(folder.glob("*/*")), hub.dataset.files) == ([snapshot], {})


def test_the_admin_is_told_what_a_restart_would_lose(boot, hub, chance, monkeypatch):
    with boot(f"hf://datasets/{REPOSITORY}") as server:
        rate(server.store, *make_study(server.store, raters=1), chance, most=2)
        hub.down = True
        server.snapshots.attempt()
        failing = durability(server.store, server.snapshots)
        assert (failing["safe"], failing["text"][-3:]) == (False, " 2.")
        hub.down = False
        server.snapshots.attempt()
        assert durability(server.store, server.snapshots)["safe"]
        assert durability(server.store, None) is None
        monkeypatch.setenv("SPACE_ID", "lab/space")
        assert "lose every study and rating" in durability(server.store, None)["text"]
    with boot() as server:
        assert "is on that disk too" in durability(server.store, server.snapshots)["text"]


def test_a_disk_that_lasts_is_not_rolled_back(boot):
    with boot() as server:
        make_study(server.store, "kept", limit=1)
        make_study(server.store, "deleted", limit=1)
    with Store(server.home) as store:
        lifecycle.delete_study(store, "deleted")
    with boot(home=server.home) as again:
        assert [study.name for study in rows_of(again.store, Study)] == ["kept"]


def test_a_backup_that_is_put_among_the_snapshots_is_taken_in(boot, folder, tmp_path):
    with Store(tmp_path / "laptop", create=True) as laptop, boot() as server:
        make_study(server.store, limit=1)
        [token] = make_study(laptop, raters=1)
        back_up(laptop, folder / "current" / "mine.db")
        server.snapshots.attempt()
        assert len(rows_of(server.store, Study)) == 2
        assert rater_actions.current(server.store, token)["stage"] == "instructions"


def test_what_the_old_server_took_after_the_new_one_started_is_kept(boot, chance):
    with boot() as old:
        one, two, erased = make_study(old.store, limit=10, raters=3, raters_per_pair=9)
        link = raters.set_link(old.store, None, None, active=True)
        [(edited, _)] = rate(old.store, one, chance, most=1, comment="before")
        rate(old.store, erased, chance, most=1, comment="erased")
        old.snapshots.attempt()
        with boot() as new:
            rater_actions.submit(old.store, one, entry_for(edited, chance, comment="edit"))
            rate(old.store, one, chance, most=2, comment="old")
            next_pair(new.store, one, chance)
            ann, bob = join(old.store, link, "Ann"), join(new.store, link, "Bob")
            rate(old.store, ann, chance, most=1, comment="ann")
            rate(new.store, bob, chance, most=1, comment="bob")
            rate(new.store, two, chance, most=1, comment="new")
            rate(old.store, erased, chance, most=1, comment="erased")
            raters.erase(new.store, None, "rater-3")
            raters.set_excluded(old.store, None, "rater-2", True)
            old.snapshots.attempt()
    with boot() as later:
        assert comments(later) == ["ann", "before", "bob", "edit", "new", "old", "old"]
        assert len(load_records(later.home).ratings) == 6
        everyone = rows_of(later.store, Rater)
        assert sorted(rater.name for rater in everyone[3:]) == ["Ann", "Bob"]
        assert [rater.excluded for rater in everyone[:2]] == [False, True]
        assert len(rate(later.store, one, chance)) == 7
        assert later.snapshots.unmerged == []


def test_ratings_of_other_outputs_are_set_aside_and_never_miscounted(boot, folder, chance):
    with boot() as old:
        create_study(old.store, plan_study("trial", systems=SYSTEMS, limit=3))
        [token] = raters.invite(old.store, None, unnamed=1).values()
        old.snapshots.attempt()
        with boot() as new:
            list(generate_outputs(old.store, None, open_fake))
            rate(old.store, token, chance)
            differing = generate_outputs(
                new.store, None, lambda s: FakeSystem(f"{s.name}!", **s.options)
            )
            assert [next(differing), next(differing)] == [(0, 3), (1, 3)]
            back_up(old.store, folder / "current" / "old.db")
            new.snapshots.attempt()
            assert len(load_records(new.home).ratings) == 2
            assert "unmerged/old.db" in durability(new.store, new.snapshots)["text"]


@pytest.mark.parametrize("seed", range(6))
def test_a_merge_has_each_rater_s_items_and_a_repeat_changes_nothing(boot, seed):
    chance = random.Random(seed)

    def work(server):
        for token in chance.choices(tokens, k=8):
            if pair := next_pair(server.store, token, chance).get("pair"):
                action = chance.choice(
                    [
                        rater_actions.submit,
                        rater_actions.submit,
                        rater_actions.skip,
                        rater_actions.save_draft,
                    ]
                )
                action(server.store, token, entry_for(pair, chance))

    def rated(server):
        ratings = load_records(server.home).ratings
        return {(r.rater.label, r.pair.item): (r.pair.id, r.first_scores) for r in ratings}

    with boot() as old:
        tokens = make_study(old.store, systems=(*SYSTEMS, "c:seed=1"), raters=4)
        work(old)
        old.snapshots.attempt()
        with boot() as new:
            work(old)
            work(new)
            theirs, ours = rated(old), rated(new)
            unplaced = merge(new.store, old.store)
            merged = rated(new)
            assert merged.keys() == theirs.keys() | ours.keys()
            assert all(merged[key] in (theirs.get(key), ours.get(key)) for key in merged)
            assert unplaced <= sum(merged[key] != theirs[key] for key in theirs)
            state = [rows_of(new.store, table) for table in (Rating, Pair)]
            assert merge(new.store, old.store) == unplaced
            assert [rows_of(new.store, table) for table in (Rating, Pair)] == state


def test_no_rating_gets_a_receipt_after_the_last_snapshot(boot, chance):
    with boot() as server:
        [token] = make_study(server.store, raters=1)
        entry = entry_for(next_pair(server.store, token, chance)["pair"], chance)
    with pytest.raises(StoreError, match="stopping"):
        rater_actions.submit(server.store, token, entry)


def test_a_backup_that_was_brought_in_is_never_taken_for_the_newest(boot, folder, tmp_path, chance):
    with Store(tmp_path / "laptop", create=True) as laptop:
        [token] = make_study(laptop, raters=1)
        back_up(laptop, folder / "current/prepared.db")
        with boot() as server:
            rate(server.store, token, chance, most=2)
            make_study(laptop, "second", limit=1)
            back_up(laptop, folder / "current/prepared.db")
            server.snapshots.attempt()
            rate(server.store, token, chance, most=1)
    next(folder.glob("current/*")).unlink()
    with boot() as server:
        assert (len(comments(server)), len(rows_of(server.store, Study))) == (2, 2)


def test_a_new_database_in_an_old_home_takes_the_snapshot_in(boot, chance):
    with boot() as server:
        rate(server.store, *make_study(server.store, raters=1), chance, most=2)
    for file in server.home.glob("graftlab.db*"):
        file.unlink()
    with Store(server.home, create=True) as store:
        make_study(store, "new", limit=1)
    with boot(home=server.home) as again:
        assert len(comments(again)) == 2


@pytest.fixture
def live(tmp_path):
    with Store(tmp_path / "live", create=True) as store:
        yield store


def test_an_import_of_a_study_is_another_study(live, tmp_path, chance):
    rate(live, *make_study(live, raters=1), chance)
    export_study(live, None, tmp_path / "export", "csv")
    with Store(tmp_path / "laptop", create=True) as laptop:
        import_study(laptop, tmp_path / "export")
        merge(live, laptop)
        merge(live, laptop)
    assert [study.name for study in rows_of(live, Study)] == ["trial", "trial (2)"]
    assert len(load_records(live.home, "trial").ratings) == 8


def test_a_later_change_undoes_no_other_setting_and_no_unblinding(live):
    make_study(live, raters=2)
    lifecycle.set_closed(live, None, True)
    with opened(back_up(live)) as other:
        raters.set_excluded(live, None, "rater-1", True)
        raters.set_link(live, None, "rater-1", active=False)
        lifecycle.unblind(live, None)
        lifecycle.set_closed(other, None, False)
        renewed = raters.set_link(other, None, "rater-2", active=True)
        merge(live, other)
        merge(other, live)
        for store in (live, other):
            first = rows_of(store, Rater)[0]
            assert (first.excluded, first.token_hash) == (True, None)
            assert rater_actions.current(store, renewed)["stage"] == "closed"
            assert rows_of(store, Study)[0].unblinded_at


def test_a_merge_keeps_each_rater_apart_in_the_log_and_the_erased_erased(live, chance):
    make_study(live)
    link = raters.set_link(live, None, None, active=True)
    with opened(back_up(live)) as other:
        for store, name in ((live, "Ann"), (other, "Bob")):
            join(store, link, name)
            rate(store, join(store, link, participant="both"), chance, most=1)
        raters.set_excluded(other, None, "Bob", True)
        merge(live, other)
        raters.erase(live, None, "both")
        merge(live, other)
    assert [rater.known_as for rater in rows_of(live, Rater)] == ["Ann", "rater-2", "Bob"]
    assert [e.action for e in rows_of(live, Event) if "Excl" in e.action] == ["Excluded rater-3"]
    assert rows_of(live, Rating) == []


def test_a_merge_brings_generated_outputs_and_a_locked_conflict_score(live, tmp_path, chance):
    items = [Item(key, "A poem?", "{4}<style>serene</style>{4}") for key in "ab"]
    outputs = write_lines(tmp_path / "o", ({"id": key, "text": "[[ANCHOR]] So."} for key in "ab"))
    create_study(live, plan_study("trial", items, systems=SYSTEMS[:1], outputs=[("out", outputs)]))
    [token] = raters.invite(live, None, unnamed=1).values()
    with opened(back_up(live)) as other:
        list(generate_outputs(other, None, open_fake))
        rate(other, token, chance, most=1)
        assert merge(live, other) == 0
        entry = entry_for(next_pair(other, token, chance)["pair"], chance)
        merge(live, other)
    assert rater_actions.submit(live, token, entry)["progress"]["done"] == 2
