import json

import pytest
from checking import CHECKS, SCORERS, answer
from hypothesis import given
from hypothesis import strategies as st
from studying import make_study, write_lines

from graftlab.annotation.checks import prose
from graftlab.annotation.checks.measures import Measured, summarise_checks
from graftlab.annotation.checks.text_checks import text_checks
from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.reporting.report_tables import render_report
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.planning import plan_study
from graftlab.engine.canvas.generation import visible_text
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.errors import InputError

ASKED = "Why do bees dance in the hive?"
TEA = "<include>green tea | Milk</include>"
SUPPOSE = "<discourse>hypothesis</discourse>"


@pytest.mark.parametrize(
    ("tag", "back", "stays", "leaks"),
    [
        ("<literal>Is it?</literal>", " It is, in style.", 1, 0),
        ("<literal>So.</literal>", "\nQuestion: next", 0, 0),
        ("<literal>So.</literal>", " What is a bee?", 0, 0),
        ("<literal>So.</literal>", " </LITERAL", 0, 1),
        (TEA, " include: green tea", 0, 1),
        ("<discourse>summary</discourse>", " Sum up the above, adding nothing new.", 0, 1),
        ("<discourse>rhetorical question</discourse>", " Who can say?", 1, 0),
    ],
)
def test_one_answer_and_leaks(tag, back, stays, leaks):
    values = text_checks(*answer("Yes. ", tag, back))
    assert (values["one_answer"], values["tag_leak"]) == (stays, leaks)


@pytest.mark.parametrize(
    ("front", "back", "held"),
    [
        ("Hi.", " Pour milk into GREEN  tea.", 1),
        ("Hi.", " <LITERAL>x</LITERAL>\nPour milk into green tea.", 1),
        ("Green tea.", " Milk.", 0),
        ("Hi.", " The green team is milking.", 0),
        ("Hi.", " <LITERAL>green tea, milk</LITERAL>", 0),
        ("Hi.", " Green tea | milk.", 0),
        ("Hi.", " include: green tea and milk.", 0),
    ],
)
def test_phrases_count_in_the_prose_after_their_anchor(front, back, held):
    assert text_checks(*answer(front, TEA, back))["phrases"] == held


def test_repetition_endings_and_edges():
    values = text_checks(*answer("a b c,", SUPPOSE, " A b c"))
    assert values == {
        "one_answer": 1,
        "tag_leak": 0,
        "empty_gap": 0,
        "repetition": 0.25,
        "truncated": 1,
    }
    for ending in (" यह सच है।", " لماذا؟", " 「はい。」"):
        assert not text_checks(*answer("", SUPPOSE, ending))["truncated"]
    assert not text_checks(*answer("", SUPPOSE, ' He said "no."\n'))["truncated"]
    assert not text_checks(*answer("", SUPPOSE, " ."))["one_answer"]
    _, segments = answer("One. Two! ", "<literal>Three.</literal>", " Four\nfive.")
    text = visible_text(segments)
    assert [text[a:b] for a, b in prose.edge_sentences(segments)] == ["Two!", "Four"]


@pytest.mark.parametrize("opening", ["However, suppose ", "In a word: ", "Think of it like ", ""])
def test_an_opening_connective_is_removed(opening):
    assert prose.without_connective(f"{opening}rain falls upward.") == "rain falls upward."


@given(st.lists(st.sampled_from([*"ab .?|<>\n:é", "STYLE", "include: ", "milk"])).map("".join))
def test_any_text_can_be_checked(text):
    for tag in (TEA, SUPPOSE):
        assert all(0 <= value <= 1 for value in text_checks(*answer(text, tag, text)).values())


def test_copies_repeats_tags_and_the_anchor_earn_no_fluency():
    def loss(back):
        return CHECKS(ASKED, *answer("", "<literal>I</literal>", back)).get("text_loss")

    assert loss(" four five") == 4
    assert loss(f" four five {ASKED} {ASKED} <LITERAL> a </LITERAL>") == 4
    assert loss(" four five nine a I" + " nine a I" * 9) == loss(" four five nine a I")
    assert loss(f" {ASKED}") is None


def test_the_real_scorers_tell_good_from_bad():
    from graftlab.commands.checks import load_checks

    checks = load_checks()

    def check(back):
        return checks(ASKED, *answer("", SUPPOSE, back))

    words = "Imagine that the flowers were moved overnight; the foragers would find no nectar."
    good, shuffled = check(words), check(" ".join(sorted(words.split())))
    assert good["move"] == good["bare_move"] == 1
    assert good["text_loss"] < shuffled["text_loss"] - 1
    assert good["relevance"] > check("Tax law in France changed in 1990.")["relevance"] + 0.2
    assert check(f"{ASKED} The hive, the bee, the dancing.")["relevance"] == 0
    assert check("Hypothesis: suppose a scenario that tests the claim.")["move"] == 0
    style = checks.recogniser("style")
    assert style.name("A corpse-cold hand scrapes at the crypt, and ghosts moan.") == "haunting"
    assert style.name("haunting and Gothic, full of dread, ruin and shadows") != "haunting"


def test_the_style_recogniser_is_as_accurate_as_the_manual_says():
    from graftlab.commands.checks import load_checks

    assert load_checks().recogniser("style").cross_validated() == pytest.approx(0.89, abs=0.015)


