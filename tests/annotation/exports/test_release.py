import csv
import json

import pytest
import yaml
from studying import exercises, make_study, rate, write_lines

from graftlab.annotation.rating import crowd, raters
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.tables.rating_import import import_ratings
from graftlab.cli import main


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "home", create=True) as store:
        yield store


def release(store, folder, *flags):
    command = ["study", "export", "--release", "--home", store.home, "--output", folder, *flags]
    return main(list(map(str, command)))


def unblind(store):
    lifecycle.set_closed(store, None, True)
    lifecycle.unblind(store, None)


def test_a_release_has_the_data_and_nothing_that_tells_who_rated(store, tmp_path, chance):
    told = "Read slowly. Ask Annika, or enter SESAME42 at https://example.org/rate#abc."
    make_study(store, instructions=told, checks=exercises(tmp_path / "checks", 1), check_pass=0)
    crowd.set_crowd(store, None, completion_code="SESAME42")
    [token] = raters.invite(store, None, ["Annika"]).values()
    rate(store, token, chance, comment="I live in Tromsø")
    assert release(store, tmp_path / "out") == 2
    assert not (tmp_path / "out").exists()
    unblind(store)
    assert release(store, tmp_path / "out", "--author", "R & D Lab", "--license", "cc-by-4.0") == 0
    files = {path.name: path.read_text("utf-8-sig") for path in (tmp_path / "out").iterdir()}
    for secret in ("Annika", "SESAME42", "#abc", "Tromsø", token, "checks 0", str(tmp_path)):
        assert secret not in "".join(files.values())
    metadata = yaml.safe_load(files["README.md"].split("---\n")[1])
    data = {"items.csv", "outputs.csv", "ratings.csv", "preferences.jsonl"}
    assert {config["data_files"] for config in metadata["configs"]} == data - {"preferences.jsonl"}
    assert files.keys() - data == {"README.md", "INSTRUCTIONS.md", "CITATION.cff"}
    assert (metadata["license"], "human-feedback" in metadata["tags"]) == ("cc-by-4.0", True)
    assert "author = {R \\& D Lab}" in files["README.md"]
    assert yaml.safe_load(files["CITATION.cff"])["authors"] == [{"name": "R & D Lab"}]
    assert "Read slowly." in files["INSTRUCTIONS.md"] and "Verbatim" in files["INSTRUCTIONS.md"]
    rows = {n: list(csv.DictReader(files[f"{n}.csv"].splitlines())) for n in ("outputs", "ratings")}
    assert len(rows["ratings"]) == 8
    assert {row["system"] for row in rows["outputs"]} == {"zephyrine", "quillback"}


def test_scripted_raters_are_never_called_people(store, tmp_path):
    make_study(store, kind="preference")
    rows = ({"item": f"evaluate-0{n}", "rater": "bot", "winner": "quillback"} for n in (1, 2))
    import_ratings(store, None, write_lines(tmp_path / "votes", rows), scripted=True)
    unblind(store)
    assert release(store, tmp_path / "out", "--format", "jsonl") == 0
    everything = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    card = (tmp_path / "out/README.md").read_text().lower()
    assert "1 scripted rater" in card
    assert not [word for word in ("human", "people", "person") if word in card]
    assert '"people"' not in everything
    lines = (tmp_path / "out/ratings.jsonl").read_text().splitlines()
    assert {json.loads(line)["rater_kind"] for line in lines} == {"scripted"}
