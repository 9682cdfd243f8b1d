"""The two causes of a server's growth. `scripts/benchmark_limits.py` measures the whole."""

import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's heap")

MEGABYTES = """
import psutil
from graftlab.engine.common.heap import trim_heap

def megabytes():
    return psutil.Process().memory_info().rss / 1e6
"""

NEW_SHAPES = """
import sys
from graftlab import Engine

engine = Engine.load(sys.argv[1], dtype="float32")

def held_after(lengths):
    for length in lengths:
        engine.generate("word " * length, "{1}", adapter=None)
    trim_heap()
    return megabytes()

before = held_after(range(120, 80, -1))
print(held_after(range(80, 0, -1)) - before)
"""

FREED_BLOCKS = """
blocks = [b"x" * (50_000 + number) for number in range(4000)]
blocks = blocks[::100]
before = megabytes()
trim_heap()
print(megabytes() - before)
"""


def growth_in_a_fresh_process(program, *arguments):
    command = [sys.executable, "-c", MEGABYTES + program, *arguments]
    unset = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    return float(subprocess.check_output(command, env=unset, text=True))


def test_new_lengths_of_canvas_do_not_grow_the_engine(tiny_model):
    assert growth_in_a_fresh_process(NEW_SHAPES, tiny_model) < 30


def test_memory_freed_between_blocks_in_use_goes_back_to_the_system():
    assert growth_in_a_fresh_process(FREED_BLOCKS) < -150
