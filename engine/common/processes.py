"""This process's place among those that torchrun or accelerate started. Loads no torch."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def is_main_process() -> bool:
    return process_count() == 1 or int(os.environ.get("RANK") or 0) == 0
