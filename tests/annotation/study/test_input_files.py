import pytest
from studying import write_lines

from graftlab.annotation.study.input_files import read_exercises, read_outputs
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.errors import InputError

ITEMS = [Item(f"i{n}", f"Why {n}?", "{4}<style>haunting</style>{4}") for n in range(3)]


@pytest.mark.parametrize(
    "table",
    [
        "id,text\ni2,two\ni0,zero\ni1,one\nother,more",
        "Question ID;Response\ni1;one\ni0;zero\ni2;two",
        "prompt,output\nWhy 2?,two\nWhy  0?,zero\nWhy 1?,one",
        "text\nzero\none\ntwo",
        ",Antwort\n0,zero\n1,one\n2,two",
    ],
)
def test_outputs_find_their_items_by_id_by_prompt_or_by_order(tmp_path, table):
    (tmp_path / "outputs").write_text(table)
    answers = read_outputs(tmp_path / "outputs", ITEMS[1:], {"text": "Antwort"}, listed=ITEMS)
    assert {key: answer.text for key, answer in answers.items()} == {"i1": "one", "i2": "two"}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"id": "i0", "text": "a"}], "no output for 2 of the 3 items"),
        ([{"id": "i0", "text": "a"}] * 2, "line 2: the id 'i0' is on line 1 too"),
        ([{"id": "i0", "words": "a"}], 'line 1: "text" is missing'),
        ([{"id": "i0", "text": None}], "line 1: .* must be text"),
        ([{"id": "i0", "segments": ["a"]}], 'line 1: "segments" is not as'),
        ([{"id": "i0", "text": "a", "prompt": "Why 1?"}], "has another item's prompt"),
        ([{"id": "i0", "output": "a", "response": "b"}], "several columns that could be the text"),
        ([{"text": "a"}], "1 output for 3 items"),
    ],
)
def test_a_bad_output_file_says_where(tmp_path, records, message):
    with pytest.raises(InputError, match=message):
        read_outputs(write_lines(tmp_path / "outputs", records), ITEMS)


def test_an_id_that_was_saved_as_a_decimal_finds_its_item(tmp_path):
    (tmp_path / "outputs").write_text("id,text\n7.0,seven\n1.0,version\n1,one\n")
    answers = read_outputs(
        tmp_path / "outputs", [Item(n, "Why?", "{4}") for n in ("7", "1.0", "1")]
    )
    assert [answers[key].text for key in ("7", "1.0", "1")] == ["seven", "version", "one"]


def test_ids_that_count_from_0_are_not_taken_for_ids_that_count_from_1(tmp_path):
    items = [Item(str(n), f"Why {n}?", "{4}") for n in (1, 2, 3)]
    path = write_lines(tmp_path / "outputs", ({"id": n, "text": "a"} for n in range(3)))
    with pytest.raises(InputError, match="counts its ids from 0"):
        read_outputs(path, items[:2], listed=items)


def test_an_exercise_has_two_outputs_and_a_choice_or_one_output(tmp_path):
    path = tmp_path / "checks.csv"
    path.write_text("prompt,a,b,answer,a_fluency\nWhy?,So.,,Both bad,\nHow?,Thus.,,,5\n")
    pair, alone = read_exercises(path)
    assert (pair.second.text, pair.answer) == ("", "both_bad")
    assert (alone.second, alone.answer, alone.item.extra["a_fluency"]) == (None, None, "5")
    path.write_text("prompt,a,b\nWhy?,So.,No.\n")
    with pytest.raises(InputError, match='"answer" must be'):
        read_exercises(path)
