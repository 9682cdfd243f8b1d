import csv
import json

import pytest
from studying import make_study, rate, rows_of, write_lines

from graftlab.annotation import votes
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.feedback.preferences import home_preferences
from graftlab.annotation.storage.schema import Pair, Rater
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.tables.rating_import import import_ratings
from graftlab.cli import main
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.errors import InputError

ITEMS = [Item(f"q{n}", f"Why {n}?", "{8}") for n in range(1, 4)]
RUBRIC = '[criteria.fluency]\nlabels = ["poor", "fair", "good"]\n'
# In every file below, each of two raters finds the output of `good` better on each item.
SHOWN = [
    (item.id, rater, *(("good", "weak") if (n + turn) % 2 else ("weak", "good")))
    for n, item in enumerate(ITEMS)
    for turn, rater in enumerate(("W1", "W2"))
]
SCORE = {"good": 3, "weak": 1}


def text(item, system):
    return f"A {system} answer to {item}."


@pytest.fixture
def local(tmp_path):
    with Store(tmp_path / "home", create=True) as store:
        yield store


@pytest.fixture
def study(local, tmp_path):
    def study(kind="preference", store=local, names=("good", "weak"), **options):
        outputs = [
            (s, write_lines(tmp_path / s, ({"id": i.id, "text": text(i.id, s)} for i in ITEMS)))
            for s in names
        ]
        (tmp_path / "rubric.toml").write_text(options.pop("rubric", RUBRIC))
        options |= {"rubric": read_rubric(tmp_path / "rubric.toml"), "purpose": "collect"}
        make_study(store, items=ITEMS, systems=(), outputs=outputs, kind=kind, **options)
        return store

    return study


@pytest.fixture
def saved(tmp_path):
    def saved(rows, name="ratings.csv"):
        rows = list(rows)
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / name

    return saved


def finished(store):
    lifecycle.set_closed(store, "trial", True)
    lifecycle.unblind(store, "trial")
    return load_records(store.home, "trial")


def winners(records):
    return [getattr(rating.pair, votes.verdict(rating)).system for rating in records.ratings]


def plain(item, rater, a, b):
    return {"item": item, "rater": rater, "system_a": a, "system_b": b, "winner": side(a)}


def side(a, words="AB"):
    return words[a != "good"]


CHOICES = {
    "sides": plain,
    "the winner's name": lambda i, r, a, b: {"Item ID": i.upper(), "Worker": r, "Winner": "Good"},
    "an arena": lambda i, r, a, b: (
        {"question_id": i, "judge": r, "model_a": a, "model_b": b}
        | {"winner": side(a, ["model_a", "model_b"])}
    ),
    "MTurk": lambda i, r, a, b: (
        {"HITId": i + a, "WorkerId": r, "Input.prompt": f"Why {i[1]}?", "Input.system1": a}
        | {"Input.system2": b, "Answer.best.1": a == "good", "Answer.best.2": b == "good"}
    ),
    # Its own ids are the items' in another order, and must not be taken for them.
    "Label Studio": lambda i, r, a, b: (
        {"id": f"q{4 - int(i[1])}", "annotation_id": 1, "annotator": r, "lead_time": 4.5}
        | {"text1": text(i, a), "text2": text(i, b)}
        | {"choice": json.dumps([{"selected": side(a, ["left", "right"])}])}
    ),
}


@pytest.mark.parametrize("name", CHOICES)
def test_choices_reach_the_right_system(study, saved, name):
    store = study()
    result = import_ratings(store, None, saved(CHOICES[name](*shown) for shown in SHOWN))
    assert str(result) == "Imported 6 ratings by 2 raters."
    records = finished(store)
    assert winners(records) == ["good"] * 6
    assert [rating.pair.item for rating in records.ratings] == [shown[0] for shown in SHOWN]
    on_left = [None if "name" in name else a == "good" for _, _, a, _ in SHOWN]
    assert [rating.first_on_left for rating in records.ratings] == on_left


def each_output(row):
    return [row(item, rater, system) for item, rater, *systems in SHOWN for system in systems]


SCORES = {
    "both sides": [
        plain(i, r, a, b) | {"a_fluency": SCORE[a], "Fluency B": f"{SCORE[b]}.0"}
        for i, r, a, b in SHOWN
    ],
    "one at a time": each_output(
        lambda i, r, s: {"id": i, "rater": r, "model": s, "rating": f"{SCORE[s]} - so"}
    ),
    "long, with labels": each_output(
        lambda i, r, s: (
            {"rater": r, "output": text(i, s), "dimension": "Fluency"}
            | {"score": "Good" if s == "good" else "poor"}
        )
    ),
}


@pytest.mark.parametrize("name", SCORES)
def test_scores_reach_the_report_and_training(study, saved, name, capsys):
    store = study("rubric")
    home = ["--home", str(store.home)]
    assert main(["study", "import-ratings", str(saved(SCORES[name])), *home]) == 0
    records = finished(store)
    assert {(r.first_scores, r.second_scores) for r in records.ratings} == {((3,), (1,))}
    capsys.readouterr()
    assert main(["study", "report", "--format", "json", "--no-scorers", *home]) == 0
    [panel] = json.loads(capsys.readouterr().out)["panels"]
    assert [row["system"] for row in panel["ranking"]] == ["good", "weak"]
    chosen = [pair.to_json()["chosen"] for pair in home_preferences(store.home, frozenset()).pairs]
    assert chosen == [text(item.id, "good") for item in ITEMS]


