"""The JSON calls, as any client meets them."""

import base64
import shlex
import threading

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from studying import FakeHost, FakeSystem, make_study, wait_until

from graftlab import InputError
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.planning import plan_study
from graftlab.annotation.study.saved_items import save_item
from graftlab.cli import build_parser
from graftlab.engine.canvas.items import Item
from graftlab.webapp.routing.rates import Rates
from graftlab.webapp.routing.secret import admin_secret
from graftlab.webapp.runtime.jobs import GenerationJobs
from graftlab.webapp.tabs.admin import admin_route
from graftlab.webapp.tabs.annotate import annotate_routes
from graftlab.webapp.tabs.page_assets import ASSETS

SAMPLES = ASSETS / "admin" / "samples"
FORM = {"name": "new", "kind": "rubric", "purpose": "collect", "raters_per_pair": 2}


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield store


def caller(store, host, /, address="127.0.0.1", **sent):
    jobs, rates = GenerationJobs(store, host), Rates()
    app = FastAPI(routes=[*annotate_routes(jobs, rates), admin_route(jobs, rates, None)])
    client = TestClient(app, "http://127.0.0.1", headers=sent, client=(address, 1))

    def call(path, token=None, file=None, **fields):
        bearer = admin_secret(store.home)[0] if token is None else token
        headers = {"Authorization": f"Bearer {bearer}"}
        if file is not None:
            headers["Content-Type"] = "application/octet-stream"
            return client.post(f"/api/{path}", content=file, params=fields, headers=headers)
        return client.post(f"/api/{path}", json=fields, headers=headers)

    return call


def test_no_admin_call_works_without_the_secret(store):
    call = caller(store, None)
    [token] = make_study(store, raters=1)
    for action in (
        "home",
        "overview",
        "export",
        "results",
        "unblind",
        "delete",
        "roster",
        "erase",
        "item",
        "download-backup",
        "restore",
        "train",
        "no-such",
    ):
        for wrong in ("", token, admin_secret(store.home)[0][:-1]):
            assert call(f"admin/{action}", wrong, name="trial").status_code == 403
    assert call("admin/overview", name="trial").status_code == 200
    for action in ("results", "case-list", "methods"):
        assert "still blind" in call(f"admin/{action}", name="trial").json()["error"]
    assert call("admin/export", name="trial", format="csv", release=True).status_code == 400
    assert (store.home / "admin-secret").stat().st_mode & 0o077 == 0


def test_a_study_is_closed_reopened_and_deleted(store):
    call = caller(store, None)
    make_study(store, limit=1)
    for closed, state in ((True, "closed"), (False, "open")):
        assert call("admin/close", name="trial", closed=closed).json() is None
        assert call("admin/status", name="trial").json()["state"] == state
    assert call("admin/delete", name="trial").json() is None
    assert call("admin/home").json()["studies"] == []


@pytest.mark.parametrize("halt", [("stop", {}), ("close", {"closed": True})])
def test_generation_stops_and_resumes(store, halt):
    began, may_end = threading.Event(), threading.Event()

    class SlowSystem(FakeSystem):
        def generate(self, requests):
            began.set()
            may_end.wait()
            return super().generate(requests)

    host = FakeHost()
    host.system = lambda name, adapter, **settings: SlowSystem(name, adapter=adapter, **settings)
    call = caller(store, host)

    def status():
        return call("admin/status", name="new").json()

    call("admin/create", form={**FORM, "items": "built-in", "limit": 4})
    assert began.wait(60) and "stop" in status()["steps"]
    assert "Stop that" in call("admin/rename", name="new", new_name="other").json()["error"]
    call(f"admin/{halt[0]}", name="new", **halt[1])
    may_end.set()
    wait_until(lambda: not status()["job"]["running"])
    assert status()["generated"] == 1
    call("admin/close", name="new", closed=False)
    assert status()["next"]["step"] == "resume"
    call("admin/resume", name="new")
    wait_until(lambda: status()["generated"] == 4)


@pytest.mark.parametrize(
    ("design", "rubric", "pairs"),
    [("all-pairs", "paper", 12), ("baseline", "likert", 8), ("sampled", "paper", 4)],
)
def test_a_preview_stores_nothing_and_tells_what_is_then_made(store, design, rubric, pairs):
    def sample(name):
        return {"name": name, "content": base64.b64encode((SAMPLES / name).read_bytes()).decode()}

    form = FORM | {"purpose": "evaluate", "design": design, "rubric": rubric, "sample": 4}
    form |= {"items": sample("items.csv"), "stratify": ["topic"], "systems": ["ours"]}
    form |= {"outputs": [sample("concise.csv"), sample("vivid.csv")]}
    form |= {"practice": sample("practice.csv"), "practice_pass": "100%"}
    call = caller(store, FakeHost())
    seen = call("admin/preview", form=form, hourly_pay=10).json()
    assert call("admin/home").json()["studies"] == []
    assert (seen["pairs"], seen["cost"]) == (pairs, 10 * seen["hours"])
    assert "must get 2 of the 2 practice pairs" in " ".join(seen["warnings"])
    call("admin/create", form=form)
    wait_until(lambda: not call("admin/status", name="new").json()["job"]["running"])
    made = call("admin/status", name="new").json()
    assert (made["ratings_wanted"], made["raters_needed"]) == (2 * pairs, seen["raters_needed"])
    assert "already a study" in call("admin/preview", form=form).json()["error"]


