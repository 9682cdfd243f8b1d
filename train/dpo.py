"""`python train/dpo.py` is `graftlab train dpo`."""

import sys

from graftlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "dpo", *sys.argv[1:]]))
