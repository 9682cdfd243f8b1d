import csv
import json

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graftlab.engine.common import datafiles
from graftlab.engine.common.datafiles import parse_columns, read_records, stream_records
from graftlab.engine.common.errors import InputError

NAMES = ("id", "prompt")
TEXT = st.text(st.sampled_from([*"ab1,;\"'\t|#{[ \n", "é", "蜂", "\u2028"]), max_size=6)
ROWS = st.lists(
    st.builds(lambda a, b: {"ID": f"x{a}", "Prompt": f"{b}?"}, TEXT, TEXT), min_size=1, max_size=4
)


def delimited(separator, encoding):
    def write(path, rows):
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows([rows[0], *map(dict.values, rows)])

    return write


def workbook(path, rows):
    book = openpyxl.Workbook()
    for cells in (["My items"], [], rows[0], *map(dict.values, rows)):
        book.active.append(list(cells))
    book.save(path)


def as_json(shape):
    return lambda path, rows: path.write_text(json.dumps(shape(rows), indent=1))


WRITERS = {
    "csv": delimited(",", "utf-8-sig"),
    "semicolons": delimited(";", "utf-8"),
    "tsv": delimited("\t", "utf-16"),
    "xlsx": workbook,
    "array": as_json(list),
    "wrapped": as_json(lambda rows: {"version": 1, "data": rows}),
    "pandas": as_json(lambda rows: {k: dict(enumerate(r[k] for r in rows)) for k in rows[0]}),
    "lines": lambda path, rows: path.write_text(
        "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows), "utf-8"
    ),
    "parquet": lambda path, rows: pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(rows), path
    ),
}


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=15, derandomize=True)
@given(rows=ROWS)
def test_every_format_gives_back_the_same_records(tmp_path_factory, format, rows):
    path = tmp_path_factory.getbasetemp() / "records"
    WRITERS[format](path, rows)
    expected = [{"id": row["ID"], "prompt": row["Prompt"]} for row in rows]
    assert [record for _, record in read_records(path, names=NAMES)] == expected


@pytest.mark.parametrize("format", ["csv", "lines"])
@settings(max_examples=15, derandomize=True)
@given(rows=ROWS)
def test_a_large_file_is_streamed_to_the_same_records(tmp_path_factory, format, rows):
    path = tmp_path_factory.getbasetemp() / "streamed"
    WRITERS[format](path, rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datafiles, "STREAM_FROM_BYTES", 0)
        assert list(stream_records(path, NAMES)) == read_records(path, names=NAMES)


@pytest.mark.parametrize("format", ["csv", "xlsx", "array", "lines", "parquet"])
@settings(max_examples=20, derandomize=True)
@given(place=st.floats(0, 1), noise=st.binary(max_size=3), cut=st.booleans())
def test_a_damaged_file_gives_records_or_a_message(tmp_path_factory, format, place, noise, cut):
    path = tmp_path_factory.getbasetemp() / "damaged"
    WRITERS[format](path, [{"id": "a", "prompt": "Why?"}] * 2)
    data = path.read_bytes()
    at = int(place * len(data))
    path.write_bytes(data[:at] + noise + (b"" if cut else data[at + len(noise) :]))
    try:
        assert all(isinstance(record, dict) for _, record in read_records(path, names=NAMES))
    except InputError as error:
        assert str(path) in str(error)


def test_a_named_column_displaces_one_of_that_name(tmp_path, caplog):
    path = tmp_path / "items.csv"
    path.write_text('id,prompt,"Question, as asked"\n1,template,Why?\n')
    columns = parse_columns("Prompt=Question, as asked,id=id", NAMES)
    [(line, record)] = read_records(path, columns, NAMES)
    assert (line, record) == (2, {"id": "1", "prompt": "Why?", "original_prompt": "template"})
    read_records(path, {"prompt": "Frage"}, NAMES)
    assert "no column 'Frage', so its prompt is the column 'prompt'" in caplog.text
    with pytest.raises(InputError, match="no column 'Frage' for canvas"):
        read_records(path, {"canvas": "Frage"}, ["canvas"])
    with pytest.raises(InputError, match="'promt' is not a name for a column"):
        parse_columns("promt=Frage", NAMES)
