"""Adding to a running study, adjudicating, pass marks, and putting a study away."""

from collections import Counter

import pytest
from studying import (
    SYSTEMS,
    entry_for,
    exercises,
    make_study,
    next_pair,
    open_fake,
    rate,
    rows_of,
    text_of,
    write_lines,
)

from graftlab import InputError
from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.annotation.copies.backups import back_up, opened
from graftlab.annotation.copies.merging import merge
from graftlab.annotation.panels import people_panels
from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.raters import invite, set_excluded
from graftlab.annotation.storage.schema import Output, Pair, Rater, StudyItem, System
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.loading import load_records, records_in_parts
from graftlab.annotation.study.overview import overview, progress
from graftlab.annotation.study.planning import plan_study
from graftlab.annotation.study.running.adding import add_to_study
from graftlab.annotation.study.running.adjudicating import adjudicate
from graftlab.annotation.votes import SIDES, preferences
from graftlab.engine.canvas.items import Item

ITEMS = [Item(f"i{n}", f"Question {n}?", "{8}") for n in range(6)]
CHOICES = {"items": ITEMS[:2], "kind": "preference"}


def add(store, **parts):
    notices = add_to_study(store, None, try_out=open_fake, **parts)
    list(generate_outputs(store, None, open_fake))
    return notices


def about(store, view=progress):
    with store.read() as session:
        return view(session, lifecycle.find_study(session, None))


def outside(tmp_path, name, items, text="An answer"):
    lines = ({"id": item.id, "text": f"{text} to {item.id}"} for item in items)
    return name, write_lines(tmp_path / name, lines)


def test_a_running_study_takes_items_systems_and_raters(store, chance, tmp_path):
    first, second = make_study(store, **CHOICES, raters=2, raters_per_pair=1, meetings="all")
    assert len(rate(store, first, chance)) == 2
    before = rows_of(store, Output), load_records(store.home).ratings
    assert add(store, items=ITEMS[:3])[0].startswith("This adds 1 item.")
    add(store, systems=["third:seed=5"], outputs=[outside(tmp_path, "visitor", ITEMS)])
    with pytest.raises(InputError, match="--outputs visitor=FILE"):
        add(store, items=ITEMS[3:4])
    add(store, items=ITEMS[3:4], outputs=[outside(tmp_path, "visitor", ITEMS)])
    assert (rows_of(store, Output)[:4], load_records(store.home).ratings) == before
    assert len(rate(store, first, chance)) == 4 * 6 - 2
    assert not rate(store, second, chance)
    add(store, raters_per_pair=2)
    assert len(rate(store, second, chance)) == 24
    assert (about(store).pairs_done, about(store).ratings_wanted) == (24, 48)


def test_a_system_added_to_a_sampled_study_catches_up(store):
    systems = [f"s{n}:seed={n}" for n in range(4)]
    make_study(store, items=ITEMS, systems=systems, design="sampled", pairs_per_item=2)
    add(store, systems=["late:seed=9"])
    pairs = load_records(store.home).pairs
    loads = Counter(output.system for pair in pairs for output in pair.outputs)
    assert len(pairs) == about(store).pairs == 18 and loads["S5"] == 6


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({}, "nothing to add"),
        ({"items": ITEMS[:1]}, "already has every one"),
        ({"items": [Item("i0", "Another?", "{8}")]}, "another item with the id 'i0'"),
        ({"items": [Item("big", "too long", "{8}")]}, "leaves no room"),
        ({"items": [Item("t", "Why?", "{8}", {"split": "train"})]}, "train split"),
        ({"systems": ["Zephyrine:seed=4"]}, "Two systems are named"),
        ({"systems": ["twin:adapter=none"]}, "would give the same outputs"),
        ({"raters_per_pair": 2}, "can only rise"),
    ],
)
@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_a_bad_addition_changes_nothing(store, parts, message):
    make_study(store, **CHOICES)
    before = about(store)
    with pytest.raises(InputError, match=message):
        add(store, **parts)
    assert about(store) == before


