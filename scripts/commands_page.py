"""Write docs/commands.md from the commands' own help. Run it after changing a flag or a preset."""

import argparse
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path

from graftlab.cli import build_parser
from graftlab.engine.model import families
from graftlab.engine.model.sampler import CHOICES, RANGES, Sampler

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
_OPENING = """# Commands and flags

`scripts/commands_page.py` writes this page from the commands, and `--help` prints the same.
`python scripts/agreement.py`, `python train/sft.py` and `python train/dpo.py` take the flags of
`graftlab agreement`, `graftlab train sft` and `graftlab train dpo`.

Every command but `train sft` takes `--home`, the [folder](storage.md) that holds your studies and
adapters. Results go to standard output, and progress and notes to standard error. Bad input ends a
command with status 2.
"""
_SETTINGS = """## Generation settings

[The engine](engine.md#settings) explains these. The table has the values that each can take, and
its default on each kind of backbone.
"""
_FAMILIES = {
    "ModernBERT-large": families.MODERNBERT_LARGE,
    "ModernBERT-base": families.MODERNBERT,
    "LLaDA, MMaDA": families.LLADA,
    "Dream": families.DREAM,
    "a2d": families.A2D_QWEN3,
}


def commands_page() -> str:
    commands = list(leaf_commands(build_parser()))
    links = (f"[{c.prog.partition(' ')[2]}](#{c.prog.replace(' ', '-')})" for c in commands)
    sections = map(_section, commands)
    return "\n".join([_OPENING, " · ".join(links) + "\n", *sections, _SETTINGS, _settings()])


def leaf_commands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    groups = [action for action in _actions(parser) if action.nargs == argparse.PARSER]
    for group in groups:
        assert isinstance(group.choices, dict)
        for command in group.choices.values():
            yield from leaf_commands(command)
    if not groups:
        yield parser


def _actions(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    return parser._actions  # noqa: SLF001  argparse has no public way to list them.


def _section(command: argparse.ArgumentParser) -> str:
    about = _as_text(command.description or "").rstrip(".")
    rows = [
        (f"`{_spelling(action)}`", _as_text((action.help or "") % vars(action)))
        for action in _actions(command)
        if action.dest not in ("help", "home") and action.help != argparse.SUPPRESS
    ]
    table = _table(("Argument", "Meaning"), rows)
    return f"## {command.prog}\n\n{about[:1].upper()}{about[1:]}.\n\n{table}"


def _spelling(action: argparse.Action) -> str:
    if action.nargs == 0:
        return ", ".join(action.option_strings)
    value = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
    value = value if isinstance(value, str) else " ".join(value)
    value += "…" * (action.nargs in ("+", "*"))
    value = f"[{value}]" if action.nargs in ("?", "*") else value
    return f"{', '.join(action.option_strings)} {value}".strip()


def _settings() -> str:
    rows = [
        (
            f"`{setting.name}`",
            _allowed(setting.name),
            *(str(getattr(family.preset, setting.name)).lower() for family in _FAMILIES.values()),
        )
        for setting in fields(Sampler)
    ]
    return _table(("Setting", "Values", *_FAMILIES), rows)


def _allowed(name: str) -> str:
    if name in RANGES:
        return "{1:g} to {2:g}".format(*RANGES[name])
    return ", ".join(filter(None, CHOICES.get(name, ("true", "false"))))


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _as_text(text: str) -> str:
    """Help is plain text, except for what it puts between backticks."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([*<\[])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


if __name__ == "__main__":
    PAGE.write_text(commands_page(), "utf-8")
