import json
import os
import random
import socket
import subprocess
import sys
from urllib.request import urlopen

import pytest
from studying import rate, rows_of, write_lines

from graftlab.annotation.storage.schema import Output, StudyItem, System
from graftlab.annotation.storage.store import Store
from graftlab.cli import main

CANVAS = "{3}<literal>Bees dance.</literal>{3}"


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    """Run `graftlab study` beside an item file and two files of outputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAFTLAB_HOME", "home")
    write_lines(
        tmp_path / "items", ({"id": n, "prompt": f"{n}?", "canvas": CANVAS} for n in (1, 2))
    )
    for name in ("north", "south"):
        write_lines(tmp_path / name, ({"id": n, "text": f"{name[0]} [[ANCHOR]]"} for n in (1, 2)))

    def study(command, status=0):
        assert main(["study", *command.split()]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return study


def test_from_imported_outputs_to_a_report(study):
    created = study("create trial --items items --outputs north=north --outputs south=south")
    assert created == "trial is ready. Pairs: 2. Raters needed: 3.\n"
    links = study("invite --count 2 --url https://example.org/").splitlines()
    assert links[1].startswith("rater-2\thttps://example.org/rate#")
    with Store("home") as store:
        rate(store, links[0].split("#")[1], random.Random(0), choice="tie")
    assert "2 of 6" in study("list")
    assert "still blind" in study("report", status=2)
    backup = study("backup").strip()
    study("close")
    study("unblind")
    report = study("report --no-scorers --format json")
    assert json.loads(report)["systems"] == ["north", "south"]
    study("export --output out")
    assert "already exists" in study("export --output out", status=2)
    study("import out --home elsewhere")
    assert study("report --no-scorers --format json --home elsewhere") == report
    study(f"restore {backup}")
    assert "still blind" in study("report", status=2)


def test_paying_and_erasing_a_rater(study, tmp_path):
    study("create trial --items items --outputs north=north --outputs south=south")
    (tmp_path / "consent").write_text("Agree?\r\n", "utf-16")
    study("crowd --consent consent --pairs 1")
    shown = study("crowd --completion-code C0DE").splitlines()
    assert [line.split(": ")[1] for line in shown] == ["6 characters", "C0DE", "1"]
    assert "1 to" in study("crowd --pairs -1", status=2)
    study("invite --rater =Ann")
    study("raters --output pay.csv")
    assert '"rater-1","\'=Ann"' in (tmp_path / "pay.csv").read_text()
    assert "new file" in study("raters --output pay.csv", status=2)
    assert "=Ann" in study("raters")
    study("erase --rater =ann")
    assert "no raters" in study("raters")
    assert "no rater named" in study("erase --rater =ann", status=2)


def test_a_real_engine_s_outputs_can_be_reproduced(study, tiny_model, tiny_adapter, tiny_engine):
    systems = f"--system vanilla --system tuned:adapter={tiny_adapter}"
    study(f"create trial --items items {systems} --model {tiny_model}")
    with Store("home") as store:
        tuned = next(system for system in rows_of(store, System) if system.name == "tuned")
        output = next(output for output in rows_of(store, Output) if output.system_id == tuned.id)
        item = rows_of(store, StudyItem)[0]
    again = tiny_engine.generate(item.prompt, item.canvas, adapter=tiny_adapter, seed=output.seed)
    assert (output.text, output.token_ids) == (again.text.strip(), list(again.token_ids))
    assert output.text[output.marks[0] :].startswith("Bees dance.")
    assert tuned.provenance["adapter_hash"] == tiny_engine.describe(tiny_adapter)["adapter_hash"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("report", "no studies in home"),
        ("create trial --items absent", "Cannot read absent"),
        ("create trial --items items --outputs north=north", "this has 1"),
        ("invite --revoke", "Say whose link"),
        ("import items", "cannot be read as a zip"),
        ("restore items", "cannot be opened"),
    ],
)
def test_a_mistake_gets_a_message(study, command, message):
    assert message in study(command, status=2)


def test_a_port_in_use_gets_a_message(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["serve", "--rating-only", "--home", str(tmp_path), "--port", port]) == 2
    assert "Choose another --port" in capsys.readouterr().err


def test_a_server_for_rating_only_loads_no_torch_and_logs_no_secret(tmp_path):
    command = [sys.executable, "-m", "graftlab", "serve", "--rating-only", "--no-browser"]
    command += ["--port", "0", "--home", str(tmp_path)]
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
        )
        try:
            with urlopen(f"{server.stdout.readline().split()[-1]}/config") as response:
                components = json.load(response)["components"]
        finally:
            server.kill()
    printed = server.communicate()[0] + (tmp_path / "log").read_text()
    assert [c["props"]["label"] for c in components if c["type"] == "tabitem"] == [
        "Annotate",
        "Admin",
    ]
    imported = {line.split("|")[-1].strip() for line in printed.splitlines()}
    assert "gradio" in imported
    assert "torch" not in imported
    assert (tmp_path / "admin-secret").read_text().strip() not in printed
