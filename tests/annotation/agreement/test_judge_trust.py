"""Agreement with a judge, and the pairs that it sends to people first."""

import json

import krippendorff
import numpy as np
import pytest
from judging import judge, output_of, scoring
from mock_endpoint import prompt_of, serving
from scipy.stats import spearmanr
from simulated_records import pair, rater, rating, study
from studying import SYSTEMS, make_study, rate, rows_of

from graftlab.annotation.agreement.agreement_tables import render_agreement
from graftlab.annotation.agreement.of_study import study_agreement
from graftlab.annotation.judging.priority import prioritize
from graftlab.annotation.panels import PEOPLE, people_panels
from graftlab.annotation.storage.schema import Output
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.votes import verdict
from graftlab.cli import main
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.errors import InputError


def items(count):
    return [Item(str(n), f"Why {n}?", "{4}<literal>So.</literal>{4}") for n in range(count)]


def test_trust_matches_the_libraries_and_compares_like_with_like():
    chance = np.random.default_rng(0)
    truth = chance.integers(8, 25, 120)
    one, other, model = (truth + chance.integers(-6, 7, 120) + lift for lift in (0, 0, 3))
    ratings = [
        rating(pair(n), by, "tie", (int(of[2 * n]), 0, 0, 0), (int(of[2 * n + 1]), 0, 0, 0))
        for by, of in ((rater(1), one), (rater(2), other), (rater(3, kind="judge"), model))
        for n in range(60)
    ]
    rows = study_agreement(study(ratings))
    [trust] = [row.trust for row in rows if row.trust and row.dimension == "D1"]
    twice, people = [*model, *model], [*one, *other]
    assert trust.alpha.value == pytest.approx(krippendorff.alpha([twice, people]))
    assert trust.people_alpha.value == pytest.approx(krippendorff.alpha([one, other]))
    assert trust.rank_correlation.value == pytest.approx(spearmanr(twice, people)[0])
    assert trust.people_rank_correlation.value == pytest.approx(
        spearmanr(people, [*other, *one])[0]
    )
    assert trust.bias.value == pytest.approx(np.mean(twice) - np.mean(people))
    assert 0 < trust.bias.low < 3 < trust.bias.high
    assert "Trust in the judge" in render_agreement(rows)
    constant = next(
        r
        for r in json.loads(render_agreement(rows, "json"))["rows"][::-1]
        if r["level"] and r["dimension"] == "D2"
    )
    assert constant["trust"]["rank_correlation"]["value"] is None


def test_runs_are_not_raters_and_an_output_counts_once(store, chance):
    tokens = make_study(store, items=items(10), systems=(*SYSTEMS, "c:seed=1"), raters=2)
    for token in tokens:
        rate(store, token, chance)

    def answer(body):
        return f" {body['seed'] % 10 + 1}" if "prompt" in body else scoring(body)

    with serving(answer) as server:
        judge(store, server, "a", runs=2)
        judge(store, server, "b", runs=1)
        judge(store, server, "lm", format="judgelm", runs=1)
    rows = study_agreement(load_records(store.home))
    totals = {row.panel: row for row in rows if row.dimension in ("total", "overall")}
    for panel in ("judges", "runs of judge a"):
        assert (totals[panel].raters, totals[panel].scores) == (2, 60)
    assert "runs of judge b" not in totals
    assert totals["people against judge a"].units == 20
    by_rank = totals["people against judge lm"]
    assert by_rank.alpha is by_rank.trust.alpha.value is by_rank.trust.bias.value is None
    assert -1 < by_rank.trust.rank_correlation.value < 1
    assert "An interval needs 5 items" in " ".join(render_agreement(rows).split())
    assert not any(name.split(":")[0] in render_agreement(rows) for name in SYSTEMS)


def test_unsettled_pairs_go_first_and_the_random_sample_stays_whole(store, chance, capsys):
    [token] = make_study(store, items=items(32), raters=1, raters_per_pair=1)
    with pytest.raises(InputError, match="No judge"):
        prioritize(store, None)
    rate(store, token, chance, most=3)

    def answer(body):
        """Both favour the same output of every fourth item, and differ on the others."""
        settled = int(json.loads(prompt_of(body))["prompt"][4:-1]) % 4 == 0
        text = output_of(body).replace("[[ANCHOR]]", "")
        return scoring(body, (text in firsts) == (settled or body["model"] == "a"))

    firsts = {output.text for output in rows_of(store, Output) if output.system_id == 1}

    with serving(answer) as server:
        for model in "ab":
            judge(store, server, model, runs=1)
    assert main(["study", "prioritize", "--home", str(store.home), "--pairs", "2"]) == 0
    assert "2 prioritised pairs, then the 18 of the random sample" in capsys.readouterr().out
    with pytest.raises(InputError, match="drawn once"):
        prioritize(store, None)

    rate(store, token, chance, most=9)
    records = load_records(store.home)
    given = [r.pair.sample for r in records.ratings if r.rater.kind == "person"]
    assert given == ["random"] * 4 + ["priority"] * 2 + ["random"] * 6
    for chosen in (each for each in records.pairs if each.sample == "priority"):
        judged = [r for r in records.ratings if r.pair == chosen and r.rater.kind == "judge"]
        assert len(set(map(verdict, judged))) == 2
    assert [len(panel) for panel in people_panels(records).values()] == [10, 2]

    rate(store, token, chance)
    panels = people_panels(load_records(store.home))
    assert [len(panel) for panel in panels.values()] == [18, 2, 12, 32]
    assert {rating.pair.sample for rating in panels[PEOPLE]} == {"random"}