def test_two_copies_that_were_each_added_to_lose_no_rating(store, chance):
    [token] = make_study(store, **CHOICES, raters=1, meetings="all")
    with opened(back_up(store)) as other:
        for copy, word in ((store, "here"), (other, "there")):
            add(copy, items=[Item("new", f"{word}?", "{8}")], systems=[f"{word}:seed={len(word)}"])
            assert len(rate(copy, token, chance, choice="tie")) == 9
        add(other, raters_per_pair=4)
        lifecycle.rename_study(other, None, "renamed")
        # Both rated the two first pairs, as separate assignments.
        assert merge(store, other) == merge(store, other) == 2
    list(generate_outputs(store, None, open_fake))
    records = load_records(store.home)
    assert (records.name, records.raters_per_pair, len(records.systems)) == ("renamed", 4, 4)
    assert (len(records.pairs), len(records.ratings)) == (4 * 6, 16)
    assert [i.prompt for i in rows_of(store, StudyItem)[2:]] == ["here?", "there?"]
    assert len({pair.matchup for pair in rows_of(store, Pair)}) == 6


def test_only_undecided_pairs_go_to_another_rater(store, chance):
    tokens = make_study(store, items=ITEMS[:3], kind="preference", raters=4, raters_per_pair=2)
    rate(store, tokens[0], chance, choice="tie")
    assert adjudicate(store, None) == 0
    [(split, _)] = rate(store, tokens[1], chance, most=1, choice="both_bad")
    rate(store, tokens[1], chance, choice="tie")
    assert about(store, overview)["undecided"] == 1
    assert [adjudicate(store, None), adjudicate(store, None)] == [1, 0]
    assert (about(store).pairs_done, about(store).ratings_wanted) == (2, 7)
    assert [p["prompt"] for p, _ in rate(store, tokens[2], chance, choice="tie")] == [
        split["prompt"]
    ]
    assert (about(store).pairs_done, adjudicate(store, None)) == (3, 0)
    assert not rate(store, tokens[3], chance)


def choose(store, token, chance, *choices):
    """For the items in their order: "low" and "high" are the outputs, by their texts."""
    while pair := next_pair(store, token, chance).get("pair"):
        sides = sorted(pair["outputs"], key=lambda side: text_of(pair["outputs"][side]))
        wanted = choices[int(pair["prompt"][-2])]
        choice = dict(zip(("low", "high"), sides, strict=True)).get(wanted, wanted)
        rater_actions.submit(store, token, entry_for(pair, chance, choice=choice))


def test_a_fourth_rater_settles_what_three_left_and_flatters_no_agreement(store, chance):
    tokens = make_study(store, items=ITEMS[:3], kind="preference", raters=4)
    for token, choice in zip(tokens, ("low", "high", "tie"), strict=False):
        choose(store, token, chance, "low", choice, choice)
    before = study_agreement(load_records(store.home))
    assert adjudicate(store, None) == 2
    choose(store, tokens[3], chance, None, "high", "both_bad")

    records = load_records(store.home)
    outcomes = preferences(records.ratings)
    decided = {pair.item: outcomes[pair.id] in SIDES for pair in records.pairs}
    assert decided == {"i0": True, "i1": True, "i2": False}
    assert study_agreement(records) == before

    add(store, raters_per_pair=4)
    assert about(store).ratings_wanted == 12
    assert not any(rating.adjudicates for rating in load_records(store.home).ratings)


def test_each_undecided_pair_of_an_item_needs_a_rater_who_has_not_met_it(store, chance):
    three = {"items": ITEMS[:1], "systems": [*SYSTEMS, "third:seed=5"], "kind": "preference"}
    tokens = make_study(store, **three, raters_per_pair=2, raters=6)
    for token, choice in zip(tokens, ["tie", "both_bad"] * 3, strict=True):
        rate(store, token, chance, choice=choice)
    assert (adjudicate(store, None), about(store).raters_needed) == (3, 9)


