"""Where the home is when nobody names one. Every command imports this, so it stays light."""

import os


def default_home() -> str:
    return os.environ.get("GRAFTLAB_HOME") or "graftlab-home"
