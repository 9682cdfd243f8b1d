"""The error that every entry point shows as a plain message."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, and is safe to show as text."""
