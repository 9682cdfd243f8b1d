import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from preferring import CANVAS, choose, judge, preference, segments
from sqlmodel import select
from studying import exercises, make_study, rate, rows_of, text_of, write_lines

from graftlab.annotation.feedback.preference_files import read_preferences
from graftlab.annotation.feedback.preferences import (
    FILE,
    export_preferences,
    home_preferences,
    usable_preferences,
)
from graftlab.annotation.rating import raters
from graftlab.annotation.segmenting import segments_from_marks
from graftlab.annotation.storage.schema import Output, Rater, System
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.answers import Answer
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.engine.canvas.generation import Segment
from graftlab.engine.canvas.items import Item
from graftlab.engine.canvas.notation import parse_canvas
from graftlab.engine.common.errors import InputError

COLLECT = {"purpose": "collect", "kind": "preference"}


def items(*prompts):
    return [Item(prompt, prompt, CANVAS) for prompt in prompts]


def first_in_order(pair):
    return min("AB", key=lambda side: text_of(pair["outputs"][side]))


def test_each_pair_without_a_preference_is_counted(store, tmp_path):
    practice = exercises(tmp_path / "practice", 1)
    asked = items("won", "tie", "both_bad", "split", "flagged")
    tokens = make_study(store, "s", asked, raters=3, practice=practice, **COLLECT)

    def choice_of(pair, rater):
        prompt = pair["prompt"]
        if prompt == "flagged":
            return {"choice": first_in_order(pair), "flagged": rater == 0}
        dissents = (prompt == "split" and rater) or (prompt == "won" and rater == 2)
        return (
            prompt if prompt in ("tie", "both_bad") else "tie" if dissents else first_in_order(pair)
        )

    for rater, token in enumerate(tokens):
        choose(store, token, lambda pair, rater=rater: choice_of(pair, rater))
    raters.set_excluded(store, "s", "rater-3", True)
    make_study(store, "open", items("a"), **COLLECT)
    make_study(store, "test", items("b", "c"))
    lifecycle.set_closed(store, "s", True)
    gathered = home_preferences(store.home, frozenset())
    [won] = gathered.pairs
    assert won.id == "won" and won.chosen.text < won.rejected.text
    assert +gathered.left_out == {
        "a practice pair or a check": 1,
        "a tie": 1,
        "both outputs bad": 1,
        "no majority of the raters": 1,
        "a flagged item": 1,
        "in a study that is still open": 1,
    }
    assert home_preferences(store.home, frozenset([won.hash])).pairs == []


def usable(store, name="s"):
    with store.read() as session:
        return usable_preferences(session, lifecycle.find_study(session, name), store.home)


def last_in_order(pair):
    return "B" if first_in_order(pair) == "A" else "A"


def test_an_open_study_gives_a_pair_once_it_cannot_turn_and_dissent_weakens_it(store):
    tokens = make_study(store, "s", items("a"), raters=3, **COLLECT)
    choose(store, tokens[0], first_in_order)
    assert usable(store)["left_out"] == {"waiting for more raters": 1}
    choose(store, tokens[1], first_in_order)
    assert usable(store)["usable"] == 1 and "With 1 pair, a round" in usable(store)["advice"]
    assert home_preferences(store.home, frozenset(), name="s").pairs[0].strength == 1
    choose(store, tokens[2], last_in_order)
    assert home_preferences(store.home, frozenset(), name="s").pairs[0].strength == 0.333


@pytest.mark.parametrize(
    ("changes", "labelled_by", "follows_the_first"),
    [
        ([{"excluded": True, "screened_out": "checks"}, {}], "people", False),
        ([{}, {"kind": "scripted"}], "people", True),
        ([{"excluded": True}, {"kind": "scripted"}], "scripted raters", False),
    ],
)
def test_who_decides_a_pair(store, changes, labelled_by, follows_the_first):
    tokens = make_study(store, "s", items("a"), raters=2, **COLLECT)
    choose(store, tokens[0], first_in_order)
    choose(store, tokens[1], last_in_order)
    with store.write() as session:
        for rater, own in zip(session.exec(select(Rater).order_by(Rater.id)), changes, strict=True):
            rater.sqlmodel_update(own)
    lifecycle.set_closed(store, "s", True)
    [pair] = home_preferences(store.home, frozenset()).pairs
    assert pair.labelled_by == labelled_by
    assert (pair.chosen.text < pair.rejected.text) == follows_the_first


