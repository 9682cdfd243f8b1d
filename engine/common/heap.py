"""Give freed memory back to the system."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def trim_heap() -> None:
    """glibc keeps freed memory for each thread, which adds up over a load or a server's runs."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