def test_differences_are_paired_and_a_clean_sweep_is_no_certainty():
    outputs = [
        Measured(system, str(item), "L2", {"text_loss": 10 * item + lead, "style": lead})
        for system, lead, items in (("a", 1, 20), ("b", 0, 10))
        for item in range(items)
    ]
    checks = summarise_checks(outputs, "ab", [("a", "b")])
    means = {(m.system, m.measure): m for m in checks.means}
    style, loss = checks.differences
    assert (loss.value, loss.low, loss.high, loss.items) == (1, None, None, 10)  # no spread
    assert means["a", "text_loss"].low < means["a", "text_loss"].value == 96
    assert means["a", "style"].low == pytest.approx(0.832, abs=0.001)  # exact, for 20 of 20
    assert style.low < style.value == style.high == 1


def reveal(store):
    lifecycle.set_closed(store, None, closed=True)
    lifecycle.unblind(store, None)


def test_an_empty_gap_is_counted_and_an_output_s_own_fields_are_no_checks(tmp_path):
    texts = {"alpha": "They move. [[ANCHOR]] So they talk.", "hollow": "They move. [[ANCHOR]]"}
    own = {"style": "haunting", "relevance": 4, "move": 3, "steps": "many"}
    outputs = [
        (name, write_lines(tmp_path / name, [{"id": "1", "text": text, **own}]))
        for name, text in texts.items()
    ]
    with Store(tmp_path, create=True) as store:
        make_study(
            store, items=[Item("1", "Why?", f"{{8}}{SUPPOSE}{{8}}")], systems=[], outputs=outputs
        )
        reveal(store)
    means = {(m.system, m.measure): m.value for m in study_report(tmp_path, None).checks.means}
    assert (means["alpha", "empty_gap"], means["hollow", "empty_gap"]) == (0, 1)
    assert not {measure for _, measure in means} & own.keys()


def test_an_unrated_study_is_checked_once_and_never_while_blind(tmp_path):
    def offline():
        raise InputError("No connection.")

    with Store(tmp_path, create=True) as store:
        make_study(store, limit=4)
        SCORERS.read.clear()
        with pytest.raises(InputError, match="still blind"):
            study_report(tmp_path, None, lambda: CHECKS)
        assert not SCORERS.read
        reveal(store)
    printed = render_report(study_report(tmp_path, None, offline))
    assert "No connection." in " ".join(printed.split())
    assert "Tag leak %" in printed
    assert "Relevance" not in printed
    scored = study_report(tmp_path, None, lambda: CHECKS)
    assert len(SCORERS.read) == 8
    assert {"style", "move", "relevance"} <= {mean.measure for mean in scored.checks.means}
    assert study_report(tmp_path, None, offline) == study_report(tmp_path, None) == scored
    assert json.loads(render_report(scored, "json"))["checks"]["note"] == ""


def test_imported_outputs_are_checked_by_their_markers(tmp_path):
    items = [
        Item("1", "Tea?", f"{{9}}{TEA}{{9}}"),
        Item("2", "So?", "{4}<literal>Or?</literal>{4}"),
    ]
    texts = {
        "right": ["Yes. [[ANCHOR]] Green tea with milk.", "Yes. [[ANCHOR]]Or? No."],
        "wrong": ["Green tea with milk. [[ANCHOR]] Yes.", "Yes. [[ANCHOR]] No."],
    }
    files = [
        (name, write_lines(tmp_path / name, ({"id": n, "text": t} for n, t in enumerate(two, 1))))
        for name, two in texts.items()
    ]
    with Store(tmp_path, create=True) as store:
        create_study(store, plan_study("trial", items, outputs=files))
        reveal(store)
    means = study_report(tmp_path, None).checks.means
    held = {(m.system, m.value) for m in means if m.measure == "phrases"}
    assert held == {("right", 1), ("wrong", 0)}
    assert {m.value for m in means if m.measure == "one_answer"} == {1}


@pytest.mark.parametrize(
    ("canvas", "typed"),
    [
        ("{4}<literal> Or? </literal>{4}", "[[ANCHOR]] Or?"),
        ("{4} Or? {4}", "Or?"),
        ("{4} Or?<discourse>summary</discourse>{4}", "Or? [[ANCHOR]]"),
    ],
)
def test_typed_text_is_never_held_against_an_imported_output(tmp_path, canvas, typed):
    texts = {"stays": f"Yes. {typed} No.", "drifts": f"Yes. {typed} Question: next."}
    files = [(n, write_lines(tmp_path / n, [{"id": 1, "text": t}])) for n, t in texts.items()]
    with Store(tmp_path, create=True) as store:
        create_study(store, plan_study("trial", [Item("1", "So?", canvas)], outputs=files))
        reveal(store)
    means = study_report(tmp_path, None).checks.means
    found = {m.system: m.value for m in means if m.measure == "one_answer"}
    assert found == {"stays": 1, "drifts": 0}


def test_a_scorer_that_cannot_be_had_is_named(monkeypatch, tmp_path):
    from graftlab.engine import scorers

    monkeypatch.setattr(scorers, "EMBEDDER", (str(tmp_path / "absent"), "main"))
    with pytest.raises(InputError, match="absent could not be downloaded"):
        scorers.Scorers()
