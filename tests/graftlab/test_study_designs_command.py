"""A study with a rubric of its own, from spreadsheets, on the command line."""

import json
from pathlib import Path

from judging import output_of, scoring
from mock_endpoint import serving
from studying import rate

from graftlab.annotation.storage.store import Store
from graftlab.cli import main


def test_from_spreadsheets_through_a_judge_and_scripts_to_the_report(
    tmp_path, monkeypatch, capsys, chance
):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAFTLAB_HOME", "home")
    Path("items.csv").write_text("Question\n" + "".join(f"Why {n}?\n" for n in range(4)))
    for name in ("fine", "poor"):
        Path(f"{name}.csv").write_text("text\n" + "".join(f"{name} {n}\n" for n in range(4)))
    Path("own.toml").write_text("criteria.wit.scale = 5\ncriteria.truth.scale = 5\n")
    files = "--items items.csv --columns prompt=Question --outputs a=fine.csv --outputs b=poor.csv"
    create = f"study create pilot {files} --rubric own.toml --limit 3 --raters 2"
    assert "3 pairs and 6 ratings, by at least 2 raters" in run(f"{create} --dry-run")
    assert not Path("home").exists()
    run(create)
    Path("own.toml").unlink()
    assert "Pairs: 4." in run(f"study add {files}")

    links = run("study invite --count 2 --scripted").splitlines()
    with Store("home") as store:
        for link, choice in zip(links, ("tie", "both_bad"), strict=True):
            rate(store, link.split("#")[1], chance, choice=choice)
    assert "4 undecided pairs" in run("study adjudicate")
    with serving(lambda body: scoring(body, 1 if "fine" in output_of(body) else 0.4)) as server:
        assert "Scored: 8." in run(f"study judge --model mock --runs 1 --endpoint {server.url}")
    assert {"wit", "truth"} <= {r["dimension"] for r in json.loads(run("agreement --json"))["rows"]}

    for action in ("rename --to main", "close main", "unblind"):
        run(f"study {action}")
    scripts, judged = json.loads(run("study report --no-scorers --format json"))["panels"]
    totals = {s["system"]: s["value"] for s in judged["scores"] if s["dimension"] == "total"}
    assert (scripts["name"], totals) == ("scripted raters", {"a": 10, "b": 4})
