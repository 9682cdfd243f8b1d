import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graftlab.engine.common.datafiles import read_records
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.textfiles import decode_text, read_text

ROWS = [{"id": 1, "text": "], ["}, {"id": 2, "text": "b"}]
ARRAY = json.dumps(ROWS, indent=1)
LINES = [json.dumps(row) for row in ROWS]


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "file"

    return saved


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
)
def test_any_unicode_text_is_read_as_it_was_written_with_no_note(text, encoding):
    assert decode_text(text.encode(), "file") == (text, "")
    assert decode_text(f"\ufeff{text}".encode(encoding), "file") == (text, "")


@pytest.mark.parametrize("text", ["é", "Sí", "Zoë\n", "Café", "£5 ½ × ²", "# coding: koi8-r é"])
def test_short_files_are_read_rightly(text):
    for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-16-be"):
        read, note = decode_text(text.encode(encoding), "file")
        assert (read, bool(note)) == (text, encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "quoted"),
    [
        ("ok\r\nIt’s a café.\r\n".encode() + b"Na\xefve.", "Line 2 reads 'Itâ€™s a cafÃ©.'"),
        ("Wyrażam zgodę".encode("cp1250"), "Line 1 reads 'Wyra¿am zgodê'"),
        ("Я согласен".encode("cp1251"), "Line 1 reads 'ß ñîãëàñåí'"),
        ("a\rb\rit’s naïve".encode("mac_roman"), "Line 3 reads 'itÕs na•ve'"),
        (b"a" * 999 + b"\xe9\x1b" + b"b" * 999, f"reads '{'a' * 40}é\\x1b{'b' * 58}'."),
    ],
    ids=["one stray byte", "cp1250", "cp1251", "mac roman", "a long line"],
)
def test_a_file_that_is_not_unicode_gets_a_note_that_quotes_it(saved, caplog, content, quoted):
    read_text(path := saved(content))
    [note] = caplog.messages
    assert note.startswith(f"{path} is not Unicode, so it was read as Windows-1252.")
    assert quoted in note


@pytest.mark.parametrize(
    "content",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "Agreed.".encode("utf-16")[:-1],
        "同意します。よろしくお願いします。".encode("shift_jis"),
        "“Quoted”".encode() + b"\xef",
    ],
    ids=["an image", "cut-off UTF-16", "an encoding that is not listed", "damaged UTF-8"],
)
def test_bytes_in_none_of_the_encodings_are_refused(saved, content):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_text(saved(content))


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("\n\n".join(LINES), [1, 3]),
        ("\n\ufeff".join(LINES), [1, 2]),
        (",\n".join(LINES), [1, 2]),
        ("\n" + ARRAY, [3, 7]),
        ("\n".join(json.dumps(row, indent=1) for row in ROWS), [1, 5]),
        ("\n".join(f"[{line}]" for line in LINES), [1, 2]),
    ],
)
def test_each_record_has_the_line_that_it_starts_on(saved, content, lines):
    assert read_records(saved(content)) == list(zip(lines, ROWS, strict=True))


def test_an_array_that_is_cut_off_anywhere_is_refused(saved):
    for part in [ARRAY[1:], *(ARRAY[:length] for length in range(1, len(ARRAY)))]:
        with pytest.raises(InputError, match=r"not valid JSON .* cut off"):
            read_records(saved(part))


def test_json_that_is_nested_too_deeply_is_refused(saved):
    with pytest.raises(InputError, match="line 1: this is not valid JSON"):
        read_records(saved("[" * 100_000))
