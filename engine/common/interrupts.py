"""Stop on SIGTERM as on Ctrl-C, so that paid replies and the last snapshot are kept."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Long enough for the main thread to leave the finalizer.
_RESEND_SECONDS = 0.2


class Terminated(KeyboardInterrupt):
    """SIGTERM. Further ones are ignored, so that they do not cut the clean-up short."""


@contextmanager
def stoppable() -> Iterator[None]:
    """Also a decorator. Off the main thread, which alone gets signals, it does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    report, timers = sys.unraisablehook, []

    def resend_or_report(dropped: Any) -> None:
        """Python drops what a finalizer or a weakref's callback raises, a signal's error too."""
        if not issubclass(dropped.exc_type, KeyboardInterrupt):
            report(dropped)
            return
        signal.signal(signal.SIGTERM, _terminate)
        number = signal.SIGTERM if dropped.exc_type is Terminated else signal.SIGINT
        timers.append(threading.Timer(_RESEND_SECONDS, _send, [number]))
        timers[-1].start()

    earlier = signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = resend_or_report
    try:
        yield
    finally:
        try:
            for timer in timers:  # A stop that is still on its way is raised here.
                timer.join()
        finally:
            sys.unraisablehook = report
            signal.signal(signal.SIGTERM, earlier)


def _terminate(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Terminated


def _send(number: int) -> None:
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:  # Only a signal to the main thread itself wakes it from a lock.
        signal.pthread_kill(threading.main_thread().ident or 0, number)
