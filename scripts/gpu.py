"""Test the engine and a training step on a GPU, then time the 8B shape, with random weights.

It runs from a clone that is not installed. It needs only torch, transformers, peft and, for NF4,
bitsandbytes. It downloads no model, and the 8B shape takes 16 GB of the temporary folder.
"""

import argparse
import logging
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


def main() -> None:
    began = time.monotonic()
    _use_this_clone()
    import gpu_checks
    import gpu_speed
    import torch
    import transformers
    from random_llada import SHAPES

    from graftlab.engine.common.errors import InputError
    from graftlab.engine.decoding.gpu.choice import STEPS

    usual = "nf4" if find_spec("bitsandbytes") else "none"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="8b", help="of the timed model (8b)")
    parser.add_argument("--quantization", choices=["none", "nf4"], default=usual, help=f"({usual})")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS, help="to time (all)")
    parser.add_argument("--tokens", type=int, default=128, help="in a timed answer (128)")
    parser.add_argument("--minutes", type=float, default=9, help="start no timing after this (9)")
    arguments = parser.parse_args()
    on_gpu = torch.cuda.is_available()
    if arguments.shape == "8b" and not on_gpu:
        parser.error("torch sees no CUDA GPU. To try this script on the CPU, give --shape tiny.")
    if arguments.quantization == "nf4" and usual != "nf4":
        parser.error("NF4 needs bitsandbytes. Install it, or give --quantization none.")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    machine = torch.cuda.get_device_name() if on_gpu else "The CPU, and no GPU"
    print(f"{machine}; torch {torch.__version__}, transformers {transformers.__version__}\n")
    with tempfile.TemporaryDirectory() as scratch:
        failed = gpu_checks.run_all(Path(scratch, "checks"), arguments.quantization)
        try:
            deadline = began + 60 * arguments.minutes
            failed += gpu_speed.time_steps(Path(scratch, "timed"), arguments, deadline)
        except InputError as error:
            sys.exit(str(error))
    print(f"\nThis took {(time.monotonic() - began) / 60:.1f} minutes.")
    sys.exit(f"Failed: {'; '.join(failed)}." if failed else 0)


def _use_this_clone() -> None:
    """Its folders become graftlab.engine and graftlab.train, without what the rest depends on."""
    package = sys.modules["graftlab"] = ModuleType("graftlab")
    package.__path__ = [str(Path(__file__).resolve().parents[1])]


if __name__ == "__main__":
    main()
