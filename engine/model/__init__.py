"""A backbone: its files, precision, tokens, adapters and default settings."""
