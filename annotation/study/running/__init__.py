"""What changes a study while it runs."""
