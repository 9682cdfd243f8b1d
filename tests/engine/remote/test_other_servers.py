"""Servers that differ from OpenAI's, acted out from their users' reports."""

import pytest
from mock_endpoint import INPUT_TOKENS, OUTPUT_TOKENS, Said, prompt_of, serving

from graftlab.engine.canvas.generation import Request
from graftlab.engine.common.errors import InputError
from graftlab.engine.remote import client as calling
from graftlab.engine.remote.budget import Budget, Tokens
from graftlab.engine.remote.chat import ChatSystem
from graftlab.engine.remote.client import CapError, Client
from graftlab.engine.remote.endpoint import Endpoint, Query

ASKED = Query("Hi", "Answer in JSON.", temperature=0.2, schema={"type": "object"}, stop=("\n",))
CALL = Tokens(INPUT_TOKENS, OUTPUT_TOKENS)


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(calling, "FIRST_WAIT", 0)


def ask(server, *queries, cache=None, model="m", **options):
    options = {"concurrency": 1, **options}
    with Client(Endpoint(model, server.url, **options), cache) as client:
        outcomes = dict(client.ask_all(queries or [ASKED]))
        return [outcomes[index] for index in sorted(outcomes)], client.spent()


def refusal(message, status=400, **more):
    return Said(status=status, error={"message": message, **more})


def has_schema(body):
    return body.get("response_format", {}).get("type") == "json_schema"


ECHOED = {"loc": ["body", "stop"], "msg": "Extra inputs are not permitted", "input": {"seed": 1}}


@pytest.mark.parametrize(
    ("refuses", "said", "changes"),
    [
        (
            lambda body: "seed" in body,
            Said(status=400, body=[{"error": {"message": 'Unknown field "seed".'}}]),
            {"seed": "dropped"},
        ),
        (
            lambda body: "stop" in body,
            Said(status=422, body={"detail": [ECHOED]}),
            {"stop": "dropped"},
        ),
        (
            has_schema,
            refusal("response_format of this type is not offered"),
            {"response_format": "replaced by json_object"},
        ),
        (
            lambda body: "temperature" in body,
            refusal("Only the default is supported.", param="temperature"),
            {"temperature": "dropped"},
        ),
        (
            lambda body: "reasoning_effort" in body,
            refusal('"m" does not support thinking'),
            {"reasoning_effort": "dropped"},
        ),
        (
            lambda body: body["messages"][0]["role"] == "system",
            refusal("System role not supported"),
            {"system": "joined to the user's message"},
        ),
    ],
)
def test_a_refused_parameter_is_changed_once_and_recorded(tmp_path, caplog, refuses, said, changes):
    queries = [ASKED, Query("Bye", ASKED.system, 9, 0.2, 0, ASKED.schema, stop=ASKED.stop)]
    with serving(lambda body: said if refuses(body) else "7") as server:
        for paid in (CALL + CALL, Tokens()):  # the second run is from the cache
            outcomes, spent = ask(server, *queries, cache=tmp_path / "c", reasoning_effort="low")
            assert [(each.value, each.changes) for each in outcomes] == [("7", changes)] * 2
            assert spent == paid
    assert len(server.calls) == 3
    assert "Answer in JSON." in server.calls[-1]["messages"][0]["content"]
    assert caplog.text.count("To suit m") == 1


def test_a_server_that_refuses_much_is_suited_under_concurrency():
    def answer(body):
        extra = sorted(set(body) - {"model", "messages", "max_tokens"})
        return refusal(f"Unknown parameter: {extra[0]}") if extra else prompt_of(body)

    queries = [Query(str(n), temperature=1, schema={"type": "object"}) for n in range(12)]
    with serving(answer) as server:
        outcomes, _ = ask(server, *queries, concurrency=6)
    assert [each.value for each in outcomes] == [query.prompt for query in queries]
    assert outcomes[0].changes == dict.fromkeys(
        ["seed", "temperature", "response_format"], "dropped"
    )


def test_a_reasoning_model_gets_max_tokens_from_a_server_that_knows_no_other():
    said = refusal("Unknown parameter max_completion_tokens")
    with serving(lambda body: "7" if "max_tokens" in body else said) as server:
        assert ask(server, model="o3")[0][0].value == "7"


@pytest.mark.parametrize(
    ("said", "message", "calls"),
    [
        (refusal("No model seed-oss."), "No model seed-oss", 1),
        (refusal("seed is wrong"), "seed is wrong", 2),
        (refusal("Invalid value 'lo' for reasoning_effort."), "'lo'", 1),
        (
            refusal("x", 429, type="insufficient_quota", code="credit_balance_exhausted"),
            "credit",
            1,
        ),
        (refusal("Your credit balance is too low."), "no credit", 1),
        (refusal("Pay.", 402), "no credit", 1),
        (Said(body={"error": {"code": 402, "message": "Pay."}}), "no credit", 1),
        (refusal("Forbidden", 403), "Check its key", 1),
    ],
)
def test_a_fault_of_every_call_stops_the_run_at_once(said, message, calls):
    with serving(lambda _: said) as server, pytest.raises(InputError, match=message):
        ask(server, ASKED, Query("Bye"), model="seed-oss", reasoning_effort="lo")
    assert len(server.calls) == calls


