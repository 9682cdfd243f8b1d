from contextlib import ExitStack

import pytest

from graftlab import InputError
from graftlab.webapp.runtime.model_queue import PLACES, PLACES_EACH, ModelQueue


def stand(line, visitor):
    stack = ExitStack()
    return stack.enter_context(line.place_for(visitor)), stack


def test_a_visitor_with_many_places_does_not_hold_up_one_with_few():
    line = ModelQueue()
    waiting = [stand(line, visitor) for visitor in "a" * 8 + "b" * 8 + "cd"]
    assert "".join(place.visitor for place, _ in waiting if place.turn.is_set()) == "aabb"
    served = ""
    while waiting:
        first = next(each for each in waiting if each[0].turn.is_set())
        assert sum(place.turn.is_set() for place, _ in waiting) <= 4
        before = [place for place, _ in waiting if not place.turn.is_set()]
        waiting.remove(first)
        first[1].close()
        served += "".join(place.visitor for place in before if place.turn.is_set())
    assert {"c", "d"} <= set(served[:4])
    assert len(line) == 0


def test_the_line_is_bounded_for_each_and_for_all():
    line = ModelQueue()
    held = [stand(line, "greedy") for _ in range(PLACES_EACH)]
    with pytest.raises(InputError, match="Your address has"):
        stand(line, "greedy")
    held += [stand(line, str(number)) for number in range(PLACES - PLACES_EACH)]
    with pytest.raises(InputError, match="is full"):
        stand(line, "late")
    held.pop()[1].close()
    assert not stand(line, "late")[0].turn.is_set()