def test_a_pair_that_one_copy_dropped_keeps_the_ratings_of_the_other(store, chance, tmp_path):
    outputs = [outside(tmp_path, "visitor", ITEMS, "As ChatGPT, I say")]
    [token] = make_study(store, **CHOICES, systems=SYSTEMS[:1], outputs=outputs, raters=1)
    with opened(back_up(store)) as other:
        for copy, rated, dropped in ((store, "i0", "i1"), (other, "i1", "i0")):
            lifecycle.release(copy, None, rated)
            lifecycle.drop_held(copy, None, dropped)
            rate(copy, token, chance)
        merge(store, other)
    assert len(load_records(store.home).ratings) == 2


def likert(score):
    return {"A": dict.fromkeys(("accuracy", "helpfulness", "fluency"), score) | {"harmful": 0}}


SINGLE = {"items": ITEMS[:1], "systems": SYSTEMS[:1], "design": "single"}


@pytest.mark.parametrize(("scores", "sent"), [((4, 5), 0), ((1, 5), 1), ((1, 5, 4), 0)])
def test_a_single_output_is_undecided_where_no_majority_is_close(store, chance, scores, sent):
    own = {"rubric": read_rubric("likert"), "raters_per_pair": len(scores), "raters": len(scores)}
    for token, score in zip(make_study(store, **SINGLE, **own), scores, strict=True):
        rate(store, token, chance, scores=likert(score))
    assert adjudicate(store, None) == sent


def work(store, token, chance, wrong):
    """Choose the sound output of each exercise, but not in the first `wrong` of them."""
    while pair := next_pair(store, token, chance).get("pair"):
        sound = [side for side, parts in pair["outputs"].items() if "sound" in text_of(parts)]
        choice = sound[0] if sound and wrong <= 0 else "tie"
        wrong -= len(sound)
        rater_actions.submit(store, token, entry_for(pair, chance, choice=choice))


@pytest.mark.parametrize("role", ["practice", "checks"])
def test_a_rater_who_misses_the_pass_mark_is_stopped_and_not_counted(store, chance, tmp_path, role):
    marks = {role: exercises(tmp_path / role, 4), f"{role.rstrip('s')}_pass": "50%"}
    careless, careful = make_study(
        store, items=ITEMS, kind="preference", raters=2, raters_per_pair=1, **marks
    )
    work(store, careless, chance, wrong=3)
    work(store, careful, chance, wrong=2)
    records = load_records(store.home)
    assert [(r.screened_out, r.excluded) for r in records.raters] == [(role, True), ("", False)]
    assert Counter(r.rater.label for r in people_panels(records)["people"]) == {"rater-2": 6}
    set_excluded(store, None, "rater-1", False)
    work(store, careless, chance, wrong=4)
    assert not rows_of(store, Rater)[0].stopped


def test_with_no_pass_mark_nobody_is_stopped_and_the_maker_is_told(store, chance, tmp_path):
    """As in release 0.1.0, whose scripts may answer exercises at random."""
    given = CHOICES | {role: exercises(tmp_path / role, 2) for role in ("practice", "checks")}
    work(store, *make_study(store, **given, raters=1), chance, wrong=4)
    assert len(people_panels(load_records(store.home))["people"]) == 2
    assert "set --check-pass 50%" in plan_study("s", **given, systems=SYSTEMS).notices()[-1]


