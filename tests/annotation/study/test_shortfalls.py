"""A study says at once where it will collect less than expected."""

from judging import judge, scoring
from mock_endpoint import serving
from studying import make_study, rate, rows_of, write_lines

from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.annotation.exports import importing
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.reporting.report import build_report
from graftlab.annotation.storage.schema import Judgement
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.overview import overview, unmarked_items
from graftlab.annotation.study.planning import plan_study
from graftlab.engine.canvas.items import Item

FREE = "{4}<discourse>change the subject</discourse>{4}"
SYSTEMS = ["none", "warm:adapter=none,seed=1"]


def test_items_that_the_rubric_does_not_fit_are_named():
    canvases = {
        "fine": "{4}<discourse>summary</discourse>{4}",
        "bare": "{8}",
        "mixed": "{4}<style>stoic</style>{4}<literal>So.</literal>",
        "free": FREE,
        "typo": "{4}<discourse>Sumary</discourse>{4}",
    }
    items = [Item(id_, "Why?", canvas) for id_, canvas in canvases.items()]
    bare, mixed, free, typo = plan_study("s", items, systems=SYSTEMS).notices()
    assert "no anchor" in bare and bare.endswith(
        "no scores, since the rubric does not fit them: 'bare'."
    )
    assert mixed.endswith(": 'mixed'.")
    assert free.endswith("general D1: 'free', 'typo'.")
    assert typo.endswith("'summary': 'typo'.")
    assert plan_study("s", items, systems=SYSTEMS, kind="preference").notices() == []


def test_outputs_that_cannot_train_are_named(tmp_path):
    texts = {"fine": "A [[ANCHOR]] So. b", "lost": "A So. c", "other": "A [[ANCHOR]] No. b"}
    items = [Item(id_, "Why?", "{4}<literal>So.</literal>{4}") for id_ in texts]
    outputs = [
        (name, write_lines(tmp_path / name, ({"id": i, "text": t} for i, t in of_system.items())))
        for name, of_system in (("one", texts), ("two", dict.fromkeys(texts, texts["fine"])))
    ]
    unmarked, astray, same = plan_study("s", items, purpose="collect", outputs=outputs).notices()
    assert unmarked.endswith("nothing to train on: 'lost'.")
    assert astray.endswith("nothing to train on: 'other'.")
    assert same.endswith("no preference: 'fine'.")


def test_a_free_text_move_is_scored_beside_what_was_rated_without_scores(store, chance, tmp_path):
    def set_kind(kind):
        with store.write() as session:
            lifecycle.find_study(session, None).kind = kind

    tokens = make_study(store, items=[Item(str(n), f"Why {n}?", FREE) for n in range(3)], raters=3)
    with serving(scoring) as server:
        set_kind("preference")  # as an earlier release asked about such a move
        assert not rate(store, tokens[0], chance)[0][0]["criteria"]
        judge(store, server, "a", runs=1)
        set_kind("rubric")
        judge(store, server, "a", runs=2)
        judge(store, server, "b", runs=1)
    assert sorted(len(row.scores) for row in rows_of(store, Judgement)) == [1] * 12 + [10] * 6
    for token in tokens[1:]:
        assert rate(store, token, chance)[0][0]["criteria"][0]["name"] == "The move is made"
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)
    with store.read() as session:
        study = lifecycle.find_study(session, None)
        assert len(overview(session, study)["raters"]) >= 3
        assert not unmarked_items(session, study)
    export_study(store, None, tmp_path / "out", "csv")
    records = load_records(store.home, importing.import_study(store, tmp_path / "out", "copy"))
    people = build_report(records).panels[0]
    assert (people.ratings, {score.level for score in people.scores}) == (9, {"L3"})
    assert next(row.raters for row in study_agreement(records) if row.dimension == "D1") == 2
