"""Run the engine's tests on a GPU, then the benchmark at the true 8B shape, with random weights."""

import argparse
import subprocess
import sys
from pathlib import Path

import backbone_speed
import torch

TESTS = ("test_gpu.py", "test_oracle.py", "test_backbones.py", "test_probe.py", "test_batches.py")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch sees no CUDA GPU here. On a CPU, run scripts/backbone_speed.py.")
    root = Path(__file__).resolve().parents[1]
    paths = [f"tests/engine/{name}" for name in TESTS]
    failed = subprocess.call([sys.executable, "-m", "pytest", *paths], cwd=root)
    backbone_speed.main(["--shape", "8b", "--quantization", "none", "nf4"])
    sys.exit(failed)


if __name__ == "__main__":
    main()
