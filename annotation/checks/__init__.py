"""The automatic checks, which are never rubric scores."""