def test_one_flagged_text_is_missing_and_the_run_goes_on():
    flagged = refusal("This model requires moderation, and your input was flagged.", 403)
    with serving(lambda body: flagged if prompt_of(body) == "Hi" else "7") as server:
        outcomes, _ = ask(server, ASKED, Query("Bye"))
    assert [(each.value, each.missing) for each in outcomes] == [
        (None, "rejected as unsafe"),
        ("7", ""),
    ]


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 8192 tokens. However, you requested more.",
        "'max_tokens' is too large: 8512. This model's maximum context length is 8192 tokens.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
    ],
)
def test_the_room_for_reasoning_shrinks_to_fit(words):
    def answer(body):
        return "7" if len(prompt_of(body)) // 4 + body["max_tokens"] <= 8192 else refusal(words)

    with serving(answer) as server:
        outcomes, _ = ask(server, Query("a" * 4000), Query("b" * 9000), reasoning_effort="low")
    assert [each.value for each in outcomes] == ["7", "7"]
    assert len(server.calls) == 3
    assert server.calls[1]["max_tokens"] >= 4096
    assert "lowered" in outcomes[0].changes["reply_limit"]


def test_a_model_that_thinks_unasked_gets_room_for_it():
    def answer(body):
        return "7" if body["max_tokens"] > 3000 else Said("", "length", reasoning="Hm")

    with serving(answer) as server:
        outcomes, spent = ask(server, ASKED, Query("Bye"))
    assert [each.value for each in outcomes] == ["7", "7"]
    assert (len(server.calls), spent) == (3, CALL + CALL + CALL)


def test_one_that_never_stops_thinking_is_pointed_to_the_flag(caplog):
    with serving(lambda _: Said("", "length", reasoning="Hm")) as server:
        assert ask(server)[0][0].missing == "cut off while reasoning"
        assert "--reasoning-effort" in caplog.text
        with pytest.raises(InputError, match="--reasoning-effort"):
            ask(server, *(Query(str(n)) for n in range(100)))
    assert len(server.calls) == (1 + calling.ATTEMPTS) + (1 + calling.MAX_UNANSWERED)


THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


@pytest.mark.parametrize(
    ("prompt", "content", "text"),
    [
        ("Hi", "Hm, [[ANCHOR]].\n</think>\n\nBees.", "Bees."),
        ("Hi", "Hm.</think>Bees.", "Bees."),
        ("Rate </think>", 'Hm.\n</think>\n{"said": "</think>"}', '{"said": "</think>"}'),
        ("Rate </think>", '{"said": "</think>"}', '{"said": "</think>"}'),
        ("Hi", [THOUGHT, {"type": "text", "text": "Be"}, {"type": "text", "text": "es."}], "Bees."),
    ],
)
def test_reasoning_is_no_part_of_a_reply(prompt, content, text):
    with serving(lambda _: Said(content)) as server:
        assert ask(server, Query(prompt))[0][0].value.strip() == text
    assert len(server.calls) == 1


def test_reasoning_that_is_cut_off_before_its_only_tag_is_no_answer():
    replies = {"Hi": "Hm.</think>7", "Bye": Said("Hm, so the user", "length")}
    with serving(lambda body: replies[prompt_of(body)]) as server:
        _, cut = ask(server, Query("Hi"), Query("Bye"))[0]
    assert (cut.text, cut.missing) == ("", "cut off while reasoning")


def test_the_time_out_is_for_the_whole_call(monkeypatch):
    monkeypatch.setattr(calling, "TRIES", 1)
    with serving(lambda _: Said("7", drip=0.02)) as server:
        assert ask(server, timeout=0.5)[0][0].missing == "timed out"


@pytest.mark.parametrize("body", [b"[" * 100_000, b"<html>", [1], {"choices": [{"message": 1}]}])
def test_a_body_of_another_shape_is_missing_after_two_calls(body):
    with serving(lambda _: Said(body=body)) as server:
        [outcome], _ = ask(server)
    assert (outcome.missing, outcome.final, len(server.calls)) == ("not a completion", False, 2)
    with serving(lambda _: Said(status=400, body=body)) as server, pytest.raises(InputError):
        ask(server)


@pytest.mark.parametrize("count", [-1, 0, 10**30, float("nan"), "10", None, True])
def test_a_count_that_cannot_be_believed_is_charged_in_full(count):
    with serving(lambda _: Said("7", usage={"completion_tokens": count})) as server:
        assert ask(server)[1].output == ASKED.max_tokens


def test_reasoning_that_only_the_total_counts_is_charged():
    with serving(lambda _: Said("7", usage={"total_tokens": INPUT_TOKENS + 300})) as server:
        assert ask(server)[1].output == 300


def test_a_baseline_records_only_the_settings_that_it_sent():
    said = refusal("temperature is not supported")
    with serving(lambda body: said if "temperature" in body else "Bees.") as server:
        assert (
            ChatSystem(Endpoint("gpt-5", server.url)).provenance()["settings"]["temperature"]
            is None
        )
        system = ChatSystem(Endpoint("m", server.url))
        assert system.provenance()["settings"]["temperature"] == 0.7
        for seed in range(3):
            system.generate([Request("Why?", "{8}", seed)])
    assert system.provenance()["settings"]["temperature"] is None
    assert (system.provenance()["changes"], len(server.calls)) == ({"temperature": "dropped"}, 4)


def test_a_baseline_s_cap_covers_all_its_batches(tmp_path):
    with serving(lambda _: "Bees.") as server:
        system = ChatSystem(Endpoint("m", server.url), tmp_path, budget=Budget(max_tokens=1000))
        with pytest.raises(CapError):
            for seed in range(100):
                system.generate([Request("Why?", "{8}", seed)])
    assert 1 < len(server.calls) <= 1000 // CALL.total
