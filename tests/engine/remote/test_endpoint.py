import threading
import time

import pytest
from mock_endpoint import INPUT_TOKENS, OUTPUT_TOKENS, Said, prompt_of, serving

from graftlab.engine.common.errors import InputError
from graftlab.engine.remote import client as endpoint
from graftlab.engine.remote.budget import Budget, Tokens
from graftlab.engine.remote.client import CapError, Client
from graftlab.engine.remote.credentials import key_for
from graftlab.engine.remote.endpoint import Endpoint, Query

KEY = "sk-test-0123456789abcdef"
CALL = Tokens(INPUT_TOKENS, OUTPUT_TOKENS)


@pytest.fixture(autouse=True)
def no_keys_or_waits(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "GRAFTLAB_API_KEYS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(endpoint, "FIRST_WAIT", 0)


def scripted(*replies):
    remaining = list(replies)
    return serving(lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0])


def ask(server, cache=None, model="m", asked=Query("Hi"), **options):  # noqa: B008
    with Client(Endpoint(model, server.url, **options), cache) as client:
        [(_, outcome)] = client.ask_all([asked], lambda _, text: int(text))
        return outcome, client.spent()


def test_server_faults_are_retried_and_cost_nothing():
    with scripted(Said(status=429), Said(status=500), "7") as server:
        outcome, spent = ask(server)
    assert (outcome.value, len(server.calls), spent) == (7, 3, CALL)


def test_the_wait_that_a_server_asks_for_is_kept():
    with scripted(Said(status=429, headers={"Retry-After": "0.3"}), "7") as server:
        ask(server)  # the client's imports are slow, and would pass for a wait
    with scripted(Said(status=429, headers={"Retry-After": "0.3"}), "7") as server:
        start = time.monotonic()
        ask(server)
        assert time.monotonic() - start >= 0.3


def test_a_time_out_is_missing_for_now_and_counted_as_spent(tmp_path, monkeypatch):
    monkeypatch.setattr(endpoint, "TRIES", 2)
    release = threading.Event()
    with serving(lambda _: release.wait(120) and "7") as server:
        outcome, spent = ask(server, tmp_path / "cache.db", timeout=0.2)
        assert (outcome.value, outcome.missing, outcome.final) == (None, "timed out", False)
        assert spent.output == 2 * Query("Hi").max_tokens
        release.set()
        assert ask(server, tmp_path / "cache.db")[0].value == 7


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        (Said(refusal="I cannot."), "refused"),
        (Said("7", finish="content_filter"), "refused"),
        (Said("7", finish="length"), "cut off"),
        (Said(" "), "empty"),
        (Said("<think>7"), "empty"),
        (Said("seven"), "invalid"),
    ],
)
def test_a_bad_reply_is_asked_again_then_missing_and_never_paid_for_again(tmp_path, said, reason):
    with scripted(said) as server:
        for _ in range(2):
            outcome, _ = ask(server, tmp_path / "cache.db")
            assert (outcome.value, outcome.missing, outcome.final) == (None, reason, True)
    assert len({call["seed"] for call in server.calls}) == len(server.calls) == 3


def test_a_cut_off_gets_more_room():
    with scripted(Said("7", finish="length"), "<think>Hm.</think> 75") as server:
        assert ask(server)[0].value == 75
    assert [call["max_tokens"] for call in server.calls] == [512, 1024]


def test_a_text_too_long_is_missing_but_a_wrong_model_stops_the_run():
    with scripted(Said(status=400, error={"code": "context_length_exceeded"})) as server:
        assert "too long" in ask(server)[0].missing
    with scripted(Said(status=404, error={"message": "No such model."})) as server:
        with pytest.raises(InputError, match="No such model"):
            ask(server)
        assert len(server.calls) == 1


def test_a_server_that_keeps_failing_stops_the_run():
    with (
        scripted(Said(status=500)) as server,
        Client(Endpoint("m", server.url, concurrency=1), None) as client,
        pytest.raises(InputError, match="HTTP 500"),
    ):
        list(client.ask_all([Query(str(n)) for n in range(100)]))
    assert len(server.calls) == endpoint.MAX_UNANSWERED * endpoint.TRIES


