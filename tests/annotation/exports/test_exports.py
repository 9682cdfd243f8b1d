import csv
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studying import entry_for, exercises, make_study, next_pair, rate, rows_of, write_lines

from graftlab import InputError
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import import_study
from graftlab.annotation.exports.table_files import columns_of, read_rows, write_rows
from graftlab.annotation.rating import rater_actions, raters
from graftlab.annotation.storage.schema import (
    Event,
    Output,
    Rater,
    Rating,
    Study,
    StudyItem,
)
from graftlab.annotation.storage.store import Store
from graftlab.annotation.storage.upgrades import SCHEMA_VERSION
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.answers import storable
from graftlab.annotation.study.design.rubric_files import read_rubric
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.tables.rating_import import import_ratings
from graftlab.cli import main

AWKWARD = "=HYPERLINK(\"x\"), 'quoted';\r\n蜂 😀 \u2028 "


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture
def rated(store, tmp_path, chance):
    """A study with an edit, a skip, a draft, practice, checks and an exclusion."""
    make_study(store, "earlier", limit=2)
    files = {name: exercises(tmp_path / name, 1) for name in ("practice", "checks")}
    tokens = make_study(store, raters=3, instructions="-5 is no score", **files)
    pair, _ = rate(store, tokens[0], chance, comment=AWKWARD, seconds=0.04)[-1]
    rater_actions.submit(store, tokens[0], entry_for(pair, chance, flagged=True))
    rate(store, tokens[1], chance, most=4)
    rater_actions.skip(
        store, tokens[1], entry_for(next_pair(store, tokens[1], chance)["pair"], chance)
    )
    rater_actions.save_draft(
        store, tokens[2], entry_for(next_pair(store, tokens[2], chance)["pair"], chance)
    )
    raters.set_excluded(store, "trial", "rater-2", True)
    return tokens


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_comes_back_without_loss(store, rated, tmp_path, format):
    lifecycle.set_closed(store, "trial", True)
    lifecycle.unblind(store, "trial")
    export_study(store, "trial", tmp_path / "one", format)
    with Store(tmp_path / "elsewhere", create=True, local=True) as other:
        assert import_study(other, tmp_path / "one") == "trial"
        export_study(other, None, tmp_path / "two", format)
        apart = {"id", "study_id", "assignment_id", "key"}
        for table, skipped in ((Rating, 0), (StudyItem, 2), (Study, 1)):
            before, after = rows_of(store, table)[skipped:], rows_of(other, table)
            assert [r.model_dump(exclude=apart) for r in after] == [
                r.model_dump(exclude=apart) for r in before
            ]
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert b"hash-of-zephyrine" in contents(tmp_path / "one")[f"tables/system.{format}"]


