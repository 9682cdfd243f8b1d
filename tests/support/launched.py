"""Run several graftlab commands in one process, so that a launcher's imports are paid once."""

import sys

from graftlab.cli import main

if __name__ == "__main__":
    for command in sys.argv[1:]:
        if status := main(command.split()):
            sys.exit(status)
