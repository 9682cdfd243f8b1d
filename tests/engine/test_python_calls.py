"""`generate_many`, `infill`, and how their results are shown."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from graftlab import InputError

ROWS = [
    {"prompt": "Why?", "canvas": "{3}<literal>Bees dance.</literal>{3}", "id": 1},
    {"prompt": "How so?", "canvas": "{5}", "id": 2},
]
TEXT = "The {old} house stood empty. Nobody came."
SPAN = TEXT.index("stood"), TEXT.index(" Nobody")


@pytest.mark.parametrize("holder", [list, iter, lambda rows: pd.DataFrame(rows, index=[9, 4])])
def test_many_rows_get_the_answers_that_each_gets_alone(tiny_engine, tiny_adapter, holder):
    alone = [tiny_engine.generate(r["prompt"], r["canvas"], tiny_adapter, 3).text for r in ROWS]
    answers = tiny_engine.generate_many(holder(ROWS), adapter=tiny_adapter, seed=3)
    assert [answer.text for answer in answers] == alone
    assert tiny_engine.generate_many([]) == []


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([*ROWS, {"prompt": "Why?", "canvas": "{x}"}], "Row 2: Canvas, character 1"),
        (pd.DataFrame([*ROWS, {"prompt": "Why?"}]), 'Row 2 has no text under "canvas"'),
        (["Why?"], 'Row 0 has no text under "prompt"'),
        (ROWS[0], "list of dicts or a DataFrame, not dict"),
    ],
    ids=range(4),
)
def test_a_bad_row_is_named(tiny_engine, rows, words):
    with pytest.raises(InputError, match=words):
        tiny_engine.generate_many(rows)


@pytest.mark.parametrize(
    ("anchor", "kinds"),
    [(None, []), (" <Style>haunting</style>", ["style"]), ("a cold wind", ["literal"])],
)
def test_infill_rewrites_only_the_span(tiny_engine, anchor, kinds):
    answer = tiny_engine.infill(TEXT, np.array(SPAN), anchor)
    assert answer.text.startswith("The {old} house")
    assert answer.text.endswith(" Nobody came.")
    assert "stood empty" not in answer.text
    assert [segment.anchor for segment in answer.segments if segment.anchor] == kinds
    assert ("a cold wind" in answer.text) == (kinds == ["literal"])


def test_infill_takes_a_prompt_and_an_adapter(tiny_engine, tiny_adapter):
    options = [{}, {"prompt": "Describe a ruin."}, {"adapter": tiny_adapter}]
    assert len({tiny_engine.infill(TEXT, SPAN, **option).token_ids for option in options}) == 3


@pytest.mark.parametrize(
    ("span", "anchor", "words"),
    [
        (3, None, "two whole numbers"),
        ((1.5, 4), None, "two whole numbers"),
        ((9, 2), None, "in order"),
        (SPAN, "<styl>haunting</styl>", "not one anchor"),
        (SPAN, "<style>haunting</style>{4}", "not one anchor"),
        (SPAN, "", "anchor is empty"),
    ],
)
def test_a_bad_span_or_anchor_is_explained(tiny_engine, span, anchor, words):
    with pytest.raises(InputError, match=words):
        tiny_engine.infill(TEXT, span, anchor)


def test_results_print_as_text_and_display_without_running_it(tiny_engine, tiny_adapter):
    canvas = "<img src=x>{2}<literal><script>1</script></literal><style><b>odd</b></style>{2}"
    sides = tiny_engine.compare("Why?", canvas, adapter=tiny_adapter)
    assert str(sides.graft) == sides.graft.text
    assert f"Graft: {sides.graft.text.strip()}" in str(sides)
    page = BeautifulSoup(sides._repr_html_(), "html.parser")
    assert not page.find_all(["script", "img"])
    assert [tag.text for tag in page.find_all("b")] == ["Vanilla", "Graft"]
    marked = ["<script>1</script>", "[style: <b>odd</b>]"]
    assert [tag.text for tag in page.find_all("mark")] == 2 * marked
