"""What only PostgreSQL has. The store's other tests run on both engines."""

import math

import pytest
from postgres_server import PASSWORD
from studying import entry_for, make_study, next_pair, rate, rows_of

from graftlab import InputError
from graftlab.annotation.copies.backups import restore
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.storage.postgres import VARIABLE
from graftlab.annotation.storage.schema import Rating, StudyItem
from graftlab.annotation.storage.store import Store, StoreError
from graftlab.annotation.study import lifecycle
from graftlab.cli import main
from graftlab.engine.canvas.items import Item


@pytest.fixture
def url(postgres, monkeypatch):
    monkeypatch.setenv(VARIABLE, url := postgres.new_database())
    return url


def test_a_move_keeps_links_drafts_and_every_figure(url, tmp_path, chance, capsys, monkeypatch):
    def run(*words, status=0):
        assert main([*words, "--home", str(tmp_path)]) == status
        return "".join(capsys.readouterr())

    with Store(tmp_path, create=True, local=True) as file:
        make_study(file, "stays", limit=2)
        *tokens, last = make_study(file, limit=12, raters=3)
        for token in tokens:
            rate(file, token, chance)
        entry = entry_for(next_pair(file, last, chance)["pair"], chance, comment="half done")
        rater_actions.save_draft(file, last, entry)
        assert "study move" in run("study", "list", status=2)
        run("study", "move", "trial")
        with pytest.raises(raters.AccessError):  # a server left on the file strands no rating
            rater_actions.submit(file, last, entry)
    with Store(tmp_path) as server:
        assert rater_actions.current(server, last)["pair"]["draft"] == entry.model_dump()
        assert len(rate(server, last, chance)) == 12
        lifecycle.set_closed(server, None, True)
        lifecycle.unblind(server, None)

    figures = [("agreement", "--study", "trial", "--json")]
    figures += [("study", "report", "trial", "--no-scorers", "--format", "json")]
    on_postgres = [run(*command) for command in figures]
    run("study", "move", "--to", "sqlite")
    monkeypatch.delenv(VARIABLE)
    assert [run(*command) for command in figures] == on_postgres
    assert VARIABLE in run("study", "move", "trial", status=2)

    monkeypatch.setenv(VARIABLE, url)
    restore(tmp_path, min(tmp_path.glob("backups/*before-move.db")))
    assert "already has stays" in run("study", "move", "stays", status=2)
    with Store(tmp_path, local=True) as file, file.read() as session:
        assert lifecycle.study_names(session) == ["stays", "trial"]


def test_ratings_outlive_a_crash_of_the_server(url, postgres, tmp_path, chance):
    with Store(tmp_path, create=True) as store:
        [token] = make_study(store, raters=1)
        rate(store, token, chance, most=3)
        postgres.crash()
        try:
            with pytest.raises(StoreError):
                rater_actions.current(store, token)
        finally:
            postgres.start()
        assert len(rate(store, token, chance)) == 5
        assert len(rows_of(store, Rating)) == 8


def test_an_item_s_own_fields_may_hold_what_json_lacks(url, tmp_path):
    extra = {"score": math.nan, "raw": "\0 \ud800"}
    with Store(tmp_path, create=True) as store:
        make_study(store, items=[Item("odd", "Why?", "{4}", extra)])
        assert rows_of(store, StudyItem)[0].extra == extra | {"score": None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda url: url.replace("postgresql", "mysql"), "Write GRAFTLAB_DATABASE_URL as"),
        (lambda url: url.replace("://", " "), "Write GRAFTLAB_DATABASE_URL as"),
        (lambda url: url.replace(PASSWORD, f"at@{PASSWORD}"), "%40"),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}2"), "authentication failed"),
        (lambda url: f"{url}_mistyped", "does not exist"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(
    url, change, message, monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv(VARIABLE, change(url))
    assert main(["study", "list", "--home", str(tmp_path)]) == 2
    said = capsys.readouterr().err
    assert message in said
    assert PASSWORD not in said


def test_a_database_that_does_not_suit_is_left_alone(url, postgres, tmp_path, monkeypatch):
    with Store(tmp_path, create=True) as store, store.write() as session:
        session.connection().exec_driver_sql("DROP TABLE rating")
    with pytest.raises(InputError, match="another program's tables"):
        Store(tmp_path, create=True)
    monkeypatch.setenv(VARIABLE, postgres.new_database("ENCODING LATIN1 TEMPLATE template0"))
    with pytest.raises(InputError, match="not in UTF-8"):
        Store(tmp_path, create=True)
