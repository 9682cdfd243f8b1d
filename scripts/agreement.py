"""Measure how far raters agree. The same as `graftlab agreement`; see docs/agreement.md."""

import sys

from graftlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["agreement", *sys.argv[1:]]))
