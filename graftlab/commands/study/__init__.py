"""`graftlab study` and its subcommands."""
