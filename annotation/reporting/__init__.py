"""An unblinded study's results."""
