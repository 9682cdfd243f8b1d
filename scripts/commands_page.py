"""Write docs/commands.md from the commands' own help. Run it after changing a flag."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from graftlab.cli import build_parser

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
_OPENING = """# Commands and flags

`scripts/commands_page.py` writes this page from the commands, and `--help` prints the same.
`python scripts/agreement.py`, `python train/sft.py` and `python train/dpo.py` take the flags of
`graftlab agreement`, `graftlab train sft` and `graftlab train dpo`.
"""


def commands_page() -> str:
    return "\n".join([_OPENING, *_sections(build_parser(), "")])


def _sections(parser: argparse.ArgumentParser, summary: str) -> Iterator[str]:
    actions = parser._actions  # noqa: SLF001  argparse has no public way to list them.
    groups = [action for action in actions if isinstance(action, argparse._SubParsersAction)]
    for group in groups:
        summaries = {choice.dest: choice.help for choice in group._choices_actions}  # noqa: SLF001
        for name, command in group.choices.items():
            yield from _sections(command, summaries.get(name) or "")
    if not groups:
        about = _as_text(parser.description or f"{summary[:1].upper()}{summary[1:]}.")
        shown = [a for a in actions if a.dest != "help" and a.help != argparse.SUPPRESS]
        rows = "".join(f"| `{_spelling(action)}` | {_meaning(action)} |\n" for action in shown)
        yield f"## {parser.prog}\n\n{about}\n\n| Argument | Meaning |\n|---|---|\n{rows}"


def _spelling(action: argparse.Action) -> str:
    choices = "\\|".join(map(str, action.choices or ()))
    value = str(action.metavar or choices or action.dest.upper()) if action.nargs != 0 else ""
    value += "…" * (action.nargs in ("+", "*"))
    return " ".join(filter(None, [", ".join(action.option_strings), value]))


def _meaning(action: argparse.Action) -> str:
    return _as_text((action.help or "") % vars(action))


def _as_text(text: str) -> str:
    """Help is plain text, except for what it puts between backticks."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([*<\[])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(commands_page(), "utf-8")
