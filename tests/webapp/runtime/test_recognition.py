import threading
import time

from checking import CHECKS, SCORERS

from graftlab import InputError
from graftlab.webapp.runtime.recognition import Recognition


def test_the_warm_up_stands_aside_for_a_run_until_an_answer_needs_it():
    asked, loads = threading.Semaphore(0), []
    recognition = Recognition(
        busy=lambda: asked.release() or True, load=lambda: loads.append(1) or SCORERS.embed
    )
    recognition.warm_up()
    assert asked.acquire() and asked.acquire() and loads == []
    passage = "Suppose that it rained daily."
    assert recognition.wait()("move", passage) == CHECKS.recogniser("move").name(passage)
    assert recognition.wait() and loads == [1]


class Overtaken(Recognition):
    """A try that fails does so before the caller who started it goes on."""

    def warm_up(self):
        thread = super().warm_up()
        thread.join(0.1)
        return thread


def test_without_the_embedder_answers_go_unchecked_until_it_is_back(caplog, monkeypatch):
    monkeypatch.setattr("graftlab.webapp.runtime.recognition.trim_heap", lambda: time.sleep(0.3))
    online = threading.Event()

    def load():
        if not online.is_set():
            raise InputError("It could not be downloaded.")
        return SCORERS.embed

    recognition = Overtaken(lambda: False, load)
    assert recognition.wait() is None
    assert "go unchecked. It could not be downloaded." in caplog.text
    online.set()
    recognition.warm_up().join()
    assert recognition.wait()
