import csv
import io
import json
import logging

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graftlab.annotation.tables import scores as tables_scores
from graftlab.cli import main
from graftlab.engine.common.datafiles import read_table
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.tables import _read_sheets

LONG = """item,annotator,dimension,score
1,Zoë,score,1
1,two,score,1.5
2,Zoë,score,3
2,two,score,4
3,Zoë,score,5
3,two,score,5
4,Zoë,score,2
"""
WIDE = "item,Zoë,two\n1,1,1.5\n2,3,4\n3,5,5\n4,2,\n"
BODY = LONG.partition("\n")[2]


@pytest.fixture
def run(tmp_path, capsys):
    """The command's rows, or its message."""

    def run(content, *flags):
        path = tmp_path / "scores.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["agreement", str(path), "--json", *flags])
        printed = capsys.readouterr()
        assert bool(status) != bool(printed.out)
        return printed.err if status else json.loads(printed.out)["rows"]

    return run


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        for row in csv.reader(io.StringIO(text)):
            sheet.append([float(c) if c.replace(".", "").isdigit() else c or None for c in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


SAME_TABLE = {
    "wide": WIDE,
    "bom and crlf": LONG.replace("\n", "\r\n").encode("utf-8-sig"),
    "carriage returns": LONG.replace("\n", "\r"),
    "utf-16 tabs": LONG.replace(",", "\t").encode("utf-16"),
    "windows-1252": LONG.encode("cp1252"),
    "decimal commas": "sep=;\n" + LONG.replace(",", ";").replace(".", ","),
    "quoted decimal comma": LONG.replace(",1.5", ',"1,5"'),
    "padded": LONG.replace(",", ", ").replace("two", '"two"'),
    "titles": "Ratings, round 2,,\nAnnotator:,all\n\n" + LONG,
    "wide with titles": "Scores; by item, and rater\n,,\n" + WIDE,
    "comments and gaps": "# made by hand, mostly\n" + LONG.replace("\n3,Z", "\n,,,\n# x, y\n3,Z"),
    "two files joined": LONG.replace("\n3,Z", "\n\ufeffitem,annotator,dimension,score\n3,Z"),
    "other names": "Item ID,RATER,Criterion,Rating\n" + BODY,
    "spellings": LONG.replace("2,Zoë,score", "2.0, ZOE\u0308 ,Score.").replace("3,t", "3E+00,t"),
    "rows reversed": "item,annotator,dimension,score\n" + "\n".join(BODY.split()[::-1]),
    "missing marks": LONG + "4,two,score,N/A\n5,two,score,-\n",
    "column for each dimension": "item,rater,Score \n" + BODY.replace(",score", ""),
    "row names": WIDE.replace("item", ""),
    "own name for items": WIDE.replace("item", "poem_id"),
    "item named like a column": WIDE.replace("item", "word_id").replace("\n4,", "\nsample,"),
    "numbered items, short row": "#,Zoë,two\n#a,1,1.5\n#b,3,4\n#c,5,5\n#d,2\n",
    "sums and notes": "item,Zoë,two,Mean,why\n1,1,1.5,1,odd\n2,3,4,3\n3,5,5,5\n4,2\nTotal,11,10\n",
    "xlsx": workbook(About="Read me\nScores from 1 to 5", Scores="Round 2\n\n" + LONG),
    "wide xlsx": workbook(Scores=WIDE),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(run, name):
    (clean,) = run(LONG)
    assert clean["alpha"] == pytest.approx(1 - 5 * 1.25 / (6 * 78.25 - 19.5**2))
    assert run(SAME_TABLE[name]) == [clean]


FAULTS = [
    (LONG + "2,TWO,score,4\n", "row 9: a duplicate: 'two' scored the item '2' on row 5 too"),
    (WIDE + "1,2,2\n", "row 6: a duplicate"),
    ("Title\n\n" + LONG.replace(",3\n", ",Good\n"), "row 6: the score 'Good' is not a number"),
    (WIDE.replace("1.5", "inf"), "row 2: the score 'inf' is not a number"),
    (WIDE.replace("1.5", "1e400"), "row 2: the score '1e400' is over the limit"),
    (WIDE.replace("1.5", "#REF!"), "row 2: the score '#REF!' is a spreadsheet's error"),
    (WIDE.replace("1.5", '"1,500"'), "row 2: the score '1,500' could have decimals or thousands"),
    ("item;a;b\n1;1,5;2\n2;1.500;3\n", "row 3: the score '1.500' could have decimals"),
    (LONG.replace("1.5", "1,5"), "row 3: it has 5 cells and the header has 4"),
    (LONG.replace("2,two", '2,"two'), "row 5: a quote is not closed"),
    (LONG.replace("1,two", ",two"), "row 3: the item is empty"),
    (LONG.replace("1,two", "NaN,two"), "row 3: 'NaN' is not an item"),
    (LONG.replace("1,two,score", "1,two,"), "row 3: the dimension is empty"),
    ("item,level,a,b\n1,L1,1,2\n2,,3,3\n", "row 3: the level is empty"),
    ("item,group,rater,score\n1,x,a,1\n1,y,b,2\n", "row 3: the item '1' is in another group"),
    ("item,a,b\n1,yes,no\n2,no,no\n", "pass --metric nominal"),
    ("a,b,c\n1,2,3\n", "no column is named item"),
    ("item,score\n1,2\n", "no column is named annotator"),
    ("item,rater,dimension,points\n1,a,x,2\n", "no column is named score"),
    ("item,rater,score,Score\n1,a,1,2\n", "two columns are named score"),
    ("item,a,b\n", "a header but no scores"),
    ("\n\n", "is empty"),
    ("[]", "is empty"),
    ('{"item": 1, "a": Infinity, "b": 2}', "the score 'Infinity' is not a number"),
    (workbook(One=WIDE, Two=WIDE), "several sheets (One, Two)"),
    (workbook(Scores=WIDE)[:900], "cannot be read as a workbook"),
    (b"\xd0\xcf\x11\xe0", "old or encrypted workbook"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_with_its_row(run, content, message):
    assert message in run(content)


def test_limits_and_scales_are_enforced(run, monkeypatch):
    assert "row 2: the score '-1' is below 0" in run("item,a,b\n1,-1,2\n", "--metric", "ratio")
    assert "Leave one of them out" in run(WIDE, "--study", "pilot")
    monkeypatch.setattr(tables_scores, "MAX_SCORES", 3)
    assert "row 3: the limit is 3 scores" in run(WIDE)


def test_labels_are_nominal_and_so_is_the_winner(run):
    (labels,) = run("item,a,b\n1,Tie,tie\n2,1,1.0\n3,none,1\n", "--metric", "nominal")
    assert labels["raw_agreement"] == pytest.approx(2 / 3)
    rows = run("item,rater,D1,Winner\n1,a,3,A\n1,b,4,A\n2,a,1,B\n2,b,1,B\n")
    assert [(row["dimension"], row["metric"]) for row in rows] == [
        ("D1", "interval"),
        ("Winner", "nominal"),
    ]
    assert rows[1]["alpha"] == 1


def test_levels_stay_apart_and_groups_are_resampled_whole(run):
    one, two = run("level,group,item,a,b\nL1,x,1,1,2\nL1,x,2,3,3\nL2,,1,9,9\nL2,,2,7,7\n")
    assert (one["level"], one["low"]) == ("L1", None)  # a single group
    assert (two["level"], two["alpha"], two["low"]) == ("L2", 1, None)


def test_whatever_is_left_out_is_mentioned(run, caplog):
    with caplog.at_level(logging.INFO):
        run(SAME_TABLE["sums and notes"] + "5,,NA\n")
    for words in ("columns Mean", "columns why", "row 6, which sums", "row 7", "Zoë, two"):
        assert words in caplog.text


@pytest.mark.parametrize(
    "table",
    [
        LONG + "1,Mean,score,1.25\n2,Mean,score,3.5\n",
        "item,Zoë,two,Mean score\n1,1,1.5,1.25\n2,3,4,3.5\n3,5,5,5\n4,2,,2\n",
        "Unnamed: 0,item,Zoë,two\n0,1,1,1.5\n1,2,3,4\n2,3,5,5\n3,4,2,\n",
        WIDE.replace("item", "Unnamed: 0"),
        WIDE.replace("item", "participant_id"),
        "instance_id,user_id,score\n" + BODY.replace("score,", ""),
        "item,participant,score\n" + BODY.replace("score,", ""),
    ],
)
def test_only_raters_count_as_raters(run, table):
    assert run(table) == run(LONG)


def test_a_label_that_may_mean_no_score_is_mentioned(run, caplog):
    with caplog.at_level(logging.INFO):
        run("item,a,b\n1,1,None\n2,2,2\n", "--metric", "nominal")
    assert "Took 'None', as on row 2, for a label" in caplog.text


def test_far_empty_cells_of_a_workbook_are_not_kept(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(scores=WIDE)))
    for row in (2, 5000):
        book["scores"].cell(row, 16_384).number_format = "0.0"
    book.save(tmp_path / "far.xlsx")
    kept = _read_sheets("far.xlsx", (tmp_path / "far.xlsx").read_bytes())["scores"]
    assert [len(cells) for _, cells in kept] == [3, 3, 3, 3, 2]


CELLS = st.text(st.sampled_from([*'ab1,;"\t|# \n\r', "é", "\u2028"]), max_size=6)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(CELLS.map("x{}".format), CELLS, CELLS), max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_cells_come_back_exactly_as_written(tmp_path_factory, rows, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text", "more"), *rows])
    assert [tuple(cells) for _, cells in read_table(path, ["id", "text"]).rows] == rows


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*'1,;"\n-.e#', "item", "rater", "score", "level", "winner"])))
def test_any_text_gives_scores_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    for start in ("", "item,a,b\n1,"):
        path.write_text(start + "".join(pieces))
        try:
            assert all(len(scores.values) for scores in tables_scores.read_scores(path))
        except InputError as error:
            assert str(path) in str(error)
