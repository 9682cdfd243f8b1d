"""Which tokens are masked, and how they are scored."""
