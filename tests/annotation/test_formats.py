import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from graftlab.annotation.formats import Prose, Section, format_sections, number, to_html

MARKUP = st.lists(st.sampled_from([*"\\`*_<>|&~$[]()!#a", "&amp;", "<b>"]), min_size=1).map("".join)


def table(text, format):
    return format_sections([Section("Title", ["Name", "Alpha"], [[text, "-0.50"]])], format)


@settings(max_examples=60)
@given(MARKUP)
def test_text_stays_text_in_markdown(text):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(table(text, "markdown"))
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", page)
    assert list(map(html.unescape, cells)) == [text, "-0.50"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*"\\`*_<>|&~[]()!#-+=:.a", "1", "a b"]), min_size=1).map("".join))
def test_prose_stays_text_and_keeps_its_lines(line):
    page = to_html([Prose("", [f"{line}\n{line}"])])
    assert re.fullmatch(r"<p>[^<]*<br />\n[^<]*</p>\n", page)
    assert html.unescape(re.sub("<[^>]*>", "", page)).splitlines() == [line, line]


def test_latex_splits_a_long_table_and_flushes_its_floats():
    rows = [[f"row{number}"] for number in range(600)]
    text = format_sections([Section("Title", ["Name"], rows)], "latex")
    assert re.findall(r"row\d+", text) == [row[0] for row in rows]
    assert (text.count(r"\begin{table*}"), text.count(r"\clearpage")) == (15, 1)


def test_text_stays_text_in_latex():
    assert (
        r"{[}a{]} \textbackslash{}input\{x\} 5\% \& \$\_\# & $-$0.50 \\"
        in table(r"[a] \input{x} 5% & $_#", "latex").splitlines()
    )


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a--b---c", "a-{}-b-{}-{}-c"),
        ("Hi!` ''", r"Hi!\textasciigrave{} '{}'"),
        ("Zoë Čech", "Zoë Čech"),
        ("a評価", r"a{\ifdefined\Umathchar{}評価\else(U+8A55 U+4FA1)\fi}"),
    ],
)
def test_latex_joins_no_marks_and_stops_at_no_letter(text, written):
    assert rf"{written} & $-$0.50 \\" in table(text, "latex").splitlines()


def test_a_plain_table_lines_up_and_holds_no_control_characters():
    assert table("評価\n\x1b[0m", "table").splitlines() == [
        "Title",
        "Name      Alpha",
        "--------  -----",
        "評価 [0m  -0.50",
    ]


@pytest.mark.parametrize(("value", "text"), [(-0.001, "0.00"), (None, "n/a"), (-0.5, "-0.50")])
def test_numbers(value, text):
    assert number(value) == text
