import json
import random
from collections import Counter

import pytest

from graftlab import InputError
from graftlab.engine.canvas import parse_canvas
from graftlab.train.builder import POSITIONS, build_items
from graftlab.train.corpora import read_corpora
from graftlab.train.cuts import find_cuts
from graftlab.train.examples import to_example
from graftlab.train.mining import find_move


@pytest.fixture(scope="module")
def sources(shared):
    names = ("instructions", "longform_qa", "poems")
    return read_corpora(shared / "data" / f"{name}.jsonl" for name in names)[::6]


@pytest.fixture(scope="module")
def items(sources, tiny_engine):
    return build_items(sources, tiny_engine._backbone.vocabulary, count=600, max_words=60)


def test_items_are_cut_from_real_answers(items, sources):
    answers = {source.id: " ".join(source.answer.split()) for source in sources}
    for item in items:
        (anchor,), (front, back) = parse_canvas(item.canvas).anchors, item.extra["fills"]
        text = front + ("" if anchor.hidden else f" {anchor.text}") + back
        assert " ".join(text.split()) in answers[item.extra["source"]]
        assert item.extra["mined"] == (anchor.kind in ("style", "discourse"))
        if anchor.kind == "include":
            assert all(phrase in back for phrase in anchor.phrases)
    levels = Counter(item.extra["level"] for item in items)
    assert min(levels[level] for level in ("L1-embed", "L1-include", "L2", "L3")) > 20


def test_a_source_has_one_item_and_a_fixed_split(items, sources, tiny_engine):
    assert len({item.extra["source"] for item in items}) == len(items)
    vocabulary = tiny_engine._backbone.vocabulary
    late = build_items(sources, vocabulary, count=300, max_words=40, position="late", seed=1)
    splits = {(item.extra["source"], item.extra["split"]) for item in items + late}
    assert len(splits) == len({source for source, _ in splits}) < len(items + late)
    assert {split for _, split in splits} == {"train", "dev", "test"}
    for front, back in (item.extra["fills"] for item in late):
        assert POSITIONS["late"][0] <= len(front) / len(front + back) <= POSITIONS["late"][1]


def test_training_sees_the_canvas_that_inference_does(items, tiny_engine):
    vocabulary = tiny_engine._backbone.vocabulary
    for item in items[:60]:
        example = to_example(item, vocabulary)
        masked = [
            vocabulary.mask_id if position in example.generated else token
            for position, token in enumerate(example.input_ids)
        ]
        start = next(tiny_engine.stream(item.prompt, item.canvas, [None]))[0]
        assert masked == list(start.generation.token_ids)


@pytest.mark.parametrize(
    ("sentence", "move"),
    [
        ("However, the cost is high.", "transition"),
        ("In short, it works.", "summary"),
        ("Suppose the river dries up.", "hypothesis"),
        ("A cache is akin to a pantry.", "analogy"),
        ("But some birds, such as emus, cannot fly.", "counterexample"),
        ("Contrary to belief, bats can see.", "rebuttal"),
        ("We fight on land, we fight at sea, and we fight in the air.", "parallelism"),
        ("Who would not want a life like that?", "rhetorical question"),
        ("The cost, however, is high.", None),
    ],
)
def test_moves_are_found_by_their_wording(sentence, move):
    assert find_move(sentence) == move


def test_initials_do_not_end_a_sentence():
    answer = "Dr. Snow met J. Smith in town. They mapped the wells there. The outbreak ended soon."
    cuts = [cut for cut in find_cuts(answer, 60, random.Random(0)) if cut.anchor.text.endswith(".")]
    assert cuts[0].front == "Dr. Snow met J. Smith in town."


def test_reads_alpaca_s_array(shared):
    records = json.loads((shared / "data" / "alpaca_sample.json").read_text(encoding="utf-8"))
    read = {s.answer: s.prompt for s in read_corpora([shared / "data" / "alpaca_sample.json"])}
    record = next(record for record in records if record["input"])
    assert len(read) > 290
    assert read[record["output"]] == f"{record['instruction']}\n\n{record['input']}"


def test_half_an_emoji_is_dropped(tmp_path):
    (tmp_path / "corpus").write_text('{"question": "Why?", "answer": "So \\ud83dthere."}')
    assert read_corpora([tmp_path / "corpus"])[0].answer == "So there."


def test_a_corpus_without_answers_is_explained(tmp_path):
    (tmp_path / "corpus").write_text('\n{"instruction": "Why?", "reply": "Because."}')
    with pytest.raises(InputError, match="line 2: no field is named response"):
        read_corpora([tmp_path / "corpus"])
