import json

import pytest

from graftlab import InputError
from graftlab.engine.canvas.items import read_items

ROWS = [
    {"id": "a", "prompt": "Café’s?", "canvas": "{4}", "level": "L2"},
    {"id": "7", "prompt": "Two\nlines", "canvas": "{2}<literal>[x], y</literal>"},
]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("utf-16-be"),
        LINES.encode("cp1252"),
        ("\r\n" + LINES.replace("\n", "\r\n\r\n") + "\r\n").encode(),
        json.dumps(ROWS, indent=2).encode(),
        LINES.replace('"prompt"', '" Prompt"').replace('"7"', "7").encode(),
    ],
    ids=range(8),
)
def test_files_read_the_same_however_they_were_saved(tmp_path, content):
    (tmp_path / "items").write_bytes(content)
    assert [item.to_json() for item in read_items(tmp_path / "items")] == ROWS


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"id": "b", "prompt": "x"', "line 3: this is not valid JSON"),
        ('{"prompt": "x"}', 'line 3: "id" is missing'),
        ('{"id": "a", "prompt": "x", "canvas": "{1}"}', "line 3: the id 'a' is on line 1"),
        ('{"id": "b", "prompt": " ", "canvas": "{1}"}', "line 3: The prompt is empty"),
        ('{"id": "b", "prompt": 5, "canvas": "{1}"}', "line 3: The prompt must be text"),
        ('{"id": "b", "prompt": "x", "canvas": "{1}<style>"}', "line 3: Canvas, character 4"),
        ('"text"', "line 3: each line must be one JSON object"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    (tmp_path / "items").write_text(f"{LINES}\n{line}", encoding="utf-8")
    with pytest.raises(InputError, match=words):
        read_items(tmp_path / "items")


@pytest.mark.parametrize(
    ("cells", "canvas"),
    [
        (",,,", "{64}"),
        ("NA,NA,NA,20.0", "{20}"),
        ("Hum.,embed,2.5E-01,8\n```", "{2}<literal>Hum.</literal>{6}"),
        ("Bees dance.,,,", "{32}<literal>Bees dance.</literal>{32}"),
        ("haunting,Style,25%,40", "{10}<style>haunting</style>{30}"),
        ('rebuttal,L3,"0,5",8', "{4}<discourse>rebuttal</discourse>{4}"),
        ("sun | rain,include,start,", "<include>sun | rain</include>{64}"),
    ],
)
def test_a_canvas_is_built_from_columns(tmp_path, cells, canvas):
    (tmp_path / "items").write_text(f"Question,Anchor,Kind,Position,Gap tokens\nWhy?,{cells}\n")
    [item] = read_items(tmp_path / "items", first_id=7)
    assert (item.id, item.prompt, item.canvas) == ("7", "Why?", canvas)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("haunting,,", "has no kind"),
        ("haunting,mood,", "has the kind 'mood'"),
        ("haunting,style,end", "needs text after it"),
        ("Bees dance.,,24", "the position is '24'"),
    ],
)
def test_an_unclear_anchor_is_refused(tmp_path, cells, words):
    (tmp_path / "items").write_text(f"prompt,anchor,kind,position\nWhy?,{cells}\n")
    with pytest.raises(InputError, match=f"line 2: .*{words}"):
        read_items(tmp_path / "items")