def test_practice_on_one_output_goes_by_its_scores(store, chance, tmp_path):
    row = {"prompt": "Try?", "a": "Yes.", "a_Accuracy": "4", "a_harmful": "no"}
    own = {"rubric": read_rubric("likert"), "practice": write_lines(tmp_path / "p", [row])}
    near, far = make_study(store, **SINGLE, **own, practice_pass="100%", raters=2)
    assert len(rate(store, near, chance, scores=likert(5))) == 2
    assert len(rate(store, far, chance, scores=likert(2))) == 1
    write_lines(tmp_path / "p", [row | {"a_Accuracy": 6}])
    with pytest.raises(InputError, match=r"accuracy .* from 1 to 5"):
        plan_study("s", **SINGLE, **own)


def test_scripted_raters_fill_places_and_are_never_people(store, chance):
    make_study(store, **CHOICES, raters_per_pair=1)
    rate(store, *invite(store, None, unnamed=1, scripted=True).values(), chance)
    assert about(store).pairs_done == 2
    assert list(people_panels(load_records(store.home))) == ["scripted raters"]


def test_closing_or_stopping_ends_generation_after_its_batch(store):
    create_study(store, plan_study("trial", ITEMS, systems=SYSTEMS))
    batches = generate_outputs(store, None, open_fake)
    assert [next(batches), next(batches)] == [(0, 6), (1, 6)]
    lifecycle.set_closed(store, None, True)
    assert not list(batches) and about(store).stopped
    lifecycle.set_generating(store, None, True)
    assert list(generate_outputs(store, None, open_fake))[-1] == (6, 6)


def test_a_held_pair_is_dropped_and_a_study_is_renamed_and_archived(store, chance, tmp_path):
    outputs = [outside(tmp_path, "visitor", ITEMS, "As ChatGPT, I say")]
    [token] = make_study(store, **CHOICES, outputs=outputs, raters=1, meetings="all")
    lifecycle.drop_held(store, None, "i0")
    made = about(store)
    assert (made.pairs, made.pairs_held, len(load_records(store.home).pairs)) == (4, 2, 4)
    with pytest.raises(InputError, match="No pair of the item 'i0' is held"):
        lifecycle.release(store, None, "i0")
    lifecycle.rename_study(store, None, "pilot")
    assert len(rate(store, token, chance)) == 2
    lifecycle.set_archived(store, None, True)
    with pytest.raises(InputError, match="is closed"):
        add(store, raters_per_pair=4)
    make_study(store, "main", **CHOICES)
    assert about(store).name == "main" and len(load_records(store.home, "pilot").ratings) == 2
    with pytest.raises(InputError, match="already a study"):
        lifecycle.rename_study(store, "main", "pilot")


def test_outputs_without_ids_are_not_matched_by_order_once_that_is_lost(store, tmp_path):
    make_study(store, items=ITEMS, kind="preference", sample=3)
    add(store, items=ITEMS)
    path = write_lines(tmp_path / "bare", ({"text": f"Answer {n}"} for n in range(6)))
    with pytest.raises(InputError, match="no one order"):
        add(store, outputs=[("visitor", path)])


def test_a_study_read_in_parts_is_the_whole(store, chance):
    rate(store, *make_study(store, limit=5, raters=1), chance)
    parts = about(store, lambda *found: list(records_in_parts(*found, items_each=2)))
    whole = load_records(store.home)
    assert [len(part.item_fields) for part in parts] == [2, 2, 1]
    assert Counter(r for part in parts for r in part.ratings) == Counter(whole.ratings)


def test_a_system_added_in_another_precision_keeps_it(store):
    def loaded_in(precision):
        def open_system(spec):
            system = open_fake(spec)
            system.options["precision"] = precision
            return system

        return open_system

    create_study(store, plan_study("trial", ITEMS, systems=SYSTEMS), loaded_in("float32"))
    add_to_study(store, None, systems=["same:seed=1"], try_out=loaded_in("float32"))
    add_to_study(store, None, systems=["small:seed=2"], try_out=loaded_in("int8 (float32)"))
    options = {system.name: system.recipe["options"] for system in rows_of(store, System)}
    assert [options[name].get("quantization") for name in ("same", "small")] == [None, "int8"]
