"""Planning a study, generating its outputs, and taking outputs made elsewhere."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studying import (
    SYSTEMS,
    FakeSystem,
    make_study,
    next_pair,
    open_fake,
    rate,
    rows_of,
    write_lines,
)

from graftlab import InputError
from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.raters import invite
from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.reporting.report_tables import render_report
from graftlab.annotation.rounds import history_of
from graftlab.annotation.storage.schema import Output, Pair, Study, StudyItem, System
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.answers import Answer, self_naming
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.planning import plan_study
from graftlab.annotation.study.saved_items import save_item, saved_items
from graftlab.annotation.study.starter_items import starter_items
from graftlab.annotation.study.system_notation import parse_system, with_adapters
from graftlab.engine.canvas.generation import Request, Segment
from graftlab.engine.canvas.items import Item
from graftlab.engine.model.adapter_names import find_adapter
from graftlab.engine.model.families import DEFAULT_MODEL, SMALL_MODEL

CANVAS = "{4}<literal>Bees dance.</literal>{4}"
ITEMS = [Item(f"i{n}", f"Question {n}?", CANVAS) for n in range(3)]


def outside(tmp_path, *texts):
    records = ({"id": item.id, "text": text} for item, text in zip(ITEMS, texts, strict=False))
    return [("visitor", write_lines(tmp_path / "outside.jsonl", records))]


def test_outputs_are_stored_with_what_reproduces_them(store):
    make_study(store, systems=("one", "two:seed=1,temperature=0.5"), limit=3)
    items = {item.id: item for item in rows_of(store, StudyItem)}
    systems = {system.id: system for system in rows_of(store, System)}
    assert len({item.seed for item in items.values()}) == 3
    outputs = rows_of(store, Output)
    assert len(outputs) == 6
    for output in outputs:
        item, system = items[output.item_id], systems[output.system_id]
        again = FakeSystem(system.name).answer(Request(item.prompt, item.canvas, output.seed))
        assert output.text == again.text.strip()
        assert output.seed - item.seed == (system.name == "two")
        assert output.token_ids == [5, 6, 7]
        assert system.provenance["adapter_hash"] == f"hash-of-{system.name}"


def test_rating_begins_after_one_item_and_generation_resumes(store, chance):
    create_study(store, plan_study("trial", systems=SYSTEMS, limit=12))
    [token] = invite(store, None, unnamed=1).values()
    assert next_pair(store, token, chance)["stage"] == "waiting"
    stopped = generate_outputs(store, None, open_fake)
    assert [next(stopped), next(stopped)] == [(0, 12), (1, 12)]
    assert len(rate(store, token, chance)) == 1

    with pytest.raises(InputError, match="began with temperature"):
        list(generate_outputs(store, None, lambda s: FakeSystem(s.name, adapter=s.adapter)))
    assert list(generate_outputs(store, None, open_fake))[-1] == (12, 12)
    list(stopped)  # a second generator on the same study adds nothing twice
    assert (len(rows_of(store, Output)), len(rows_of(store, Pair))) == (24, 12)
    assert len(rate(store, token, chance)) == 11
    assert rater_actions.current(store, token)["stage"] == "finished"


def test_codes_are_dealt_at_random(store):
    for number in range(24):
        create_study(store, plan_study(f"study {number}", ITEMS, systems=SYSTEMS))
    assert {s.code for s in rows_of(store, System) if s.name == "zephyrine"} == {"S1", "S2"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"systems": ["one"]}, "2 to 50 systems"),
        ({"systems": ["one", "two"]}, "would give the same outputs"),
        ({"systems": ["one", "ONE:seed=1"]}, "Two systems are named"),
        ({"systems": ["one", "two:temperature=0,5"]}, "Cannot read '5'"),
        ({"systems": ["one", "temperature=1"]}, "has no name"),
        ({"systems": ["one", "two:temprature=1"]}, "temprature"),
        ({"items": starter_items("collect")}, "of the train split"),
        ({"items": starter_items("evaluate"), "purpose": "collect"}, "of the test split"),
        ({"items": [*ITEMS, Item("big", "too long", CANVAS)]}, "'big': The prompt leaves no room"),
        ({"items": []}, "this has 0"),
        ({"name": "two\nlines"}, "needs a name"),
        ({"name": "taken"}, "already a study"),
        ({"raters_per_pair": 101}, "1 to 100 raters"),
    ],
)
def test_a_bad_plan_stores_nothing(store, changes, message):
    create_study(store, plan_study("taken", ITEMS))
    with pytest.raises(InputError, match=message):
        create_study(store, plan_study(**{"name": "new", "items": ITEMS} | changes), open_fake)
    assert len(rows_of(store, Study)) == 1


def test_system_notation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = " mine : adapter=round-1, top-p=0.9, tags=False, decoder=cfg, seed=2"
    vanilla, system = with_adapters(
        [parse_system("Vanilla"), parse_system(mine)], SMALL_MODEL, None
    )
    assert vanilla.options == {"adapter": "none"}
    options = {"adapter": str(tmp_path / "round-1"), "top_p": 0.9, "tags": False, "decoder": "cfg"}
    assert (system.name, system.options, system.seed_offset) == ("mine", options, 2)


def test_vanilla_is_the_control_is_held_out_and_is_named_to_no_rater(store, chance):
    control = find_adapter("starter-control", DEFAULT_MODEL)
    plan = plan_study("s", ITEMS, systems=["vanilla", "none"])
    assert [system.adapter for system in plan.systems] == ["starter-control", "none"]
    assert plan.adapters == [control] and history_of(control).prompts
    assert "an instruction-tuned control" in plan.notices()[0]
    assert plan_study("s", ITEMS, model=SMALL_MODEL).systems[0].adapter == "none"

    [token] = make_study(store, items=ITEMS, systems=["vanilla", "graft"], raters=1)
    assert "control" not in str([pair for pair, _ in rate(store, token, chance)])
    assert not load_records(store.home).descriptions
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)
    report = render_report(study_report(store.home, None), "markdown")
    assert "| vanilla | fake-backbone with starter-control, an instruction-tuned control" in report


def test_a_missing_marker_hides_the_place_on_both_sides(store, tmp_path, chance):
    texts = ["Well. [[anchor]] Bees dance. Yes.", "No marker.", "[[ANCHOR]] Two [[ANCHOR]]"]
    [token] = make_study(
        store, items=ITEMS, systems=["ours"], outputs=outside(tmp_path, *texts), raters=1
    )
    shown = {pair["prompt"]: pair["outputs"] for pair, _ in rate(store, token, chance)}
    kinds = [[[p["kind"] for p in side] for side in shown[i.prompt].values()] for i in ITEMS]
    assert kinds == [[["text", "literal", "text"]] * 2, [["text"]] * 2, [["text"]] * 2]
    assert [side[1]["text"] for side in shown["Question 0?"].values()] == ["Bees dance."] * 2
    assert "ANCHOR" not in str(shown)
    assert [pair.anchor_shown for pair in load_records(store.home).pairs] == [True, False, False]


def test_an_output_that_names_its_model_is_held_until_released(store, tmp_path, chance):
    outputs = outside(tmp_path, "Fine.", "As ChatGPT, I say so.", "Greetings from Visitor.")
    [token] = make_study(store, items=ITEMS, systems=["ours"], outputs=outputs, raters=1)
    assert [pair["prompt"] for pair, _ in rate(store, token, chance)] == ["Question 0?"]
    lifecycle.release(store, None, "i2")
    assert [pair["prompt"] for pair, _ in rate(store, token, chance)] == ["Question 2?"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I'm Claude, and glad to help.", "I'm Claude"),
        ("As a large language model, no.", "As a large language model"),
        ("Llama-3.1 thinks so.", "Llama-3.1"),
        ("Claude Monet kept a llama, as a dream.", ""),
        ("OpenAI is a company.", ""),
        ("I am Vicuna, a language model.", "I am Vicuna, a language model"),
        ("Human beings have a human need.", ""),
        ("So says Human.", "human"),
        ("run_7 agrees.", "run_7"),
    ],
)
def test_self_naming(text, words):
    assert self_naming(text, "What is OpenAI?", ["human", "run_7"]) == words


words = st.text("ab蜂😀", min_size=1)


@given(words, st.sampled_from([" ", "\n", "\n\n"]), words, st.booleans(), st.booleans())
def test_no_spacing_tells_imported_from_generated(front, space, back, before, after):
    """Wherever the marker or the anchor sits in the space between two words."""
    marked = f" {front}{space * before}[[ANCHOR]]{space * (after or not before)}{back}\n"
    imported = Answer.from_marked_text(marked, 1)
    anchor = Segment("anchor", "serene", "style", hidden=True)
    halves = (front + space, back) if before else (front, space + back)
    segments = [Segment("generated", halves[0]), anchor, Segment("generated", halves[1])]
    generated = Answer.from_segments(segments, 1)
    assert imported.text == generated.text == front + space + back
    assert imported.marks == generated.marks == [len(front + space)]


def test_a_comparison_is_saved_once(store):
    for item in (ITEMS[0], ITEMS[1], ITEMS[0]):
        save_item(store, item)
    with store.read() as session:
        assert saved_items(session) == ITEMS[:2]


def test_only_a_study_without_ratings_can_be_deleted(store, chance):
    [token] = make_study(store, "rated", raters=1)
    rate(store, token, chance, most=1)
    next_pair(store, *make_study(store, "mistake", raters=1), chance)
    lifecycle.delete_study(store, "mistake")
    with pytest.raises(InputError, match="has ratings"):
        lifecycle.delete_study(store, "rated")
    assert len(rows_of(store, Output)) == 16
