"""Lay out results as a plain table, JSON, Markdown or LaTeX. Text stays text in each."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

Format = Literal["table", "json", "markdown", "latex"]

ABSENT = "n/a"
# A LaTeX table cannot break across pages, and only so many can wait for a place.
_LATEX_ROWS, _LATEX_WAITING = 40, 12

_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",  # after ! or ?, it would turn that mark upside down
    # After a row's closing \\, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
# What pdfLaTeX can set with no package: these, and Latin letters with one of the accents.
_LATEX_KNOWS = set("ßæÆøØłŁœŒ–—‘’“”…·±×°")
_LATEX_ACCENTS = set("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")
_FIGURE = re.compile(rf"(< )?[-+]?\d[\d.,]*%?( [\[(].*)?|\[-?\d.*\]|{ABSENT}|undefined|")


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Prose:
    """Paragraphs, whose line breaks are kept. The title may be empty."""

    title: str
    paragraphs: Sequence[str]


def number(value: float | None, pattern: str = ".2f") -> str:
    return ABSENT if value is None else format(value, pattern.replace(".", "z."))  # never -0.00


def bounds(low: float | None, high: float | None, pattern: str = ".2f") -> str:
    return ABSENT if low is None else f"[{number(low, pattern)}, {number(high, pattern)}]"


def with_bounds(
    value: float | None, low: float | None, high: float | None, pattern: str, signed: bool = False
) -> str:
    """A figure, and its interval if it has one. `signed` gives the figure alone a plus sign."""
    figure = number(value, "+" + pattern if signed else pattern)
    return figure if low is None else f"{figure} {bounds(low, high, pattern)}"


def to_json(data: object) -> str:
    """To 12 decimals: the digits past those change with the machine and the order of sums."""
    exact = json.dumps(data, allow_nan=False)
    rounded = json.loads(exact, parse_float=lambda text: round(float(text), 12) + 0.0)
    return json.dumps(rounded, indent=2, ensure_ascii=False)


def format_sections(sections: Sequence[Section | Prose], format: Format) -> str:
    """Sections with no rows, and columns with nothing in them, are left out."""
    writer = {"table": _plain, "markdown": _markdown, "latex": _latex}[format]
    written, tables = [], 0
    for section in sections:
        if isinstance(section, Prose):
            written += _prose(section, format)
        elif section.rows:
            for part in _in_pages(tidy(section)) if format == "latex" else [tidy(section)]:
                if format == "latex" and tables and tables % _LATEX_WAITING == 0:
                    written.append(r"\clearpage")
                written.append(writer(part))
                tables += 1
    return "\n\n".join(written)


def to_html(sections: Sequence[Section | Prose]) -> str:
    from markdown_it import MarkdownIt  # only pages and notebooks need it

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    return markdown.render(format_sections(sections, "markdown"))


def listed(names: Sequence[str], most: int = 8) -> str:
    """As in a sentence: "a, b and c"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _prose(prose: Prose, format: Format) -> list[str]:
    title = _one_line(prose.title)
    split = (list(filter(None, map(_one_line, text.splitlines()))) for text in prose.paragraphs)
    paragraphs = list(filter(None, split))
    if format == "latex":
        heading = rf"\subsection*{{{_latex_text(title)}}}"
        texts = ["\\newline\n".join(map(_latex_line, lines)) for lines in paragraphs]
    elif format == "markdown":
        heading = f"### {_markdown_text(title)}"
        texts = ["  \n".join(map(_markdown_text, lines)) for lines in paragraphs]
    else:
        heading, texts = title, ["\n".join(map(_wrapped, lines)) for lines in paragraphs]
    return [heading] * bool(title and texts) + texts


def _in_pages(section: Section) -> list[Section]:
    rest = replace(section, title=f"{section.title}, continued", note="")
    return [
        replace(rest if start else section, rows=section.rows[start : start + _LATEX_ROWS])
        for start in range(0, len(section.rows), _LATEX_ROWS)
    ]


def _wrapped(line: str) -> str:
    return "\n".join(textwrap.wrap(line, 100, break_on_hyphens=False))


def tidy(section: Section) -> Section:
    """Without empty columns, and with each text on one line."""
    used = [index for index, cells in enumerate(zip(*section.rows, strict=True)) if any(cells)]
    header, *rows = ([_one_line(row[i]) for i in used] for row in (section.header, *section.rows))
    return Section(_one_line(section.title), header, rows, _one_line(section.note))


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _holds_figures(section: Section) -> list[bool]:
    return [all(map(_FIGURE.fullmatch, cells)) for cells in zip(*section.rows, strict=True)]


def _plain(section: Section) -> str:
    columns = zip(section.header, *section.rows, strict=True)
    widths = [max(map(_width, cells)) for cells in columns]
    figures = _holds_figures(section)

    def line(cells: Sequence[str]) -> str:
        padded = (
            " " * (width - _width(cell)) + cell if right else cell + " " * (width - _width(cell))
            for cell, width, right in zip(cells, widths, figures, strict=True)
        )
        return "  ".join(padded).rstrip()

    rule = ["-" * width for width in widths]
    lines = [section.title, *map(line, [section.header, rule, *section.rows])]
    return "\n".join([*lines, _wrapped(section.note)]).rstrip()


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def _markdown(section: Section) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_markdown_cell, cells))} |"

    rule = ["--:" if right else "---" for right in _holds_figures(section)]
    table = "\n".join(map(line, [section.header, rule, *section.rows]))
    title, note = map(_markdown_text, (section.title, section.note))
    return f"### {title}\n\n{table}\n\n{note}".rstrip()


def _markdown_cell(text: str) -> str:
    return re.sub(r"[\\`*_<>|&~$]|\](?=\()", r"\\\g<0>", text)


def _markdown_text(line: str) -> str:
    """Its first mark could open a heading, a list or a link's definition."""
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=#\[:]))", r"\1\\", _markdown_cell(line))


def _latex(section: Section) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    columns = "".join("r" if right else "l" for right in _holds_figures(section))
    lines = [
        r"\begin{table*}  % needs \usepackage{booktabs,graphicx}",
        r"\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line(section.header),
        r"\midrule",
        *map(line, section.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{_latex_text(f'{section.title}. {section.note}'.strip())}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _latex_line(line: str) -> str:
    """TeX reads no line of its source that is very long, and joins these again."""
    return "\n".join(map(_latex_text, textwrap.wrap(line, 1000, break_on_hyphens=False)))


def _latex_text(text: str) -> str:
    """Letters that would stop pdfLaTeX are their code points there, and themselves elsewhere."""
    pieces = []
    for known, run in groupby(unicodedata.normalize("NFC", text), _pdflatex_can_set):
        letters = "".join(run)
        if known:
            pieces += [_LATEX.get(letter, letter) for letter in letters]
        else:
            codes = " ".join(f"U+{ord(letter):04X}" for letter in letters)
            pieces.append(rf"{{\ifdefined\Umathchar{{}}{letters}\else({codes})\fi}}")
    signed = re.sub(r"(?<![\w}-])-(?=\d)", "$-$", "".join(pieces))
    return re.sub(r"([-',])(?=\1)", r"\1{}", signed)  # or two would join into a dash or a quote


def _pdflatex_can_set(letter: str) -> bool:
    parts = unicodedata.normalize("NFD", letter)
    accented = letter < "\u0180" and parts[0].isascii() and set(parts[1:]) <= _LATEX_ACCENTS
    return accented or letter in _LATEX_KNOWS
