"""One module for each command. Each has `register`, and imports its work only when run."""
