from judging import judge
from mock_endpoint import serving
from studying import write_lines

from graftlab.annotation.reporting.report import study_report
from graftlab.annotation.reporting.report_tables import render_report
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study import lifecycle
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.planning import plan_study
from graftlab.engine.canvas.items import Item


def test_plain_scores_stand_apart_and_missing_runs_are_counted_by_system(tmp_path):
    items = [Item(str(n), f"{n}?", "{3}<style>serene</style>{3}") for n in range(3)]
    replies = {"Good": "8", "Poor": "3", "Odd": "No idea"}
    files = [
        (name, write_lines(tmp_path / name, ({"id": n, "text": t} for n, t in enumerate(texts))))
        for name, texts in (("north", ["Good."] * 3), ("south", ["Poor.", "Poor.", "Odd."]))
    ]
    with Store(tmp_path, create=True) as store:
        create_study(store, plan_study("trial", items, outputs=files))
        with serving(lambda b: next(r for t, r in replies.items() if f"{t}." in b["prompt"])) as lm:
            judge(store, lm, format="judgelm", runs=1)
        lifecycle.set_closed(store, None, closed=True)
        lifecycle.unblind(store, None)
    report = study_report(tmp_path, None)
    [panel] = report.panels
    assert [(s.system, s.value) for s in panel.plain_scores] == [("north", 80), ("south", 30)]
    assert not panel.scores
    assert "left" not in [bias.side for bias in panel.biases]
    counts = [(m.system, m.runs, sum(m.reasons.values())) for m in report.missing]
    assert counts == [("north", 3, 0), ("south", 3, 1)]
    assert "Judges' runs" in render_report(report)
