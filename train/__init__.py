"""Corpus readers, the item builder and Graft training."""
