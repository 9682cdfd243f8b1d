"""Which GPU this process uses."""

import os

import torch

from ..common.processes import process_count


def use_own_gpu() -> None:
    """Call before a model loads, so that "cuda" means a different GPU in each process."""
    if process_count() > 1 and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK") or 0) % torch.cuda.device_count())
