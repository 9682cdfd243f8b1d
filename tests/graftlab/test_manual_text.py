"""The manual must keep up with the commands and the files that it names."""

import re
import shlex
from pathlib import Path

import pytest
from commands_page import PAGE, commands_page

from graftlab.cli import build_parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = {
    "python scripts/agreement.py": "graftlab agreement",
    "python train/sft.py": "graftlab train sft",
    "python train/dpo.py": "graftlab train dpo",
}


def test_the_page_of_commands_is_current():
    assert PAGE.read_text("utf-8") == commands_page(), "Run python scripts/commands_page.py."


def test_every_flag_has_help():
    assert re.findall(r".*\|  \|$", commands_page(), re.MULTILINE) == []


def commands_in(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for script, command in SCRIPTS.items():
        blocks = blocks.replace(script, command)
    for line in re.split(r"\n|&&", blocks.replace("\\\n", "")):
        if line.strip().startswith("graftlab "):
            yield shlex.split(line.partition(" >")[0], comments=True)[1:]


def test_the_manual_s_commands_are_understood():
    commands = [(page.name, words) for page in PAGES for words in commands_in(page)]
    assert len(commands) > 30
    parser = build_parser()
    for name, words in commands:
        try:
            parser.parse_args(words)
        except SystemExit:
            pytest.fail(f"{name}: graftlab {shlex.join(words)}")


def test_the_files_that_the_manual_links_to_exist():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []
