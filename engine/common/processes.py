"""This process's place among those that torchrun or accelerate started. Loads no torch."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def is_main_process() -> bool:
    return process_count() == 1 or int(os.environ.get("RANK") or 0) == 0


def use_own_gpu() -> None:
    """Call before a model loads, so that "cuda" means a different GPU in each process."""
    import torch

    if process_count() > 1 and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK") or 0) % torch.cuda.device_count())
