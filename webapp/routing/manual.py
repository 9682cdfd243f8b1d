"""The manual, as pages of the app, so that it is at hand wherever the app runs."""

import re
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt

# Beside this package in a clone, in the wheel and in a Space.
MANUAL = Path(__file__).parents[2] / "docs"
# The pages in reading order, under the headings of the list beside each page.
CONTENTS = {
    "Learn": ("tutorial", "glossary"),
    "How to": ("own-outputs", "own-table", "crowds", "train-8b", "space"),
    "Generating": ("canvas", "compare", "probe", "engine", "backbones", "endpoints"),
    "Rating": ("studies", "admin", "rubric", "rating", "judge"),
    "Analysing": ("agreement", "report", "files", "experiments"),
    "Training": ("training", "rounds"),
    "Running it": ("commands", "deployment", "storage", "upgrading"),
    "About": ("results", "coverage", "departures", "architecture"),
}


def manual_page(name: str, template: str) -> str | None:
    """A page such as `compare.md` with the list of all pages, or None if there is no such page."""
    if not (path := _files("md").get(name)):
        return None
    contents = "".join(
        f"<h2>{heading}</h2>" + "".join(_link(f"{page}.md", name) for page in pages)
        for heading, pages in CONTENTS.items()
    )
    return Template(template).substitute(title=_title(path), contents=contents, body=_body(path))


def manual_picture(name: str) -> Path | None:
    return _files("png").get(name)


def _link(name: str, current: str) -> str:
    return f'<a href="{name}"{" aria-current=page" * (name == current)}>{_title(MANUAL / name)}</a>'


@cache
def _files(suffix: str) -> dict[str, Path]:
    return {path.name: path for path in MANUAL.glob(f"*.{suffix}")}


@cache
def _title(path: Path) -> str:
    return escape(path.read_text("utf-8").partition("\n")[0].lstrip("# "))


@cache
def _body(path: Path) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(path.read_text("utf-8"))
    for token, following in pairwise(tokens):
        if token.type == "heading_open":  # by GitHub's rule, for which the links are written
            token.attrSet("id", re.sub(r"[^\w -]", "", following.content.lower()).replace(" ", "-"))
        if alignment := token.attrs.pop("style", None):  # The page's policy forbids inline styles.
            token.attrSet("class", str(alignment).partition(":")[2])
        for link in token.children or ():
            if str(link.attrs.get("href")).startswith("../"):  # Source files are not served.
                del link.attrs["href"]
    return str(markdown.renderer.render(tokens, markdown.options, {}))
