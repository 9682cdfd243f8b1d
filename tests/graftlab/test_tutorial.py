"""The tutorial's commands, read from the page, in order and in one home.

They run on the real ModernBERT-base. To keep that quick, `SHRINK` appends flags for fewer items
and steps, and a script rates wherever the reader is given a link.
"""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from studying import rate

from graftlab.annotation.rounds import list_rounds
from graftlab.annotation.storage.store import Store
from graftlab.cli import main
from graftlab.engine.model.families import SMALL_MODEL

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
# These install the project and serve it, which the tests of run.py and the wheel cover.
SET_UP = ["python3 run.py", "source .venv/bin/activate"]
SHRINK = {
    "graftlab generate": f"--model {SMALL_MODEL} --set decoder=plain --set steps=6",
    "graftlab study create pilot": f"--model {SMALL_MODEL} --limit 1",
    "python train/dpo.py": "--max-steps 2 --batch-size 1 --held-out 0 --check-items 0",
    "graftlab study create second": "--limit 1",
}


def lines_of(language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)
    return "".join(blocks).replace("\\\n", " ").splitlines()


def run(line, monkeypatch):
    flags = next((flags for start, flags in SHRINK.items() if line.startswith(start)), "")
    program, *arguments = shlex.split(line, comments=True) + flags.split()
    if program == "graftlab":
        return main(arguments)
    assert program == "python"
    monkeypatch.setattr(sys, "argv", arguments)
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
    return ended.value.code


def test_its_commands_run_and_print_what_it_quotes(tmp_path, monkeypatch, capsys, chance):
    monkeypatch.chdir(tmp_path)
    home, commands, printed = tmp_path / "graftlab-home", lines_of("sh"), {}
    assert commands[: len(SET_UP)] == SET_UP
    for line in commands[len(SET_UP) :]:
        status = run(line, monkeypatch)
        printed[line], errors = capsys.readouterr()
        assert status == 0, f"{line}\n{errors}"
        if line.startswith("graftlab study invite"):
            with Store(home) as store:
                assert rate(store, re.search(r"#(\S+)", printed[line])[1], chance)

    everything = " ".join(" ".join(printed.values()).split())
    quoted = " ".join(lines_of("text")).split("…")
    assert [part for part in quoted if " ".join(part.split()) not in everything] == []

    example = " ".join(said for line, said in printed.items() if "scripted-example" in line)
    assert "scripted raters" in example
    assert "people" not in example.lower()

    [round_] = list_rounds(home)
    record = json.loads((round_.adapter.folder / "training.json").read_text())
    assert (round_.base_model, record["parent"]["name"]) == (SMALL_MODEL, "starter")
    [source] = record["sources"]
    assert (source["study"], source["labelled_by"]) == ("scripted-example", "scripted raters")
    assert "round-1" in printed[commands[-1]]
