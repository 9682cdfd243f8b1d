import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_endpoint import Said, prompt_of, serving

from graftlab.annotation.study.answers import Answer
from graftlab.annotation.study.system_notation import parse_system
from graftlab.engine.canvas.generation import Request
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.common.errors import InputError
from graftlab.engine.remote import client as endpoint
from graftlab.engine.remote.chat_reply import to_generation
from graftlab.engine.systems import opener

LITERAL = "{12}<literal>Bees dance.</literal>{12}"
STYLE = "{12}<style>haunting</style>{12}"


def shown(reply, notation):
    """What a rater sees, with ^ at each anchor's place."""
    canvas = parse_canvas(notation)
    answer = Answer.from_generation(to_generation(reply, canvas), len(canvas.anchors))
    text = answer.text
    for mark in reversed(answer.marks or []):
        text = f"{text[:mark]}^{text[mark:]}"
    return text


def chat(server, home=None):
    def no_engine():
        raise AssertionError("a chat system must not load the model")

    system = parse_system(f"gpt:chat=qwen3:8b,endpoint={server.url}")
    return opener(no_engine, home)(system)


@pytest.mark.parametrize(
    ("reply", "canvas", "seen"),
    [
        ("Sun. [[ANCHOR]] Fog.", STYLE, "Sun. ^Fog."),
        ("Sun.[Anchor 1]Fog.[[/ANCHOR]]", STYLE, "Sun. ^Fog."),
        ("Sun.\n\n**[[ANCHOR]]**\n\nFog.", STYLE, "Sun.\n\n^Fog."),
        ("Sure! Here is a poem:\n\n# Dusk\n*Sun.*  \n- [[ANCHOR]]Fog.", STYLE, "Sun.\n^Fog."),
        ('"Sun. [[ANCHOR]] Fog."\n\nLet me know if that helps!', STYLE, "Sun. ^Fog."),
        ("Of course, 2*3*4 is a_b_c. [[ANCHOR]] So.", STYLE, "Of course, 2*3*4 is a_b_c. ^So."),
        ("Here is the answer: Sun. [[ANCHOR]] Fog.", STYLE, "Sun. ^Fog."),
        ("Here are two:\nSun. [[ANCHOR]] Fog.", STYLE, "Here are two:\nSun. ^Fog."),
        ("Sun.\r\n[[ANCHOR]]Fog.\rRain.", STYLE, "Sun.\n^Fog.\nRain."),
        ("Sun. Fog.", STYLE, "Sun. Fog."),
        ("[[ANCHOR]] Sun. [[ANCHOR]] Fog.", STYLE, "Sun. Fog."),
        ('Look. [[ANCHOR]] "Bees dance." So.', LITERAL, "Look. ^Bees dance. So."),
        ("Look. **Bees dance.** So.", LITERAL, "Look. ^Bees dance. So."),
        ("[[ANCHOR]] Look. Bees dance. [[ANCHOR]] So.", LITERAL, "Look. ^Bees dance. So."),
        ("Look. [[ANCHOR]] Bees waggle.", LITERAL, "Look. ^Bees waggle."),
        ("Look. Bees waggle.", LITERAL, "Look. Bees waggle."),
        ("Sure! *a* [[ANCHOR]] *b*", "Sure! {4}<literal>*b*</literal>", "Sure! a ^*b*"),
        ("Ships [[ANCHOR]] anchor.", "{4}<include>ANCHOR</include>{4}", "Ships ^anchor."),
    ],
)
def test_a_reply_looks_like_any_output_and_gains_no_anchor(reply, canvas, seen):
    assert shown(reply, canvas) == seen


def test_a_long_reply_loses_whole_sentences_but_never_its_anchor():
    five = "One two three four five. "
    assert shown(f"{five}[[ANCHOR]] {five * 20}", STYLE) == f"{five}^{five * 4}".strip()
    assert shown(f"{five * 9}[[ANCHOR]] {five * 9}", STYLE) == f"{five * 9}^{five}".strip()
    late = f"[[ANCHOR]] {five * 9}Add salt. {five}"
    assert shown(late, "{4}<include>salt</include>{4}") == f"^{five * 9}Add salt."


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["[[ANCHOR]]", "Bees dance.", "hum", "**", "\n", " ", "# ", '"', "."])
    ),
    st.sampled_from([LITERAL, STYLE, LITERAL + STYLE + LITERAL, "{3}"]),
)
def test_no_reply_leaves_a_marker_or_gains_a_word(pieces, canvas):
    reply = "".join(pieces)
    text = shown(reply, canvas).replace("^", "")
    assert "ANCHOR" not in text
    assert all(text.count(word) <= reply.count(word) for word in ("Bees dance.", "hum", "haunt"))


def test_the_prompt_names_each_anchor_with_its_kind_and_place(tmp_path):
    request = Request("Why?", "{20}<discourse>analogy</discourse>{60}", seed=5)
    with serving(lambda _: "A. [[ANCHOR]] B.") as server:
        for _ in range(2):
            assert chat(server, tmp_path).generate([request])[0].text == "A. B."
    [call] = server.calls
    assert (call["model"], call["seed"]) == ("qwen3:8b", 5)
    for words in ("Why?", "60 words", "discourse anchor", "25% of the way", "another field"):
        assert words in prompt_of(call)


def test_a_missing_marker_gets_no_second_chance_and_a_refusal_is_an_empty_answer():
    replies = {"plain": "No marker.", "refuse": Said(refusal="No."), "long": Said("A b", "length")}
    with serving(lambda body: replies[prompt_of(body).split()[0]]) as server:
        answers = chat(server).generate([Request(prompt, STYLE) for prompt in replies])
    assert [answer.text for answer in answers] == ["No marker.", "", "A b"]
    assert "The reply was refused." in answers[1].notices
    assert len(server.calls) == 1 + endpoint.ATTEMPTS + 1


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (Said(status=500), "resume"),
        (Said("<think>Hm", "length"), "max_tokens"),
        (Said(status=413), "longer context"),
    ],
)
def test_a_fault_that_is_not_the_models_is_never_an_output(monkeypatch, said, message):
    monkeypatch.setattr(endpoint, "FIRST_WAIT", 0)
    with serving(lambda _: said) as server, pytest.raises(InputError, match=message):
        chat(server).generate([Request("Why?", STYLE)])


@pytest.mark.parametrize(
    ("notation", "message"),
    [
        ("a:chat=gpt-4o", "No endpoint is named"),
        ("a:endpoint=http://127.0.0.1/v1", "chat=MODEL"),
        ("a:chat=m,endpoint=http://127.0.0.1/v1,api_key=secret", "no setting 'api_key'"),
        ("a:chat=m,endpoint=http://127.0.0.1/v1,temperature=hot", "from 0 to 2"),
    ],
)
def test_a_chat_system_is_checked_before_it_is_stored(monkeypatch, notation, message):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match=message):
        parse_system(notation)
