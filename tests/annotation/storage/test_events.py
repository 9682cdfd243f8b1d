from typing import get_args

import pytest

from graftlab.annotation.rating.raters import relabelled
from graftlab.annotation.storage.events import EventKind, event_values, read_old


@pytest.mark.parametrize("kind", get_args(EventKind))
def test_each_kind_is_read_back_from_its_sentence(kind):
    subject = "Made a new open link {0}!"
    event = event_values(kind, subject)
    found = read_old(event["action"])
    assert found["kind"] == kind
    assert found["subject"] == (subject if subject in event["action"] else "")


def test_a_subject_s_words_never_decide_the_kind():
    released = read_old("Released the link for rater-1")
    assert (released["kind"], released["subject"]) == ("released_item", "the link for rater-1")
    item = event_values("released_item", "rater-1")
    assert relabelled(item, {"rater-1": "rater-2"}) == item
    moved = relabelled(event_values("excluded", "rater-1"), {"rater-1": "rater-2"})
    assert moved == {"kind": "excluded", "subject": "rater-2", "action": "Excluded rater-2"}
