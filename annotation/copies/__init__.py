"""Copies of a database or a study: backups, snapshots and moves."""
