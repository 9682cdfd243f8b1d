import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graftlab import InputError
from graftlab.engine.canvas.notation import Fixed, parse_canvas
from graftlab.engine.canvas.styles_and_moves import MOVES, STYLES
from graftlab.train.items.builder import build_items
from graftlab.train.items.corpora import read_corpora
from graftlab.train.items.cuts import CLOSING_MOVE, literal_cuts
from graftlab.train.items.mining import find_move
from graftlab.train.items.plan import POSITIONS, Plan, parse_counts
from graftlab.train.losses.examples import to_example


@pytest.fixture(scope="module")
def sources(shared):
    names = ("instructions", "longform_qa", "poems")
    return read_corpora(shared / "data" / f"{name}.jsonl" for name in names)[::6]


@pytest.fixture(scope="module")
def vocabulary(tiny_engine):
    return tiny_engine.backbone.vocabulary


@pytest.fixture(scope="module")
def items(sources, vocabulary):
    return build_items(sources, vocabulary, Plan(parse_counts("600"), max_words=60))


def check_cut_from(sources, items):
    answers = {source.id: " ".join(source.answer.split()) for source in sources}
    for item in items:
        text, *backs = item.extra["fills"]
        for anchor, back in zip(parse_canvas(item.canvas).anchors, backs, strict=True):
            text += ("" if anchor.hidden else f" {anchor.text}") + back
            assert (item.extra["origin"] == "mined") == (anchor.kind in ("style", "discourse"))
            if anchor.kind == "include":
                assert all(phrase in back for phrase in anchor.phrases)
        assert " ".join(text.split()) in answers[item.extra["source"]]


def test_items_are_cut_from_real_answers(items, sources):
    check_cut_from(sources, items)
    levels = Counter(item.extra["level"] for item in items)
    assert min(levels[level] for level in ("L1-embed", "L1-include", "L2", "L3")) > 20


@pytest.mark.parametrize("anchors", [2, 3])
def test_an_item_can_have_several_anchors(sources, vocabulary, anchors):
    plan = Plan({"L1-embed": 30, "L1-include": 30}, anchors=anchors, max_words=80)
    items = build_items(sources[::3], vocabulary, plan)
    assert [len(parse_canvas(item.canvas).anchors) for item in items] == [anchors] * 60
    check_cut_from(sources, items)


@pytest.mark.parametrize("anchors", [1, 3])
def test_the_examples_give_every_style_and_move_evenly(vocabulary, anchors):
    # Free text, whose name is None, takes a turn like any style or move.
    moves = [move for move in [*MOVES, None] if anchors == 1 or move != CLOSING_MOVE]
    plan = Plan({"L2": 130, "L3": 72}, examples=True, anchors=anchors, max_words=90)
    items = build_items([], vocabulary, plan)
    names = [[anchor.name for anchor in parse_canvas(item.canvas).anchors] for item in items]
    assert Counter(first for first, *_ in names) == {
        **dict.fromkeys(STYLES, 10),
        **dict.fromkeys(moves, 72 // len(moves)),
        None: 10 + 72 // len(moves),
    }
    assert not any(CLOSING_MOVE in item_names[:-1] for item_names in names)
    assert {item.extra["origin"] for item in items} == {"model-written"}
    assert all(item.extra["fills"][-1] != item.extra["plain_fills"][-1] for item in items)


def test_the_default_sizes_are_the_paper_s():
    counts = parse_counts("5037")
    assert counts == Plan().counts
    assert (counts["L1-embed"] + counts["L1-include"], counts["L2"], counts["L3"]) == (
        1573,
        1628,
        1836,
    )
    assert parse_counts(" l2 = 5, L1-Include=7") == {"L2": 5, "L1-include": 7}


@given(st.integers(1, 10**6))
def test_a_total_is_shared_out_exactly(total):
    assert sum(parse_counts(str(total)).values()) == total


@pytest.mark.parametrize("text", ["", "0", "-3", "L4=2", "L2=x", "L2=1,L2=2", "L2=0", "1,000"])
def test_a_bad_count_is_explained(text):
    with pytest.raises(InputError, match="--count"):
        parse_counts(text)


def test_a_source_has_one_item_and_a_fixed_split(items, sources, vocabulary):
    assert len({item.extra["source"] for item in items}) == len(items)
    plan = Plan(parse_counts("300"), max_words=40, position="late", seed=1)
    late = build_items(sources, vocabulary, plan)
    splits = {(item.extra["source"], item.extra["split"]) for item in items + late}
    assert len(splits) == len({source for source, _ in splits}) < len(items + late)
    assert {split for _, split in splits} == {"train", "dev", "test"}
    for front, back in (item.extra["fills"] for item in late):
        assert POSITIONS["late"][0] <= len(front) / len(front + back) <= POSITIONS["late"][1]


def test_training_sees_the_canvas_that_inference_does(items, tiny_engine):
    vocabulary = tiny_engine.backbone.vocabulary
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
    assert (
        next(literal_cuts(answer, 1, 60, random.Random(0))).fills[0]
        == "Dr. Snow met J. Smith in town."
    )


def test_without_a_corpus_the_examples_give_l1_items_too(vocabulary):
    items = build_items([], vocabulary, Plan({"L1-embed": 20, "L1-include": 20}, examples=True))
    assert Counter(item.extra["level"] for item in items) == {"L1-embed": 20, "L1-include": 20}
    assert {item.extra["origin"] for item in items} == {"model-written"}


def test_a_span_is_one_gap_inside_fixed_text(vocabulary):
    items = build_items([], vocabulary, Plan(parse_counts("40"), examples=True, spans=True))
    assert len(items) == 40
    for item in items:
        canvas = parse_canvas(item.canvas)
        assert (isinstance(canvas.parts[0], Fixed), len(canvas.gaps)) == (True, 1)
        assert len(canvas.anchors) == (item.extra["level"] != "L1-embed")
        example = to_example(item, vocabulary)
        written = [example.input_ids[p] for p in example.generated if p not in example.padding]
        assert [vocabulary.decode(written)] == item.extra["fills"]
