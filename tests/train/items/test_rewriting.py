import json
import re
from collections import Counter

import pytest
from mock_endpoint import Said, prompt_of, serving

from graftlab.annotation.feedback.preference_files import read_preferences
from graftlab.cli import main
from graftlab.engine.canvas.items import Item, read_items
from graftlab.engine.canvas.notation import Anchor, parse_canvas
from graftlab.engine.canvas.styles_and_moves import MOVES, STYLES
from graftlab.train.items.item_pairs import obeys
from graftlab.train.items.rewrite_check import find_fault, named_in, tidy

NAMES = [*STYLES, *MOVES]
BEFORE, PLAIN = "Bees make their honey from the nectar of flowers.", " They store it in wax cells."


def rewriter(body):
    """Writes each name's number into its rewrites, and reads it back when asked for the name."""
    prompt = prompt_of(body)
    if "Which of these" in prompt:
        return NAMES[int(re.findall(r"shelf (\d+)", prompt)[-1])]
    number = next(i for i, text in enumerate((STYLES | MOVES).values()) if text in prompt)
    shelves = "And" * prompt.count("shelf")
    return f"{shelves} Would{number} honey sit{number} on{number} shelf {number}?".strip()


@pytest.fixture
def build(tmp_path, tiny_model):
    prose = "Hive {} makes honey all summer. The bees store it in wax. It feeds them in winter."
    verse = "The bees of hive {} are out,\n" + "The honey drips all day,\nThe comb is full.\n" * 4
    records = [
        {"instruction": f"Tell me of honey, {kind} {i}.", "response": text.format(i)}
        for i in range(50)
        for kind, text in enumerate((prose, verse))
    ]
    (tmp_path / "corpus.json").write_text(json.dumps(records))

    def run(*flags, server=None):
        arguments = ["bench", "build", tmp_path / "corpus.json", "--model", tiny_model, *flags]
        arguments += ["--home", tmp_path / "home", "--output", tmp_path / "items.jsonl"]
        arguments += ["--rewriter", "any", "--endpoint", server.url] if server else []
        return None if main(list(map(str, arguments))) else read_items(tmp_path / "items.jsonl")

    return run


def last_names(items):
    return Counter(parse_canvas(item.canvas).anchors[-1].name for item in items)


@pytest.mark.parametrize("anchors", [1, 2])
def test_a_rewrite_is_the_target_and_the_original_is_rejected(build, tmp_path, anchors):
    flags = "--count", "L2=12,L3=8", "--anchors", anchors, "--pairs", tmp_path / "pairs.jsonl"
    with serving(rewriter) as server:
        items = build(*flags, server=server)
    assert last_names(items) == dict.fromkeys(NAMES, 1)
    for item in items:
        named = parse_canvas(item.canvas).anchors
        assert (item.extra["origin"], len(named)) == ("rewritten", anchors)
        for anchor, fill in zip(named, item.extra["fills"][1:], strict=True):
            assert fill.endswith(f"shelf {NAMES.index(anchor.name)}?")
    pairs = [json.loads(line) for line in (tmp_path / "pairs.jsonl").read_text().splitlines()]
    unseen = [item for item in items if item.extra["split"] != "test"]
    assert len(read_preferences(tmp_path / "pairs.jsonl")) == len(unseen) < len(items)
    for pair, item in zip(pairs, unseen, strict=True):
        assert pair["chosen"] == "".join(item.extra["fills"])
        assert pair["rejected"] == "".join(item.extra["plain_fills"])
        assert "shelf" not in pair["rejected"]


def test_failed_rewrites_are_dropped_counted_and_replaced(build, caplog):
    faults = [Said("Would honey", finish="length"), "Sure, here is the honey.", "Honey, shelf 0."]

    def at_first_bad(body):
        return faults.pop() if faults else rewriter(body)

    with serving(at_first_bad) as server:
        items = build("--count", "L3=8", "--concurrency", 1, server=server)
    assert last_names(items) == dict.fromkeys(MOVES, 1)
    assert all(item.extra["fills"][1].startswith(" Would") for item in items)
    assert "Kept 8 of 11" in caplog.text
    for fault in ("cut off 1", "comments on the task 1", "not recognised 1"):
        assert fault in caplog.text


