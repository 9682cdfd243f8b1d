"""Small files in the shapes that the platforms export, all holding the same nine scores."""

import csv
import io
import json

import pytest

from graftlab.annotation.tables.scores import read_scores
from graftlab.engine.common.errors import InputError

SCORES = {"t1": (1, 2, 1), "t2": (5, 4, 5), "t3": (3, 3, 2)}
ROWS = [(t, f"w{w}", score) for t, scores in SCORES.items() for w, score in enumerate(scores)]
POINTS = range(1, 6)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    names = list({name: None for row in rows for name in row})
    writer = csv.DictWriter(text, names, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_lines(rows):
    return "\n".join(map(json.dumps, rows))


def mturk(answer):
    rows = [(*row, "Approved") for row in ROWS] + [("t1", "w9", 5, "Rejected")]
    return as_csv(
        [
            {"HITId": t, "Reward": 0.1, "WorkerId": w, "AssignmentStatus": status}
            | {"WorkTimeInSeconds": 9 * s, "Input.length": len(t), **answer(s)}
            for t, w, s, status in rows
        ]
    )


def label_studio(answer):
    return [
        {"annotation_id": n, "annotator": w, "id": t, "lead_time": n, "words": 7, "q": answer(s)}
        for n, (t, w, s) in enumerate(ROWS)
    ]


def label_studio_tasks():
    def annotation(by, score, cancelled=False):
        result = [
            {"from_name": "q", "type": "rating", "value": {"rating": score}},
            {"from_name": "where", "value": {"start": 0, "end": 2, "labels": ["x"]}},
        ]
        return {"completed_by": by, "was_cancelled": cancelled, "result": result}

    return [
        {
            "id": number,
            "data": {"text": "Hi", "id": 1},
            "annotations": [
                *(annotation({"email": f"w{w}"}, score) for w, score in enumerate(scores)),
                annotation(9, 1, cancelled=True),
            ],
        }
        for number, scores in enumerate(SCORES.values())
    ]


def potato(answer, user="user"):
    consent = {user: "w0", "instance_id": "consent.html", **answer(1)}
    return [consent, *({user: w, "instance_id": t, **answer(s)} for t, w, s in ROWS)]


def qualtrics(name, wording="How fluent is it?\n{}", ids=True):
    columns = {name(number, task): task for number, task in enumerate(SCORES, 1)}
    own = {"StartDate": "2025-01-02", "Status": 0, "Duration (in seconds)": 5, "age_group": 3}
    rows = [
        {"ResponseId": f"R_{w}", **own} | {c: SCORES[task][w] for c, task in columns.items()}
        for w in range(3)
    ]
    rows.append(rows[0] | {"ResponseId": "R_9", "Status": "Survey Preview"})
    rows.append(rows[0] | {"ResponseId": "R_8"} | dict.fromkeys(columns, -99))
    words = {c: c for c in rows[0]} | {c: wording.format(task) for c, task in columns.items()}
    import_ids = {column: json.dumps({"ImportId": column}) for column in rows[0]}
    return as_csv([words, *[import_ids] * ids, *rows])


EXPORTS = {
    "MTurk": mturk(lambda s: {"Answer.q": s, "Answer.comments": s}),
    "MTurk, radio buttons": mturk(lambda s: {f"Answer.q.{n}": str(n == s).lower() for n in POINTS}),
    "MTurk, packed": mturk(
        lambda s: {"Answer.taskAnswers": json.dumps([{"q": {n: n == s for n in POINTS}}])}
    ),
    "Label Studio, a rating": as_csv(label_studio(lambda s: json.dumps([{"rating": s}]))),
    "Label Studio, a choice": as_csv(label_studio(str)),
    "Label Studio, JSON-MIN": json.dumps(label_studio(lambda s: [{"number": s}])),
    "Label Studio, JSON": json.dumps(label_studio_tasks(), indent=1),
    "Potato, a scale": as_csv(potato(lambda s: {f"q:::scale_{s}": s}), "\t"),
    "Potato, options": as_csv(potato(lambda s: {f"q:::{s}": "true", "span_annotation:::x": "[]"})),
    "Potato, a slider": as_csv(potato(lambda s: {"q:::slider": s})),
    "Potato, a grid": as_csv(potato(lambda s: {"grid.q": s}, "user_id")),
    "Potato, lines": as_lines(
        potato(lambda s: {"label_annotations": {"q": {f"scale_{s}": "on"}}}, "user_id")
    ),
    "Potato 2, lines": as_lines(
        potato(lambda s: {"labels": {"q": {s: str(s)}}, "spans": {}}, "user_id")
    ),
    "Qualtrics, a loop": qualtrics(lambda number, _: f"{number}_Q5"),
    "Qualtrics, tags": qualtrics(lambda _, task: f"{task}_fluency", ids=False),
    "Qualtrics, a grid": qualtrics(lambda number, _: f"Q5_{number}", "How fluent? - {}"),
    "Qualtrics, one wording": qualtrics(lambda number, _: f"Q{number}"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, metric="interval", **columns):
        (tmp_path / "export").write_text(text, newline="")
        return read_scores(tmp_path / "export", metric, columns)

    return read


def summary(scores):
    by_unit = [sorted(scores.values[scores.units == unit]) for unit in range(scores.items)]
    return by_unit, len(scores.rater_names)


EXPECTED = [sorted(scores) for scores in SCORES.values()], 3


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_answers_and_nothing_else(read, name):
    (scores,) = read(EXPORTS[name])
    assert summary(scores) == EXPECTED


@pytest.mark.parametrize("name", ["MTurk, packed", "Label Studio, a choice", "Potato, a scale"])
def test_the_case_of_the_header_does_not_count(read, name):
    header, _, rows = EXPORTS[name].partition("\n")
    assert summary(*read(f"{header.upper()}\n{rows}")) == EXPECTED


def test_columns_can_be_named(read):
    table = as_csv([{"n": 1, "Satz": t, "Wer": w, "Note": s, "age": 30} for t, w, s in ROWS])
    (scores,) = read("Runde 2\n" + table, item="satz", annotator="Wer", score="Note")
    assert (scores.dimension, summary(scores)) == ("Note", EXPECTED)
    unclear = qualtrics(lambda number, _: f"Q{number}", "{} Is it fluent?")
    with pytest.raises(InputError, match="not clear which columns"):
        read(unclear)
    assert summary(*read(unclear, task="Q*")) == EXPECTED
    with pytest.raises(InputError, match="no column 'Satz' for the item"):
        read(EXPORTS["MTurk"], item="Satz")


def test_the_outputs_of_an_item_are_scored_apart_and_resampled_together(read):
    table = [{"item": 1, "system": t, "rater": w, "score": s} for t, w, s in ROWS]
    (scores,) = read(as_csv(table))
    assert (scores.items, len(set(scores.units)), len(set(scores.groups))) == (1, 3, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (mturk(lambda s: {"Answer.taskAnswers": '[{"q":'}), "row 2 has a cell whose JSON"),
        (as_lines([{"id": 1, "label_annotations": {}}]), "one Potato user's file"),
        (as_csv(label_studio(lambda s: "same")), "Name one with --columns score="),
        ("HITId,WorkerId,Answer.q\n", "a header but no scores"),
    ],
    ids=["damaged", "one user", "no answers", "no rows"],
)
def test_an_export_that_cannot_be_read_says_why(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
