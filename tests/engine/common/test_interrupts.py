import signal
import sys
import threading

import pytest

from graftlab.engine.common.interrupts import Terminated, stoppable


class Finalized:
    def __init__(self, action):
        self.action = action

    def __del__(self):
        self.action()


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell's background job starts with SIGINT ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("seconds", [0, 60])
@pytest.mark.parametrize(
    ("number", "kind"), [(signal.SIGTERM, Terminated), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_stop_that_lands_in_a_finalizer_is_not_lost(number, kind, seconds):
    waited = []
    with pytest.raises(KeyboardInterrupt) as stop, stoppable():
        Finalized(lambda: signal.raise_signal(number))
        waited.append(threading.Event().wait(seconds))
    assert stop.type is kind
    assert not (seconds and waited)


def test_a_second_sigterm_spares_the_clean_up_and_handlers_are_put_back():
    before, cleaned = (signal.getsignal(signal.SIGTERM), sys.unraisablehook), []
    with pytest.raises(Terminated), stoppable():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleaned.append(True)
    assert cleaned
    assert (signal.getsignal(signal.SIGTERM), sys.unraisablehook) == before


def test_other_errors_of_finalizers_are_still_reported(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda dropped: reported.append(dropped.exc_type))
    with stoppable():
        Finalized(lambda: 1 / 0)
    assert reported == [ZeroDivisionError]
