"""The benchmarks' clock."""

import time

import torch


def now() -> float:
    """With one thread on a CPU it counts that thread's work, so other programs do not enter."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()
