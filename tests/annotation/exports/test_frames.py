"""`load_study` and `agreement`, and the parts of a report that need the stored texts."""

import json
import random
import shutil

import pandas as pd
import pytest
from studying import SYSTEMS, make_study, rate, text_of, write_lines

import graftlab
from graftlab.annotation.rating.raters import invite
from graftlab.annotation.reporting.cases import study_cases
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.planning import plan_study
from graftlab.cli import main
from graftlab.engine.canvas.items import Item

CANVASES = "{3}<style>serene</style>{3}", "{3}<discourse>summary</discourse>{3}"


@pytest.fixture(scope="module")
def rated(tmp_path_factory):
    """A blind home, its unblinded copy, and each rater's entries."""
    folder = tmp_path_factory.mktemp("frames")
    items = [
        Item(str(n), f"Why {n}?", CANVASES[n % 2], extra={"topic": f"t{n % 3}", "total": n})
        for n in range(8)
    ]
    texts = {
        "north": [f"Cold <b>{n}</b> and dry. [[ANCHOR]] Ice." for n in range(8)],
        "south": [f"Warm {n}. [[ANCHOR]]" for n in range(7)] + ["[[ANCHOR]]"],
    }
    files = [
        (name, write_lines(folder / name, ({"id": n, "text": t} for n, t in enumerate(of_name))))
        for name, of_name in texts.items()
    ]
    with Store(folder / "blind", create=True) as store:
        create_study(store, plan_study("trial", items, outputs=files, raters_per_pair=2))
        links = invite(store, "trial", unnamed=2).items()
        entries = {name: rate(store, token, random.Random(name)) for name, token in links}
    shutil.copytree(folder / "blind", folder / "open")
    with Store(folder / "open") as store:
        lifecycle.set_closed(store, None, closed=True)
        lifecycle.unblind(store, None)
    return folder / "blind", folder / "open", entries


def test_ratings_are_by_system_whatever_side_it_was_shown_on(rated):
    _, home, entries = rated
    study = graftlab.load_study("trial", home=str(home))
    ratings = study.ratings
    assert len(ratings) == 2 * 8 * 2
    for name, done in entries.items():
        for shown, entry in done:
            for side, parts in shown["outputs"].items():
                system = "north" if "Cold" in text_of(parts) else "south"
                own = (ratings.rater == name) & (ratings.prompt == shown["prompt"])
                (d1,) = ratings[own & (ratings.system == system)].D1
                assert d1 == sum(v for key, v in entry.scores[side].items() if key[:2] == "D1")
    styled = ratings[ratings.level == "L2"]
    expected = list(map(graftlab.adjusted_d2, styled.D2, styled.conflict))
    assert list(styled.D2_adjusted) == pytest.approx(expected)
    parts = ratings.D1 + ratings.D2_adjusted + ratings.D3 + ratings.D4
    assert list(ratings.total) == pytest.approx(list(parts))
    assert list(ratings.item_total) == list(map(int, ratings["item"]))
    assert set(ratings.topic) == {"t0", "t1", "t2"}
    means = ratings.groupby(["system", "level"]).total.mean()
    totals = [score for score in study.report().panels[0].scores if score.dimension == "total"]
    assert {(s.system, s.level): s.value for s in totals} == pytest.approx(means.to_dict())


def test_a_blind_study_gives_codes_and_agreement_but_no_results(rated, monkeypatch):
    monkeypatch.setenv("GRAFTLAB_HOME", str(rated[0]))
    study = graftlab.load_study()
    shown = f"{study} {study.ratings.to_csv()} {study.agreement().to_csv()}"
    assert "north" not in shown and "south" not in shown
    for result in (study.report, study.methods, lambda: study_cases(rated[0], None)):
        with pytest.raises(graftlab.InputError, match="still blind"):
            result()


def test_agreement_of_a_frame_equals_the_studys(rated):
    study = graftlab.load_study(home=rated[1])
    table = study.ratings[["output", "rater", "level", "D1"]].rename(columns={"output": "item"})
    ours = study.agreement("ordinal").query("dimension == 'D1'").set_index("level").alpha
    found = graftlab.agreement(table, metric="ordinal").set_index("level").alpha
    assert found.to_dict() == pytest.approx(ours.to_dict())


def test_an_undefined_alpha_has_its_reason_and_bad_arguments_are_named():
    frame = pd.DataFrame({"item": [1, 2], "annotator": "a", "dimension": "d", "score": [1, 2]})
    (row,) = graftlab.agreement(frame).itertuples()
    assert pd.isna(row.alpha) and row.reason == "only one rater"
    with pytest.raises(graftlab.InputError, match="not a metric"):
        graftlab.agreement(frame, "likert")
    with pytest.raises(graftlab.InputError, match="not a str"):
        graftlab.agreement("scores.csv")


def test_the_report_prints_as_the_command_does_and_counts_empty_answers(rated, capsys):
    report = graftlab.load_study(home=rated[1]).report(by="topic")
    assert main(["study", "report", "--home", str(rated[1]), "--no-scorers", "--by", "topic"]) == 0
    assert capsys.readouterr().out == f"{report}\n"
    assert "<h3>By topic (people)</h3>" in report._repr_html_()
    assert set(report.ranking.system) == {"north", "south"} and len(report.tests) == 2
    lengths = [(x.system, x.median_words, x.empty) for x in report.lengths]
    assert lengths == [("north", 5, 0), ("south", 2, 1)]


def test_case_studies_are_the_largest_wins_with_their_own_texts(rated, capsys):
    north, south = (study_cases(rated[1], None, system, 8) for system in ("north", "south"))
    cases = north.wins + north.losses
    assert cases and all("Cold" in case.text and "Cold" not in case.other_text for case in cases)
    assert [case.item for case in north.wins] == [case.item for case in south.losses]
    assert all(case.won > case.lost for case in north.wins)
    leads = [case.lead for case in north.wins]
    assert leads == sorted(leads, reverse=True)
    totals = graftlab.load_study(home=rated[1]).ratings.groupby(["item", "system"]).total.mean()
    for case in cases:
        assert case.lead == pytest.approx(totals[case.item, "north"] - totals[case.item, "south"])
    command = ["study", "report", "--home", str(rated[1]), "--format"]
    assert main([*command, "markdown", "--cases", "north"]) == 0
    assert r"Cold \<b\>" in capsys.readouterr().out
    assert main([*command, "json", "--methods"]) == 0
    assert "16 ratings from 2 people" in json.loads(capsys.readouterr().out)["methods"]


@pytest.mark.parametrize(
    "telling",
    [
        {"design": "baseline", "systems": [*SYSTEMS, "third:seed=5"]},
        {"systems": [SYSTEMS[0], "many:seeds=2"]},
    ],
)
def test_blind_ratings_have_no_codes_where_the_design_shows_whose_they_are(
    telling, tmp_path, chance, caplog
):
    with Store(tmp_path, create=True) as store:
        rate(store, *make_study(store, limit=2, raters=1, **telling), chance)
        blind = graftlab.load_study(home=tmp_path).ratings
        lifecycle.set_closed(store, None, closed=True)
        lifecycle.unblind(store, None)
    assert len(blind) == 4 and blind[["system", "opponent", "draw"]].isna().all(axis=None)
    assert "Even codes would unblind" in caplog.text
    assert graftlab.load_study(home=tmp_path).ratings.system.notna().all()
