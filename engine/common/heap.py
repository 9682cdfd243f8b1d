"""Give freed memory back to the system."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def trim_heap() -> None:
    """glibc keeps what each thread has freed, and a server's runs move from thread to thread."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
