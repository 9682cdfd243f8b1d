"""`python train/sft.py` is `graftlab train sft`."""

import sys

from graftlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "sft", *sys.argv[1:]]))