def test_a_stopped_build_resumes_and_pays_for_no_reply_twice(build, tmp_path):
    flags = "--count", "L3=8", "--concurrency", 1
    with serving(lambda body: Said(status=401) if server.calls[5:] else rewriter(body)) as server:
        assert build(*flags, server=server) is None
        assert not (tmp_path / "items.jsonl").exists()
        server.answer, server.calls = rewriter, []
        items = build(*flags, server=server)
        assert len(server.calls) == 16 - 5
        assert build("--count", "L3=8", server=server) == items
        assert len(server.calls) == 16 - 5


def test_a_useless_rewriter_is_given_up_on(build, capsys):
    with serving(lambda _: "No.") as server:
        assert build("--count", "L3=4", server=server) is None
    assert len(server.calls) == 12
    assert "Every rewrite failed" in capsys.readouterr().err


def test_a_corpus_is_never_overwritten(build, tmp_path, capsys):
    assert build("--pairs", tmp_path / "corpus.json") is None
    assert "would be overwritten" in capsys.readouterr().err


def test_without_a_rewrite_the_backbone_writes_the_rejected_text(build, tmp_path, tiny_engine):
    items = build("--count", "L1-embed=3,L1-include=3", "--pairs", tmp_path / "pairs.jsonl")
    pairs = [json.loads(line) for line in (tmp_path / "pairs.jsonl").read_text().splitlines()]
    assert {pair["level"] for pair in pairs} == {"L1-embed", "L1-include"}
    for pair in pairs:
        front, back = next(item for item in items if item.id == pair["id"]).extra["fills"]
        size = len(tiny_engine.backbone.vocabulary.encode(back))
        withheld = tiny_engine.generate(pair["prompt"], f"{front}{{{size}}}", adapter=None)
        assert pair["rejected_segments"][:2] == pair["chosen_segments"][:2]
        assert pair["chosen_segments"][2]["text"] == back
        assert pair["rejected_segments"][2]["text"].strip() == withheld.segments[1].text.strip()


@pytest.mark.parametrize(
    ("anchor", "obeying"),
    [
        ("<include>wax | comb</include>", " The comb is of wax."),
        ("<literal>Bees dance.</literal>", " And so bees dance."),
        ("<discourse>summary</discourse>", " It is sweet. In short, bees work."),
        ("<style>haunting</style>", "\nA ghost stands in the gloom of the hive."),
    ],
)
def test_a_fill_that_obeys_by_chance_is_noticed(anchor, obeying):
    item = Item("a", "Why?", f"{{9}}{anchor}{{9}}", {"fills": [BEFORE, PLAIN]})
    assert obeys(item, [BEFORE, obeying])
    assert not obeys(item, [BEFORE, " The wax keeps it safe for the winter."])


@pytest.mark.parametrize(
    ("move", "text", "fault"),
    [
        ("analogy", "A hive is like a pantry for the winter.", "off the subject"),
        ("analogy", "Wax cells are like jars in a pantry.", None),
        ("analogy", "Honey!", "too short"),
        ("analogy", "Honey is good. " * 11, "too long"),
        ("analogy", "Analogy: wax cells are like jars.", "comments on the task"),
        ("analogy", "Here is the new text: wax cells are jars.", "comments on the task"),
        ("analogy", "They store it in the wax cells.", "unchanged"),
        ("analogy", f"{BEFORE} It is like jam.", "copies the opening"),
        ("analogy", "Honey is like jam, honey is like jam, honey is like jam.", "repeats itself"),
        ("analogy", "Wax cells are like jars in a", "unfinished"),
        ("rhetorical question", "Nobody knows why bees do it.", "no question"),
    ],
)
def test_the_check_names_a_rewrite_s_fault(move, text, fault):
    anchor = Anchor("discourse", move)
    assert find_fault(tidy(text, anchor), anchor, "What is honey?", BEFORE, PLAIN) == fault


def test_replies_are_read_through_their_wrapping():
    reply = '<continuation>\n"Wax  cells,\n\nlike jars."\n</continuation>'
    assert tidy(reply, Anchor("style", "serene")) == "Wax cells,\nlike jars."
    assert named_in("**Rhetorical_question**.") == "rhetorical question"
    assert named_in("Either analogy or summary.") is None
