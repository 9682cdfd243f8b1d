"""What this machine has to spare."""

import os
from pathlib import Path

import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory() -> int:
    """In bytes. In a container the machine's memory is not ours to use."""
    limits = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.is_file()]
    return min([psutil.virtual_memory().available, *(int(n) for n in limits if n.isdecimal())])


def on_zero_gpu() -> bool:
    """A Hugging Face Space that is lent a GPU for each call, in a forked process."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