def test_a_study_of_single_outputs_says_why_it_gives_none(store, chance, tmp_path):
    design = {"purpose": "collect", "design": "single"}
    rate(store, *make_study(store, "s", items("a"), raters=1, **design), chance)
    lifecycle.set_closed(store, "s", True)
    assert "one output at a time" in usable(store)["advice"]
    with pytest.raises(InputError, match="another --design"):
        home_preferences(store.home, frozenset(), name="s")
    gathered = home_preferences(store.home, frozenset())
    assert +gathered.left_out == {"in a study that rates one output at a time": 2}
    assert export_preferences(store, "s", tmp_path) == 0 and not (tmp_path / FILE).exists()


def test_an_own_rubric_s_lead_sets_the_strength_of_each_of_an_item_s_pairs(store):
    design = {"purpose": "collect", "design": "baseline", "meetings": "all", "raters_per_pair": 1}
    systems = ("one:adapter=none", "two:temperature=0.25", "three:temperature=0.5")
    rubric, worse_scores = read_rubric("likert"), [1, 4]
    [token] = make_study(store, "s", items("a"), 1, systems, rubric=rubric, **design)

    def entry(pair):
        points = {first_in_order(pair): 4, last_in_order(pair): worse_scores.pop()}
        keys = ("accuracy", "helpfulness", "fluency")
        scores = {side: dict.fromkeys(keys, n) | {"harmful": 0} for side, n in points.items()}
        return {"choice": first_in_order(pair), "scores": scores, "aspects": {"concise": "tie"}}

    choose(store, token, entry)
    pairs = home_preferences(store.home, frozenset(), name="s").pairs
    assert [pair.id for pair in pairs] == ["a#1", "a#2"]
    assert all(pair.chosen.text < pair.rejected.text for pair in pairs)
    assert sorted(pair.strength for pair in pairs) == [0.5, 1]


def test_judges_count_only_when_asked_for_and_never_against_people(store):
    [token] = make_study(store, "s", items("a"), raters=1, **COLLECT)
    make_study(store, "judged", items("b"), **COLLECT)
    choose(store, token, lambda _: "tie")
    for name in ("s", "judged"):
        judge(store, name, lambda system: 9 if system == "quillback" else 3)
        lifecycle.set_closed(store, name, True)
    unasked = home_preferences(store.home, frozenset())
    assert not unasked.pairs and +unasked.left_out == {"a tie": 1, "rated by judges only": 1}
    [pair] = home_preferences(store.home, frozenset(), judges=True).pairs
    assert (pair.study, pair.labelled_by) == ("judged", "model-labelled (a-judge)")
    names = {system.id: system.name for system in rows_of(store, System)}
    [chosen] = [o for o in rows_of(store, Output) if o.text == pair.chosen.text.strip()]
    assert names[chosen.system_id] == "quillback"
    with pytest.raises(InputError, match="has ratings"):
        lifecycle.delete_study(store, "judged")


def test_an_export_reads_back_and_holds_tokens_only_once_unblinded(store, tmp_path):
    [token] = make_study(store, "s", raters=1, **COLLECT)
    with store.write() as session:
        for system in rows_of(store, System):
            session.get(System, system.id).provenance = {"tokenizer_hash": "t"}
    choose(store, token, first_in_order)
    lifecycle.set_closed(store, "s", True)
    stored = home_preferences(store.home, frozenset()).pairs
    assert export_preferences(store, "s", tmp_path) == 8
    blind = (tmp_path / FILE).read_text()
    assert not any(word in blind for word in ("token_ids", "tokenizer", "zephyrine", "quillback"))
    assert {"id", "prompt", "canvas", "chosen", "rejected"} < json.loads(
        blind.split("\n")[0]
    ).keys()
    assert [p.hash for p in read_preferences(tmp_path / FILE)] == [p.hash for p in stored]
    lifecycle.unblind(store, "s")
    export_preferences(store, "s", tmp_path)
    assert read_preferences(tmp_path / FILE) == stored and stored[0].chosen.token_ids


@pytest.mark.parametrize(
    ("purpose", "splits", "exported"),
    [
        ("evaluate", [" Test", "dev", None], ["test", "dev", None]),
        ("collect", ["train", "dev"], ["train", "dev"]),
        ("collect", ["dev", "dev"], [None, None]),
    ],
)
def test_an_exported_preference_keeps_its_split(store, tmp_path, purpose, splits, exported):
    asked = [Item(str(n), f"Why {n}?", CANVAS, {"split": split}) for n, split in enumerate(splits)]
    [token] = make_study(store, "s", asked, raters=1, purpose=purpose, kind="preference")
    choose(store, token, first_in_order)
    export_preferences(store, "s", tmp_path)
    pairs = sorted(read_preferences(tmp_path / FILE), key=lambda pair: pair.id)
    assert [pair.split for pair in pairs] == exported