@pytest.mark.parametrize(
    ("model", "reasons"),
    [
        ("gpt-5", True),
        ("openai/gpt-5-mini", True),
        ("o3", True),
        ("gpt-4o", False),
        ("olmo", False),
    ],
)
def test_reasoning_models_get_their_own_parameters(model, reasons):
    with scripted("7") as server:
        ask(server, model=model, asked=Query("Hi", temperature=0.2, stop=("\n",)))
    own = {"max_completion_tokens"} if reasons else {"max_tokens", "temperature", "stop"}
    assert set(server.calls[0]) == {"model", "messages", "seed", *own}


def test_a_reasoning_model_under_another_name_is_found_out():
    refusal = Said(status=400, error={"param": "max_tokens", "code": "unsupported_parameter"})
    with serving(lambda body: refusal if "max_tokens" in body else "7") as server:
        assert ask(server, model="my-deployment")[0].value == 7


def test_calls_overlap_and_equal_queries_share_one():
    together = threading.Barrier(4, timeout=120)

    def answer(body):
        together.wait()
        return prompt_of(body)

    with serving(answer) as server, Client(Endpoint("m", server.url), None) as client:
        queries = [Query(str(n // 2)) for n in range(16)]
        assert client.estimate(queries)[0] == 8
        assert {i: o.value for i, o in client.ask_all(queries)} == {
            n: str(n // 2) for n in range(16)
        }
        assert (len(server.calls), client.estimate(queries)) == (8, (0, Tokens()))


@pytest.mark.parametrize("cap", [{"max_tokens": 1500}, {"max_cost": 1.5, "prices": (1e3, 1e3)}])
def test_the_cap_holds_under_concurrency_and_across_runs(tmp_path, cap):
    queries = [Query(f"{n:02}", max_tokens=20) for n in range(60)]
    with scripted("7") as server:
        for _ in range(2):
            client = Client(Endpoint("m", server.url, 16), tmp_path / "c.db", Budget("a", **cap))
            answered = []
            with client, pytest.raises(CapError):
                answered.extend(client.ask_all(queries))
            # 222 tokens are set aside for a call, which then costs 60.
            assert len(answered) == len(server.calls) == (1500 - 222) // CALL.total + 1


def test_there_is_no_default_endpoint():
    with pytest.raises(InputError, match="No endpoint is named"):
        Endpoint("gpt-5")


@pytest.mark.parametrize("url", ["localhost:80", "", f"http://a:{KEY}@h/v1", f"http://h?k={KEY}"])
def test_a_bad_address_is_refused_without_being_repeated(url):
    with pytest.raises(InputError) as error:
        Endpoint("m", url)
    assert KEY not in str(error.value)


def test_a_key_goes_only_to_its_own_server(monkeypatch):
    with scripted("7") as ours, scripted("7") as other:
        monkeypatch.setenv("OPENAI_BASE_URL", ours.url)
        for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(name, KEY)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}")
        ask(ours), ask(other)
        monkeypatch.setenv("GRAFTLAB_API_KEYS", f"{other.url}=its=own")
        ask(other)
    assert ours.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in str(other.headers)
    assert [sent.get("authorization") for sent in other.headers] == [None, "Bearer its=own"]


def test_a_plain_completion_carries_the_key_too(monkeypatch):
    with scripted("7") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        assert ask(server, asked=Query("Hi", raw=True))[0].value == 7
    assert (server.calls[0]["prompt"], server.headers[0]["authorization"]) == (
        "Hi",
        f"Bearer {KEY}",
    )


def test_openais_key_is_for_its_secure_address_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert key_for(Endpoint("gpt-5").url) == KEY
    assert key_for("http://api.openai.com/v1") == key_for("https://api.openai.com.test/v1") == ""


def test_a_key_that_a_server_repeats_is_neither_shown_nor_stored(tmp_path, monkeypatch):
    with scripted(Said(status=400, error={"message": f"Bad {KEY}"}), KEY) as server:
        monkeypatch.setenv("GRAFTLAB_API_KEYS", f"{server.url}={KEY}")
        with pytest.raises(InputError, match=r"Bad \[key\]"):
            ask(server, tmp_path / "cache.db")
        assert ask(server, tmp_path / "cache.db")[0].text == "[key]"
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())