def test_a_server_that_cannot_train_gives_the_command(store):
    make_study(store, "my taste", limit=1, purpose="collect")
    call = caller(store, None)
    [command] = call("admin/status", name="my taste").json()["training"]["commands"]
    arguments = build_parser().parse_args(shlex.split(command)[1:])
    assert (arguments.study, arguments.home) == ("my taste", store.home.resolve())
    assert "rating only" in call("admin/train", name="my taste").json()["error"]


def test_a_restore_can_be_undone_and_a_wrong_file_changes_nothing(store):
    make_study(store, "old", limit=1)
    call = caller(store, None)
    backup = call("admin/download-backup").content
    make_study(store, "new", limit=1)
    refusal = call("admin/restore", file=b"id,text", file_name="notes.csv").json()["error"]
    assert refusal.startswith("notes.csv cannot be opened")
    assert call("admin/restore", file=backup, file_name="copy.db").json() == ["old"]
    [kept] = call("admin/backups").json()
    assert kept["reason"] == "Before restore"
    assert call("admin/download-backup", kept="../graftlab.db").status_code == 400
    assert call("admin/restore-kept", kept=kept["name"]).json() == ["old", "new"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "entry: Missing"),
        ({"entry": {"key": "k", "scores": {"A": {"D1a": "3"}}}}, "entry.scores.A.D1a"),
        ({"entry": {"key": "k", "choice": "first"}}, "entry.choice"),
        ({"entry": {"key": "k", "comment": "x" * 5001}}, "at most 5000"),
        ({"entry": {"key": "k"}, "store": "x"}, "multiple values"),
        ({"entry": {"key": "k"}}, "no longer yours"),
    ],
)
def test_a_bad_call_gets_a_reason(store, fields, message):
    response = caller(store, None)("rate/submit", *make_study(store, raters=1), **fields)
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_saved_comparisons_become_a_study_and_a_failure_keeps_what_is_done(store):
    call = caller(store, FakeHost())
    for key, prompt in (("a", "Why?"), ("b", "crash"), ("c", "Unwanted?")):
        save_item(store, Item(key, prompt, "{4}"))
    call("admin/forget", key="c")
    assert call("admin/create", form={**FORM, "items": "saved"}).status_code == 200
    wait_until(lambda: not call("admin/status", name="new").json()["job"]["running"])
    status = call("admin/status", name="new").json()
    assert (status["generated"], status["items"]) == (1, 2)
    assert "The model failed" in status["job"]["error"]


def test_an_upload_that_is_not_unicode_gets_a_note(store):
    content = b'{"id": "a", "prompt": "Na\xefve?", "canvas": "{4}"}'
    upload = {"name": "items.jsonl", "content": base64.b64encode(content).decode()}
    notes = caller(store, FakeHost())("admin/create", form={**FORM, "items": upload}).json()
    assert "Windows-1252" in str(notes) and "Naïve" in str(notes)


def test_the_first_study_goes_on_after_a_restart(store):
    create_study(store, plan_study("first-study", limit=2, model=FakeHost.model))
    call = caller(store, FakeHost())
    assert wait_until(lambda: call("admin/status", name="first-study").json()["generated"] == 2)


@pytest.mark.parametrize(
    "stranger", [{"address": "203.0.113.9"}, {"forwarded": "for=203.0.113.9"}, {"host": "lab.test"}]
)
def test_only_someone_at_the_machine_can_start_a_first_study(store, stranger):
    assert caller(store, FakeHost())("first-study/offer").json()["can_start"]
    call = caller(store, FakeHost(), **stranger)
    assert call("first-study/start", "").status_code == 400
    assert call("first-study/start", "", local=True).status_code == 400
    assert call("admin/home").json()["studies"] == []


def test_guessing_the_secret_is_slowed_and_rating_goes_on(store):
    call = caller(store, None)
    [token] = make_study(store, raters=1)
    assert [call("admin/home", f"guess-{n}").status_code for n in range(60)] == [403] * 60
    assert call("admin/home").status_code == 429
    assert call("rate/current", token).status_code == 200


def test_a_variable_sets_the_secret(store, monkeypatch):
    monkeypatch.setenv("GRAFTLAB_ADMIN_SECRET", "a secret of our own")
    assert caller(store, None)("admin/home", "a secret of our own").status_code == 200
    assert not (store.home / "admin-secret").exists()
    monkeypatch.setenv("GRAFTLAB_ADMIN_SECRET", "short")
    with pytest.raises(InputError, match="12 or more"):
        admin_secret(store.home)


def test_a_server_without_a_model_says_so(store):
    call = caller(store, None)
    assert not call("first-study/offer").json()["can_start"]
    refusal = call("admin/create", form={**FORM, "items": "built-in"})
    assert "--rating-only" in refusal.json()["error"]
    assert call("admin/home").json()["studies"] == []
