import pytest

from graftlab.annotation.feedback.verdict import graft_verdict, round_verdict


def figure(parent, trained, reach):
    low, high = trained - parent - reach, trained - parent + reach
    return {"parent": parent, "trained": trained, "low": low, "high": high, "items": 20}


def check(changed=20, **measures):
    measures = {"words": figure(30, 25, 1), **measures}
    return {"items": 20, "changed": changed, "measures": measures, "notes": []}


@pytest.mark.parametrize(
    ("found", "warnings"),
    [
        (check(text_loss=figure(3, 2, 0.1), followed=figure(0.6, 0.58, 0.2)), []),
        (check(changed=9), ["the outputs barely changed"]),
        (check(text_loss=figure(3, 3.2, 0.1)), ["fluency fell"]),
        (check(followed=figure(0.6, 0.5, 0.2)), ["anchor following may have fallen"]),
    ],
)
def test_warnings(found, warnings):
    lines = round_verdict({"held_out": None, "check": found})
    assert [line[9:].split(",")[0] for line in lines if line.startswith("Warning")] == warnings


def test_only_a_lead_beyond_chance_is_called_learning():
    held = {"value": 0.75, "pairs": 12}
    for beats, opening in ((True, "It learned"), (False, "Nothing was learned")):
        verdict = round_verdict({"held_out": held | {"beats_chance": beats}, "check": {}})
        assert verdict[0].startswith(opening)
    assert round_verdict({"held_out": held}) == []
    assert graft_verdict(check(followed=figure(0.2, 0.6, 0.3)))[0].startswith("It follows")
    assert graft_verdict(check(followed=figure(0.2, 0.4, 0.3)))[0].startswith("It is not shown")