def test_an_export_with_only_ids_is_joined_to_its_tasks(study, saved):
    store = study("rubric", design="single")
    outputs = [(item.id, system) for item in ITEMS for system in SCORE]
    tasks = saved(({"item": item, "system": system} for item, system in outputs), "tasks.csv")
    loop = {f"{n}_Q7": SCORE[system] for n, (_, system) in enumerate(outputs, 1)}
    qualtrics = saved([{"StartDate": "2025-01-02", "ResponseId": "R_1", **loop}])
    assert import_ratings(store, None, qualtrics, tasks=tasks).ratings == 6
    potato = saved(
        {"user": "ann", "instance_id": n, f"fluency:::scale_{SCORE[system]}": "true"}
        for n, (_, system) in enumerate(outputs, 1)
    )
    assert import_ratings(store, None, potato, tasks=tasks, scripted=True).ratings == 6
    found = {(r.rater.kind, r.pair.first.system, r.first_scores) for r in finished(store).ratings}
    assert found == {(kind, s, (SCORE[s],)) for kind in ("person", "scripted") for s in SCORE}


def test_a_file_that_has_grown_adds_only_what_is_new(study, store, saved):
    study(store=store)
    rows = [plain(*shown) for shown in SHOWN]
    assert import_ratings(store, None, saved(rows), dry_run=True).ratings == 6
    assert not rows_of(store, Rater)
    import_ratings(store, None, saved(rows[:3]))
    more = [*rows, rows[0] | {"item": "check"}, rows[0] | {"rater": "W3", "winner": ""}]
    assert str(import_ratings(store, None, saved(more))) == (
        "Imported 3 ratings by 2 raters. Already in the study: 3. Left out rows whose item is not "
        "in the study: 1, from row 8. Left out rows with an answer missing: 1, from row 9."
    )
    with pytest.raises(InputError, match="line 2: the study has other answers by 'W1'"):
        import_ratings(store, None, saved([rows[0] | {"winner": "tie"}]))
    raters = [(rater.label, rater.participant) for rater in rows_of(store, Rater)]
    assert raters == [("rater-1", "W1"), ("rater-2", "W2")]
    assert [pair.wanted for pair in rows_of(store, Pair)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"system_a": "", "system_b": ""}, "line 3: nothing says which output was A"),
        ({"system_a": "other"}, "'other' is not a system .* are good, weak"),
        ({"system_a": "weak"}, "does not pair these outputs"),
        ({"text_a": text("q1", "weak")}, "its text is not good's"),
        ({"prompt": "Why 2?"}, "another item's prompt"),
        ({"winner": "0"}, "the choice is '0'"),
        ({"rater": "w1"}, "a duplicate: 'w1' rated this on row 2"),
        ({"rater": ""}, "the rater is empty"),
        ({"a_fluency": "4"}, "fluency is '4'. Give a whole number from 1 to 3"),
        ({"a_fluency": "2.5"}, "fluency is '2.5'"),
    ],
)
def test_one_bad_row_stops_the_whole_file(study, saved, change, message):
    store = study("rubric")
    rows = [plain(*shown) | {"a_fluency": 2, "b_fluency": 2} for shown in SHOWN]
    rows[1] |= change
    with pytest.raises(InputError, match=message):
        import_ratings(store, None, saved(rows))
    assert not rows_of(store, Rater)


def test_columns_are_named_and_aspects_follow_the_sides(study, saved, tmp_path):
    store = study(rubric=RUBRIC + "[aspects.brief]\n")
    rows = [
        {"n": i, "who": r, "L": a, "R": b, "Q1": side(a), "Q2": side(b)} for i, r, a, b in SHOWN
    ]
    columns = {"item": "n", "rater": "who", "system_a": "L", "system_b": "R", "brief": "Q2"}
    with pytest.raises(InputError, match=r"no column for choice.*--columns choice=COLUMN"):
        import_ratings(store, None, saved(rows), columns)
    import_ratings(store, None, saved(rows), columns | {"choice": "Q1"})
    finished(store)
    export_study(store, None, tmp_path / "out", "csv")
    ratings = load_records(store.home, import_study(store, tmp_path / "out", "copy")).ratings
    assert {(r.choice, r.aspects["brief"]) for r in ratings} == {("first", "second")}


def test_a_study_s_own_sheet_gives_the_same_ratings_in_another(local, tmp_path, chance):
    rate(local, *make_study(local, raters=1), chance)
    first = finished(local).ratings
    export_study(local, None, tmp_path / "out", "csv")
    make_study(local, "again")
    with (tmp_path / "out/ratings.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 8
    import_ratings(local, "again", tmp_path / "out/ratings.csv")
    lifecycle.set_closed(local, "again", True)
    lifecycle.unblind(local, "again")

    def facts(r):
        return r.pair.item, r.first_on_left, r.choice, r.first_scores, r.second_scores, r.conflict

    assert list(map(facts, load_records(local.home, "again").ratings)) == list(map(facts, first))