def test_a_failed_export_leaves_nothing_in_the_way(store, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    make_study(store, limit=1)
    folder = tmp_path / "out"
    command = ["study", "export", "--home", str(store.home), "--output", str(folder)]
    with monkeypatch.context() as patch:
        patch.setattr("graftlab.annotation.feedback.preferences.export_preferences", fail)
        assert main(command) == 2
    assert not list(folder.iterdir())
    (folder / ".unfinished-export-killed").mkdir()
    assert main(command) == 0
    assert {path.name for path in folder.iterdir()} == {"ratings.csv", "tables"}
    assert main(command) == 2


def test_a_version_1_export_still_imports(store, rated, tmp_path):
    export_study(store, "trial", tmp_path / "out", "jsonl")
    (tmp_path / "out/tables/judgement.jsonl").unlink()
    for table, newer, older in (
        ("pair", ', "sample": "random"', ""),
        ("study", '"judgement": 0, ', ""),
        ("study", ', "consent": "", "pairs_per_rater": null', ""),
        ("rater", ', "consented_at": null, "erased_at": null', ""),
        ("rater", "rater-2", "Ann"),
        ("event", "rater-2", "Ann"),
        ("study", f'"schema_version": {SCHEMA_VERSION}', '"schema_version": 1'),
    ):
        path = tmp_path / f"out/tables/{table}.jsonl"
        assert newer in path.read_text()
        path.write_text(path.read_text().replace(newer, older))
    import_study(store, tmp_path / "out", "copy")
    assert [(r.label, r.name) for r in rows_of(store, Rater)][-2] == ("rater-2", "Ann")
    assert rows_of(store, Event)[-1].action == "Excluded rater-2"
    copy, original = (load_records(store.home, name) for name in ("copy", "trial"))
    assert [r.first_scores for r in copy.ratings] == [r.first_scores for r in original.ratings]


def test_a_blind_export_tells_no_system_seed_or_secret(store, rated, tmp_path, chance):
    export_study(store, "trial", tmp_path / "out", "csv")
    everything = b"".join(contents(tmp_path / "out").values()).decode()
    seeds = [str(item.seed) for item in rows_of(store, StudyItem)]
    for secret in ("zephyrine", "quillback", "temperature", "forwards", "_hash", *seeds, *rated):
        assert secret not in everything
    with (tmp_path / "out/ratings.csv").open(encoding="utf-8-sig", newline="") as file:
        sheet = list(csv.DictReader(file))
    assert len(sheet) == len(load_records(store.home, "trial").ratings)
    assert f"'{AWKWARD}" in {row["comment"] for row in sheet}
    assert {row["system_a"] for row in sheet} == {"S1", "S2"}

    with pytest.raises(InputError, match="already a study"):
        import_study(store, tmp_path / "out")
    import_study(store, tmp_path / "out", "copy")
    token = raters.set_link(store, "copy", "rater-3", active=True)
    assert rater_actions.current(store, token)["pair"]["draft"]
    assert len(rate(store, token, chance)) == 10


def test_the_sheet_shows_each_rating_as_it_was_entered(store, tmp_path, chance):
    done = rate(store, *make_study(store, raters=1), chance)
    export_study(store, None, tmp_path / "out", "jsonl")
    sheet = map(json.loads, (tmp_path / "out/ratings.jsonl").read_text().splitlines())
    for (pair, entry), row in zip(done, sheet, strict=True):
        assert row["text_b"] == "".join(part["text"] for part in pair["outputs"]["B"])
        assert {key: row[f"b_{key}"] for key in entry.scores["B"]} == entry.scores["B"]
        assert row["choice"] == entry.choice
        assert row["winner"] == row.get(f"system_{entry.choice.lower()}")


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("rating", lambda rows: rows.pop(), "cut off or edited"),
        ("rating", lambda rows: rows[2]["first_scores"].update(D1a=99), "rating 3: D1a"),
        ("rating", lambda rows: rows[0].update(choice="left"), "row 1, choice"),
        ("rating", lambda rows: rows[0].update(created_at="2026-01-01T10:00"), "created_at"),
        ("assignment", lambda rows: rows[0].update(pair_id=999), "missing pair"),
        ("assignment", lambda rows: rows[0].update(revision=7), "lost its rating"),
        ("pair", lambda rows: rows[-1].update(first_id=1), "not two systems' outputs"),
        ("rater", lambda rows: rows[0].update(label="rater-2"), "repeats a row"),
        ("study", lambda rows: rows[0].update(schema_version=99), "later release"),
    ],
)
def test_a_changed_export_is_refused_whole(store, rated, tmp_path, table, change, message):
    export_study(store, "trial", tmp_path / "out", "jsonl")
    path = tmp_path / f"out/tables/{table}.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    change(rows)
    path.write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=message):
        import_study(store, tmp_path / "out", "copy")
    assert len(rows_of(store, Study)) == 2


