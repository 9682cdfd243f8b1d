"""The whole server, as the public meets it."""

import http.client
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from app_client import Client, RefusedError, entry_for, running, serve_command
from benchmark_limits import oversized, reason_refused
from studying import SYSTEMS, make_study, rows_of

from graftlab.annotation.rating.crowd import set_crowd
from graftlab.annotation.rating.raters import set_link
from graftlab.annotation.storage.schema import Assignment, Rating
from graftlab.annotation.storage.store import Store
from graftlab.webapp.routing.secret import admin_secret


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def client(home, tiny_model, tiny_adapter):
    with running(serve_command(home, "--model", tiny_model, "--adapter", tiny_adapter)) as served:
        assert finishes(served[1])  # so that no test meets a model that is still loading
        yield served[1]


def finishes(client, **more):
    *_, last = client.compare("Why?", "{4}", **more)
    return [side["finished"] for side in last["sides"]] == [True, True]


def test_oversized_input_is_refused_and_the_server_carries_on(client, home):
    reasons = [reason_refused(a) for a in oversized(client, admin_secret(home)[0]).values()]
    expected = ["limit of 1,024 kB", "far too long", "limit is 20,000", "limit of 65,536 kB"]
    assert all(words in reason for words, reason in zip(expected, reasons, strict=True))
    assert "above the cap" in reason_refused(lambda: list(client.compare("Why?", "{999999999}")))
    assert finishes(client)


def test_a_body_of_no_stated_length_is_cut_off(client):
    with closing(http.client.HTTPConnection("127.0.0.1", client.port)) as connection:
        chunks, json_type = (b" " * 2**16 for _ in range(40)), {"Content-Type": "application/json"}
        connection.request("POST", "/gradio_api/queue/join", chunks, json_type)
        assert connection.getresponse().status == 413


def test_no_route_serves_or_takes_a_file(client, home):
    paths = ["/gradio_api/deep_link?session_hash=x", "/monitoring/summary", "/openapi.json"]
    for name in ("graftlab.db", "admin-secret"):
        far = f"{'..%2F' * 12}{home}/{name}"
        paths += [f"/{name}", f"/gradio_api/file={home}/{name}", f"/gradio_api/file/{home}/{name}"]
        paths += [
            f"/{route}/{end}"
            for route in ("static", "assets", "svelte", "page")
            for end in (far, f"{home}/{name}")
        ]
    for path, body in [*((path, None) for path in paths), ("/gradio_api/upload", {"a": 1})]:
        with pytest.raises(RefusedError) as refusal, client.open(path, body):
            pytest.fail(f"{path} was served.")
        assert refusal.value.status in (403, 404)


def test_a_visitor_names_no_model_or_path_and_lifts_no_cap(client, tiny_adapter):
    for side in (str(tiny_adapter), "../..", "owner/model", ["x"]):
        [update] = client.compare("Why?", "{4}", sides=[side, None])
        assert "no such adapter" in update["error"]
    lifted = {"max_length": 8192, "adapter": "x", "model": "x"}
    assert "cap of 1024" in next(client.compare("Why?", "{2000}", settings=lifted))["error"]
    assert finishes(client, settings=lifted, model="owner/model")
    for run in ({"settings": {"steps": 10**9}}, {"settings": []}, {"sides": [None] * 99}):
        assert "The model failed" not in next(client.compare("Why?", "{4}", **run))["error"]


def test_one_visitor_cannot_take_every_turn_and_a_closed_tab_gives_its_own_back(client):
    greedy, other = (Client(client.port, f"203.0.113.{n}") for n in (1, 2))
    assert finishes(client)
    with ExitStack() as tabs:
        runs = [tabs.enter_context(closing(greedy.compare("Why?", "{1000}"))) for _ in range(3)]
        assert ["sides" in next(run) for run in runs] == [True, True, False]
        assert "sides" in next(tabs.enter_context(closing(other.compare("Why?", "{1000}"))))
        runs[0].close()
        assert any("sides" in update for update in runs[2])
        assert not any(side["finished"] for side in next(runs[1])["sides"])


def test_saving_items_has_a_rate(client):
    with client.open("/config") as response:
        tab = json.load(response)["dependencies"][0]["targets"][0][0]
    call = {"component_id": tab, "session_hash": "s", "fn_name": "save_item"}
    answers = []
    while not answers or "saved" in answers[-1]:
        data = {"prompt": f"Number {len(answers)}?", "canvas": "{4}"}
        with client.open("/gradio_api/component_server", call | {"data": data}) as response:
            answers.append(json.load(response))
        assert len(answers) < 200
    assert "60 saved items a minute" in answers[-1]["error"]


def test_two_processes_on_postgres_take_200_raters(postgres, tmp_path, monkeypatch):
    """Every call goes to the other process, and every save to both."""
    monkeypatch.setenv("GRAFTLAB_DATABASE_URL", postgres.new_database())

    def rate(number):
        here, there = clients[:: 1 if number % 2 else -1]
        token, receipts = here.call("rate/join", link, participant=f"p{number}"), {}
        page = there.call("rate/current", token, begin=True)
        while pair := page.get("pair"):
            entry = entry_for(pair) | {"comment": f"{number}-{len(receipts)}"}
            page = here.call("rate/submit", token, entry=entry)
            assert there.call("rate/submit", token, entry=entry) == page
            receipts[pair["key"]] = entry["comment"]
            here, there = there, here
        return receipts

    with ExitStack() as stack:
        store = stack.enter_context(Store(tmp_path / "admin", create=True))
        make_study(store, systems=(*SYSTEMS, "c:seed=1"), limit=40, kind="preference")
        set_crowd(store, None, pairs_per_rater=2)
        link = set_link(store, None, None, active=True)
        commands = (serve_command(tmp_path / name, "--rating-only") for name in "ab")
        clients = [stack.enter_context(running(command))[1] for command in commands]
        with ThreadPoolExecutor(200) as pool:
            done = list(pool.map(rate, range(200)))
        assignments = {row.id: row for row in rows_of(store, Assignment)}
        stored = [(assignments[r.assignment_id].key, r.comment) for r in rows_of(store, Rating)]
    assert sorted(stored) == sorted(receipt for receipts in done for receipt in receipts.items())
    given = assignments.values()
    assert len(stored) == len(given) == len({(a.rater_id, a.item_id) for a in given}) == 360
    assert set(Counter(assignment.pair_id for assignment in given).values()) == {3}
