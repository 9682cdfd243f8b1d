"""`graftlab train` and its subcommands."""
