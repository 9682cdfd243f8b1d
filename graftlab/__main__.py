import sys

from graftlab.cli import main

sys.exit(main())