@pytest.mark.parametrize(
    ("line", "prompt", "chosen"),
    [
        ({"prompt": "Why?", "chosen": "So.", "rejected": 7}, "Why?", "So."),
        (
            {"chosen": "Human: Why? Assistant: So.", "rejected": "Human: Why? Assistant: No."},
            "Human: Why? ",
            "So.",
        ),
        (
            {
                side: [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": text}]
                for side, text in (("chosen", "So."), ("rejected", "No."))
            },
            "Why?",
            "So.",
        ),
        (
            {"prompt": "Why?", "canvas": CANVAS, "chosen": "So. Bees dance. Yes."}
            | {"rejected": "[[ANCHOR]] Bees dance."},
            "Why?",
            "So. |Bees dance.| Yes.",
        ),
        (
            {"prompt": "Why?", "canvas": "{4}<style>stoic</style>{4}", "chosen": "A [[ANCHOR]] b"}
            | {"rejected": "C[[anchor]]"},
            "Why?",
            "A|stoic| b",
        ),
    ],
)
def test_plain_texts_markers_and_trl_s_layouts(tmp_path, line, prompt, chosen):
    [pair] = read_preferences(write_lines(tmp_path / "pairs", [line]))
    assert (pair.id, pair.prompt) == ("1", prompt)
    assert [segment.text for segment in pair.chosen.segments] == chosen.split("|")


def test_a_spreadsheet_with_its_own_names(tmp_path):
    (tmp_path / "pairs.csv").write_text("\ufeffQuestion;Good;Bad;Strength\r\nWhy?;So.;No.;0,5\r\n")
    [pair] = read_preferences(tmp_path / "pairs.csv", {"chosen": "Good", "rejected": "Bad"})
    assert (pair.prompt, pair.rejected.text, pair.strength) == ("Why?", "No.", 0.5)


@given(st.lists(st.text("ab é\n", max_size=6), min_size=4, max_size=4))
def test_a_text_is_cut_back_into_its_gaps(fills):
    canvas = parse_canvas("{3}<literal>X (y).</literal>{3} So, {3}<style>stoic</style>{3}")
    typed = [
        Segment("anchor", "X (y).", "literal"),
        Segment("fixed", " So, "),
        Segment("anchor", "stoic", "style", True),
    ]
    made = [Segment("generated", fills[0])]
    for part, fill in zip(typed, fills[1:], strict=True):
        made += [part, Segment("generated", fill)]
    answer = Answer.from_segments(made, 2)
    cut = segments_from_marks(answer.text, answer.marks, canvas)
    assert list(cut[1::2]) == typed
    assert [segment.text.split() for segment in cut[::2]] == [fill.split() for fill in fills]
    assert segments_from_marks(answer.text.replace("X", "Z"), answer.marks, canvas) is None


@pytest.mark.parametrize(
    ("canvas", "text", "parts"),
    [
        ("{4} <literal>So.</literal> {4}", "A b. [[ANCHOR]]So. C.", "A b.| |So.| |C."),
        ("{4}\n<style>stoic</style>{4}", "A\nb\n[[ANCHOR]]C", "A\nb|\n|stoic|C"),
        ("{4}<style>stoic</style>{4}\n", "A [[ANCHOR]] b", "A|stoic| b|\n"),
        ("{4}\n{4}", "A b\nC d", "A b|\n|C d"),
    ],
)
def test_fixed_text_that_is_only_spacing_takes_no_words_from_its_gap(canvas, text, parts):
    canvas = parse_canvas(canvas)
    answer = Answer.from_marked_text(text, len(canvas.anchors))
    cut = segments_from_marks(answer.text, answer.marks, canvas)
    assert [segment.text for segment in cut] == parts.split("|")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chosen_segments": None}, '"chosen" is missing'),
        ({"chosen_segments": ["text"]}, "must be a list of objects"),
        ({"chosen_segments": segments("a", "b")[::2]}, "has 0 anchor segments"),
        ({"chosen_segments": segments("a", 7)}, "must be text"),
        ({"rejected_segments": [{"text": "a"}]}, "Use generated, anchor or fixed"),
        ({"chosen": "Edited. Bees dance."}, "is not the text of"),
        ({"chosen_token_ids": ["1"]}, "list of whole numbers"),
        ({"chosen_segments": None, "chosen": "Wasps sting."}, "has 0 markers"),
        ({"chosen_segments": None, "chosen": "[[ANCHOR]] Wasps."}, "lacks text that its canvas"),
        ({"strength": 2}, "at most 1"),
        ({"canvas": "{"}, "Canvas"),
        ({"prompt": 3}, "must be text"),
    ],
)
def test_a_bad_line_is_named(tmp_path, change, message):
    path = write_lines(tmp_path / "pairs", [preference(1), preference(2) | change])
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_preferences(path)