def test_a_table_that_a_spreadsheet_saved_again_reads_the_same(store, rated, tmp_path):
    export_study(store, "trial", tmp_path / "out", "csv")
    path = tmp_path / "out/tables/rating.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[0] |= {"seconds": "12,5", "flagged": "TRUE", "choice": " Tie "}
    rows[0]["created_at"] = "2026-01-01T17:30:00+05:30"
    with path.open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [["Ratings"], [], rows[0], *map(dict.values, rows)]
        )
    import_study(store, tmp_path / "out", "copy")
    first = rows_of(store, Rating)[len(rows)]
    assert (first.seconds, first.flagged, first.choice, first.comment) == (
        12.5,
        True,
        "tie",
        AWKWARD,
    )
    assert first.created_at.isoformat() == "2026-01-01T12:00:00+00:00"


@given(st.text(st.sampled_from("=+-@'\",;#\t\r\n a1\ufeff") | st.characters()).map(storable))
def test_any_text_survives_csv_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_rows(path, ["id", "comment"], [{"id": 1, "comment": text}])
    assert [row["comment"] for _, row in read_rows(path, columns_of("rating"))] == [text]
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not list(csv.reader(file))[1][1].lstrip().startswith(("=", "+", "-", "@"))


@pytest.mark.parametrize("inside", ["", "trial"])
def test_a_zip_of_an_export_imports_like_its_folder(tmp_path, chance, inside):
    with Store(tmp_path / "home", create=True) as store:
        rate(store, *make_study(store, raters=1, limit=2), chance)
        export_study(store, None, tmp_path / "out" / inside, "csv")
        archive = Path(shutil.make_archive(tmp_path / "export", "zip", tmp_path / "out"))
        assert len(load_records(store.home, import_study(store, archive, "copy")).ratings) == 2
        (tmp_path / "out" / inside / "tables/rating.csv").unlink()
        shutil.make_archive(tmp_path / "export", "zip", tmp_path / "out")
        with pytest.raises(InputError, match=r"export\.zip/tables/rating\.csv"):
            import_study(store, archive, "cut")
        archive.write_bytes(archive.read_bytes()[:500])
        with pytest.raises(InputError, match="cannot be read as a zip"):
            import_study(store, archive, "cut")


@pytest.mark.parametrize("design", ["single", "baseline"])
def test_a_design_and_an_own_rubric_come_back(tmp_path, design):
    systems = ("one", "two:seeds=2,temperature=1", "three:temperature=0.5")
    rubric, scores = read_rubric("likert"), {"accuracy": 2, "helpfulness": "fully", "fluency": 4}
    with Store(tmp_path / "home", create=True) as store:
        make_study(store, limit=1, systems=systems, design=design, rubric=rubric)
        rows = [{"rater": "x", "text": o.text, "harmful": "no"} for o in rows_of(store, Output)]
        path = write_lines(tmp_path / "scores", (row | scores for row in rows))
        count = import_ratings(store, None, path).ratings
        export_study(store, None, tmp_path / "blind", "csv")
        # Its seeds, and its baseline, would show whose the codes are.
        with (tmp_path / "blind/ratings.csv").open(encoding="utf-8-sig") as sheet:
            assert {row["system_a"] + row["system_b"] for row in csv.DictReader(sheet)} == {""}
        assert len(load_records(store.home, import_study(store, tmp_path / "blind", "b")).ratings)
        lifecycle.set_closed(store, "trial", True)
        lifecycle.unblind(store, "trial")
        export_study(store, "trial", tmp_path / "one", "jsonl")
        export_study(
            store, import_study(store, tmp_path / "one", "copy"), tmp_path / "two", "jsonl"
        )
        copy = load_records(store.home, "copy")
    assert (copy.design, copy.rubric, len(copy.ratings)) == (design, rubric, count)
    one, two = contents(tmp_path / "one"), contents(tmp_path / "two")
    assert [name for name in one if one[name] != two[name]] == ["tables/study.jsonl"]
    row = json.loads(one["ratings.jsonl"].splitlines()[0])
    assert (row["a_helpfulness"], row["b_helpfulness"]) == (5, None if design == "single" else 5)
